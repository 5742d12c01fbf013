/* Keeps text from being read as HTML, Markdown or shell syntax. */
#include "mpitally/util/text.h"

#include <string.h>

#define MAX_BACKTICKS 32

char *text_html(const char *bytes, gssize len)
{
    g_autofree char *text = text_clean(bytes, len);

    return g_markup_escape_text(text, -1);
}

/* GitHub closes no code span of over 80 backticks, so a long run cannot be outdone and is split.
 * Takes text and returns what replaces it. */
static char *split_backticks(char *text)
{
    GString *split = g_string_sized_new(strlen(text));
    gsize run = 0;

    for (const char *at = text; *at; at++) {
        run = *at == '`' ? run + 1 : 0;
        if (run > MAX_BACKTICKS) {
            g_string_append_c(split, ' ');
            run = 1;
        }
        g_string_append_c(split, *at);
    }
    g_free(text);
    return g_string_free(split, FALSE);
}

/* A run of backticks that is longer than any in text. */
static char *fence_for(const char *text, gsize shortest)
{
    gsize length = shortest;

    for (const char *at = strchr(text, '`'); at; at = strchr(at, '`')) {
        gsize run = strspn(at, "`");
        length = MAX(length, run + 1);
        at += run;
    }
    return g_strnfill(length, '`');
}

char *text_markdown_code(const char *bytes, gssize len, gboolean in_table)
{
    g_autofree char *text = split_backticks(text_line(bytes, len, G_MAXSIZE));
    if (!*text)
        return g_strdup("` `");

    g_autofree char *fence = fence_for(text, 1);
    const char *pad = fence[1] ? " " : "";
    GString *span = g_string_new(fence);

    g_string_append(span, pad);
    for (const char *at = text; *at; at++) {
        if (in_table && *at == '|') {
            /* Renderers disagree on whether a pipe after two backslashes ends the cell. */
            if (at > text && at[-1] == '\\')
                g_string_append_c(span, ' ');
            g_string_append_c(span, '\\');
        }
        g_string_append_c(span, *at);
    }
    g_string_append(span, pad);
    g_string_append(span, fence);
    return g_string_free(span, FALSE);
}

char *text_markdown_fence(const char *bytes, gssize len)
{
    g_autofree char *text = split_backticks(text_clean(bytes, len));
    g_autofree char *fence = fence_for(text, 3);
    const char *newline = !*text || g_str_has_suffix(text, "\n") ? "" : "\n";

    return g_strconcat(fence, "\n", text, newline, fence, "\n", NULL);
}

char *text_shell_word(const char *word)
{
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+./:,@%=";
    g_autofree char *text = text_clean(word, -1);

    if (*text && *text != '=' && text[strspn(text, plain)] == '\0')
        return g_steal_pointer(&text);
    return g_shell_quote(text);
}
