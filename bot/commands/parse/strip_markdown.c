/* Finds the part of a comment that its author says. This follows Markdown only as far as commands
 * need: where the two differ, text is left out, since a missed command can be typed again. */
#include "bot/commands/parse/strip_markdown.h"

#include "mpitally/util/text.h"

#include <string.h>

#define CODE_INDENT 4

static const struct {
    const char *parsed;
    const char *plain;
} plain_forms[] = {
    {"\r\n", "\n"},
    {"\r", "\n"},
    {"\u00a0", " "},
    {"\u2007", " "},
    {"\u2009", " "},
    {"\u202f", " "},
    {"\u2018", "'"},
    {"\u2019", "'"},
    {"\u201c", "\""},
    {"\u201d", "\""},
    {"\u201e", "\""},
    {"\ufeff", ""},
    {"\ufe0f", ""},
    /* GitHub displays :label: as this emoji, and people copy what they see. */
    {"\U0001f3f7", ":label:"},
};

/* HTML whose contents are hidden, code or another's words. */
static const struct {
    const char *open;
    const char *close;
} hidden_forms[] = {
    {"<!--", "-->"},
    {"<pre", "</pre>"},
    {"<code", "</code>"},
    {"<blockquote", "</blockquote>"},
};

typedef struct {
    const char *at;
    const char *paragraph_end; /* as last found; stale once it is behind at */
    GString *text;
    GString *in_code;
} MarkdownScanner;

static char *make_plain(const char *bytes, gsize len)
{
    g_autoptr(GString) plain = g_string_sized_new(len);

    for (gsize at = 0; at < len;) {
        gsize form = bytes[at] == '\r' || bytes[at] & 0x80 ? 0 : G_N_ELEMENTS(plain_forms);
        for (; form < G_N_ELEMENTS(plain_forms); form++) {
            gsize size = strlen(plain_forms[form].parsed);
            if (size <= len - at && memcmp(bytes + at, plain_forms[form].parsed, size) == 0) {
                g_string_append(plain, plain_forms[form].plain);
                at += size;
                break;
            }
        }
        if (form == G_N_ELEMENTS(plain_forms))
            g_string_append_c(plain, bytes[at++]);
    }
    return text_clean(plain->str, plain->len);
}

static void keep(MarkdownScanner *reader, gsize len, gboolean in_code)
{
    g_string_append_len(reader->text, reader->at, len);
    for (gsize i = 0; i < len; i++)
        g_string_append_c(reader->in_code, (char)in_code);
    reader->at += len;
}

static const char *next_line(const char *at)
{
    const char *end = strchrnul(at, '\n');
    return *end ? end + 1 : end;
}

static gsize indent_of(const char *line)
{
    gsize columns = 0;

    for (; *line == ' ' || *line == '\t'; line++)
        columns += *line == '\t' ? CODE_INDENT : 1;
    return columns;
}

static gboolean is_blank(const char *line)
{
    line += strspn(line, " \t");
    return *line == '\n' || *line == '\0';
}

/* Where the marks of a fence that this line opens are, or NULL. It may follow a list's bullet. */
static const char *fence_start(const char *line)
{
    const char *marks = line + strspn(line, " \t");
    gsize bullet = *marks && strchr("-+*", *marks) ? 1 : strspn(marks, "0123456789.)");

    if (bullet > 0 && marks[bullet] == ' ')
        marks += bullet + strspn(marks + bullet, " ");
    if (g_str_has_prefix(marks, "~~~"))
        return marks;
    if (!g_str_has_prefix(marks, "```"))
        return NULL;
    const char *info = marks + strspn(marks, "`");
    return info[strcspn(info, "`\n")] == '`' ? NULL : marks;
}

/* The line after the fenced block that starts at this line. */
static const char *skip_fence(const char *line, const char *marks)
{
    const char mark[] = {*marks, '\0'};
    gsize length = strspn(marks, mark);
    gsize bullet = marks - (line + strspn(line, " \t"));

    for (line = next_line(line); *line; line = next_line(line)) {
        const char *close = line + strspn(line, " \t");
        gsize run = strspn(close, mark);
        if (indent_of(line) < bullet + CODE_INDENT && run >= length && is_blank(close + run))
            return next_line(line);
    }
    return line;
}

