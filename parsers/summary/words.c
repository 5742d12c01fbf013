/* The words of a line, and those among them that name a host or a commit. */
#include <string.h>

#include "mpitally/summary.h"

#define MIN_HOST_BYTES 3 /* a shorter name could as well be a variable */
#define MAX_EXPONENT_DIGITS 3
#define MIN_COMMIT_DIGITS 7

static gboolean is_word_byte(char c)
{
    return g_ascii_isalnum(c) || (guchar)c > 127;
}

/* Whether the point or sign at that place is a part of the number that starts at word. */
static gboolean continues_number(const char *word, const char *at)
{
    if (!*at || !g_ascii_isdigit(at[1]))
        return FALSE;
    if (*at == '.')
        return g_ascii_isdigit(at[-1]);
    return (*at == '-' || *at == '+') && g_ascii_tolower(at[-1]) == 'e' &&
           word + strspn(word, "-0123456789.") == at - 1 && at - word > 1 &&
           strspn(at + 1, G_CSET_DIGITS) <= MAX_EXPONENT_DIGITS &&
           !is_word_byte(at[1 + strspn(at + 1, G_CSET_DIGITS)]);
}

gsize line_word_length(const char *line, const char *at)
{
    const char *end = at;

    if (*at == '-' && g_ascii_isdigit(at[1]) && (at == line || !is_word_byte(at[-1])))
        end++;
    if (!is_word_byte(*end))
        return 0;
    while (is_word_byte(*end) || continues_number(at, end))
        end++;
    return end - at;
}

static gboolean has_digit(const char *word, gsize len)
{
    for (gsize i = 0; i < len; i++) {
        if (g_ascii_isdigit(word[i]))
            return TRUE;
    }
    return FALSE;
}

gboolean word_is_number(const char *word, gsize len)
{
    return has_digit(word, len) || strspn(word, "abcdef") >= len || strspn(word, "ABCDEF") >= len;
}

void line_shape(GString *out, const char *line)
{
    g_string_truncate(out, 0);
    for (const char *at = line; *at;) {
        gsize len = line_word_length(line, at);

        if (len == 0)
            g_string_append_c(out, *at++);
        else if (has_digit(at, len))
            g_string_append_c(out, '*');
        else
            g_string_append_len(out, at, (gssize)len);
        at += len;
    }
}

static gboolean is_name_byte(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-';
}

static const char *skip_digits(const char *at)
{
    return at + strspn(at, G_CSET_DIGITS);
}

/* The length of the host's name at that place, with its domain and a pid after it; or 0. */
static gsize host_length(const char *at, const char *host)
{
    const char *end = at;
    const char *name = host;

    while (*name && *name != '.') {
        gboolean is_number = g_ascii_isdigit(*name);
        if (is_number ? !g_ascii_isdigit(*end) : *end != *name)
            return 0;
        end = is_number ? skip_digits(end) : end + 1;
        name = is_number ? skip_digits(name) : name + 1;
    }
    /* A file's ending, as in "cn1.c", is no domain. */
    while (*end == '.' && g_ascii_isalpha(end[1]) && is_name_byte(end[2])) {
        for (end++; is_name_byte(*end);)
            end++;
    }
    if (is_name_byte(*end) || (*end == '.' && is_name_byte(end[1])) || skip_digits(host) == name)
        return 0;
    /* "solver.cpp:12" on a host called solver is a place. */
    gboolean has_domain = memchr(at, '.', end - at) != NULL;
    if (*end == ':' && g_ascii_isdigit(end[1]) && !has_domain)
        return skip_digits(end + 1) - at;
    return name - host >= MIN_HOST_BYTES ? end - at : 0;
}

static gsize commit_length(const char *at, const char *commit)
{
    gsize len = 0;

    while (g_ascii_isxdigit(at[len]) && at[len] == commit[len])
        len++;
    return len >= MIN_COMMIT_DIGITS && !g_ascii_isalnum(at[len]) ? len : 0;
}

static gsize name_length(const char *line, const char *at, const char *const *hosts,
                         const char *const *commits)
{
    gboolean in_name = at > line && (is_name_byte(at[-1]) || at[-1] == '/');
    gsize len = 0;

    for (; hosts && *hosts && !len && !in_name; hosts++)
        len = host_length(at, *hosts);
    for (; commits && *commits && !len; commits++)
        len = commit_length(at, *commits);
    return len;
}

/* The length of what `git describe` adds to a tag, as "-3-gabc1234"; or 0. */
static gsize description_length(const char *at, const char *const *commits)
{
    const char *id = skip_digits(at + 1);

    if (id == at + 1 || id[0] != '-' || id[1] != 'g')
        return 0;
    gsize len = name_length(id + 2, id + 2, NULL, commits);
    return len ? id + 2 + len - at : 0;
}

/* The length of "[HOST:PID]" at that place, or 0. */
static gsize process_length(const char *at, const char *const *hosts)
{
    gsize len = name_length(at, at + 1, hosts, NULL);

    return len && at[len + 1] == ']' && memchr(at, ':', len) ? len + 2 : 0;
}

void line_hide_names(GString *line, const char *const *hosts, const char *const *commits)
{
    g_autoptr(GString) out = NULL;
    const char *done = line->str;

    for (const char *at = line->str; *at;) {
        gboolean is_word = g_ascii_isalnum(*at);
        gsize len = is_word      ? name_length(line->str, at, hosts, commits)
                    : *at == '[' ? process_length(at, hosts)
                    : *at == '-' ? description_length(at, commits)
                                 : 0;
        if (len == 0) {
            for (at++; is_word && g_ascii_isalnum(*at);)
                at++;
            continue;
        }
        if (!out)
            out = g_string_sized_new(line->len);
        /* As line_normalize does where the pid is long enough to show what it is. */
        gboolean is_tag = *at == '[' && at == line->str;
        g_string_append_len(out, done, at - done);
        g_string_append(out, is_tag || *at == '-' ? "" : "#");
        done = at += len + (is_tag && at[len] == ' ');
    }
    if (out)
        g_string_assign(line, g_string_append(out, done)->str);
}
