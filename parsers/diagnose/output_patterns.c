/* fail_on and pass_on. */
#include "mpitally/output_patterns.h"

#include <string.h>

#include "mpitally/util/text.h"

#define MAX_MESSAGE_CHARS 500

/* Raw, because a line may be invalid UTF-8. */
static gboolean compile(GRegex **regex, const char *pattern, GError **error)
{
    if (pattern)
        *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, error);
    return !pattern || *regex;
}

gboolean output_patterns_init(OutputPatterns *patterns, const char *fail_on, const char *pass_on,
                              GError **error)
{
    *patterns = (OutputPatterns){0};
    return compile(&patterns->fail_on, fail_on, error) &&
           compile(&patterns->pass_on, pass_on, error);
}

void output_patterns_clear(OutputPatterns *patterns)
{
    g_clear_pointer(&patterns->fail_on, g_regex_unref);
    g_clear_pointer(&patterns->pass_on, g_regex_unref);
}

static gboolean fits(const GRegex *regex, const char *line, gsize len)
{
    return regex && g_regex_match_full(regex, line, (gssize)len, 0, 0, NULL, NULL);
}

void output_patterns_search(const OutputPatterns *patterns, const char *text, gsize len,
                            OutputMatches *matches)
{
    for (const char *line = text, *end = text + len; line < end;) {
        const char *newline = memchr(line, '\n', end - line);
        gsize size = (newline ? newline : end) - line;
        g_autofree char *clean =
            text_is_clean(line, (gssize)size) ? NULL : text_clean(line, (gssize)size);
        const char *seen = clean ? clean : line;
        gsize seen_size = clean ? strlen(clean) : size;

        if (!matches->forbidden && fits(patterns->fail_on, seen, seen_size))
            matches->forbidden = text_line(seen, (gssize)seen_size, MAX_MESSAGE_CHARS);
        if (!matches->has_wanted)
            matches->has_wanted = fits(patterns->pass_on, seen, seen_size);
        line += size + 1;
    }
}

void output_matches_move(OutputMatches *to, OutputMatches *from)
{
    if (!to->forbidden)
        to->forbidden = g_steal_pointer(&from->forbidden);
    to->has_wanted |= from->has_wanted;
    output_matches_clear(from);
}

void output_matches_clear(OutputMatches *matches)
{
    g_free(matches->forbidden);
    *matches = (OutputMatches){0};
}

char *output_patterns_explain(const OutputPatterns *patterns, const OutputMatches *matches)
{
    if (matches->forbidden)
        return g_strdup_printf("%s (matches fail_on)", matches->forbidden);
    if (!patterns->pass_on || matches->has_wanted)
        return NULL;

    g_autofree char *pattern =
        text_line(g_regex_get_pattern(patterns->pass_on), -1, MAX_MESSAGE_CHARS);
    return g_strdup_printf("no line of its output matches pass_on: %s", pattern);
}