static gboolean ends_in_wrote(const char *line)
{
    const char *end = strchrnul(line, '\n');
    gsize len = strlen("wrote:");

    while (end > line && end[-1] == ' ')
        end--;
    return (gsize)(end - line) >= len && memcmp(end - len, "wrote:", len) == 0;
}

/* Whether the rest is the message that an e-mail answers. Mailers wrap "On ... wrote:". */
static gboolean starts_old_mail(const char *line)
{
    line += strspn(line, " *");
    if (g_str_has_prefix(line, "From:") || g_str_has_prefix(line, "-----Original Message"))
        return TRUE;
    return g_str_has_prefix(line, "On ") && (ends_in_wrote(line) || ends_in_wrote(next_line(line)));
}

static const char *paragraph_end(MarkdownScanner *reader)
{
    if (reader->paragraph_end <= reader->at) {
        const char *line = next_line(reader->at);
        while (!is_blank(line) && !fence_start(line) && line[strspn(line, " ")] != '>' &&
               !starts_old_mail(line) && !g_str_has_prefix(line + strspn(line, " "), "<!--"))
            line = next_line(line);
        reader->paragraph_end = line;
    }
    return reader->paragraph_end;
}

/* Keeps a code span, or the backticks alone where nothing closes them. */
static void read_backticks(MarkdownScanner *reader)
{
    gsize opening = strspn(reader->at, "`");
    const char *end = paragraph_end(reader);
    const char *at = reader->at + opening;

    while ((at = memchr(at, '`', end - at))) {
        gsize run = strspn(at, "`");
        at += run;
        if (run == opening) {
            keep(reader, at - reader->at, TRUE);
            return;
        }
    }
    keep(reader, opening, FALSE);
}

static gboolean skip_hidden(MarkdownScanner *reader)
{
    for (gsize i = 0; i < G_N_ELEMENTS(hidden_forms); i++) {
        const char *open = hidden_forms[i].open;
        const char *close = hidden_forms[i].close;
        gsize len = strlen(open);
        if (g_ascii_strncasecmp(reader->at, open, len) != 0 ||
            (g_ascii_isalpha(open[1]) && !strchr("> ", reader->at[len])))
            continue;
        const char *at = reader->at + len;
        while (*at && g_ascii_strncasecmp(at, close, strlen(close)) != 0)
            at++;
        reader->at = *at ? at + strlen(close) : at;
        return TRUE;
    }
    return FALSE;
}

/* Keeps the rest of a line, and of the further lines that a code span reaches into. */
static void read_line(MarkdownScanner *reader)
{
    while (*reader->at && *reader->at != '\n') {
        if (*reader->at == '`')
            read_backticks(reader);
        else if (*reader->at == '\\' && g_ascii_ispunct(reader->at[1]))
            keep(reader, 2, FALSE);
        else if (*reader->at != '<' || !skip_hidden(reader))
            keep(reader, 1, FALSE);
    }
    keep(reader, *reader->at ? 1 : 0, FALSE);
}

/* Leaves an empty line in place of this one. An indented line may still open an HTML comment. */
static void drop_line(MarkdownScanner *reader, gboolean may_hide)
{
    gsize kept = reader->text->len;

    if (may_hide)
        read_line(reader);
    else
        reader->at = next_line(reader->at);
    g_string_append_c(g_string_truncate(reader->text, kept), '\n');
    g_string_append_c(g_string_truncate(reader->in_code, kept), FALSE);
}

StrippedText *strip_markdown(const char *bytes, gsize len)
{
    g_autofree char *plain = make_plain(bytes, len);
    MarkdownScanner reader = {plain, plain, g_string_new(NULL), g_string_new(NULL)};

    while (*reader.at) {
        const char *first = reader.at + strspn(reader.at, " \t");
        const char *fence = fence_start(reader.at);
        if (indent_of(reader.at) >= CODE_INDENT)
            drop_line(&reader, g_str_has_prefix(first, "<!--"));
        else if (*first == '>')
            drop_line(&reader, FALSE);
        else if (fence)
            reader.at = skip_fence(reader.at, fence);
        else if (starts_old_mail(reader.at))
            break;
        else
            read_line(&reader);
    }

    StrippedText *stripped = g_new(StrippedText, 1);
    stripped->text = g_string_free(reader.text, FALSE);
    stripped->in_code = g_string_free(reader.in_code, FALSE);
    return stripped;
}

void stripped_text_free(StrippedText *stripped)
{
    g_free(stripped->text);
    g_free(stripped->in_code);
    g_free(stripped);
}
