/* What terminals, CI servers and launchers add to a line. */
#include "parsers/stream/line_prefix.h"

#include "mpitally/result.h"
#include "mpitally/util/text.h"
#include "parsers/util/span.h"

#define ESC '\033'
#define BAR "\342\224\202"

/* at is just past an escape character. Returns the end of its sequence. */
static const char *escape_end(const char *at, const char *end)
{
    Span rest = span_between(at, end);

    /* Jenkins keeps its own notes in the log as concealed text. */
    if (span_starts(rest, "[8mha:")) {
        const char *close = memchr(at, ESC, rest.len);
        return close ? close : end;
    }
    return text_skip_escape(at, end);
}

gsize prefix_strip_escapes(char *text, gsize len)
{
    const char *end = text + len;
    char *out = text;

    for (const char *at = text; at < end;) {
        char c = *at++;
        if (c == ESC)
            at = escape_end(at, end);
        else if (c != '\0')
            *out++ = c;
    }
    *out = '\0';
    return out - text;
}

/* In a shape, 9 is a digit, a a letter, and _ a digit or a space. */
static gboolean scan_shape(const char **cursor, const char *shape)
{
    const char *at = *cursor;

    for (; *shape; shape++, at++) {
        gboolean fits = *shape == '9'   ? g_ascii_isdigit(*at)
                        : *shape == 'a' ? g_ascii_isalpha(*at)
                        : *shape == '_' ? g_ascii_isdigit(*at) || *at == ' '
                                        : *at == *shape;
        if (!fits)
            return FALSE;
    }
    *cursor = at;
    return TRUE;
}

static gboolean scan_time(const char **cursor, gboolean *zoned)
{
    int fraction;

    if (!scan_shape(cursor, "99:99:99"))
        return FALSE;
    if (scan_shape(cursor, ".9") || scan_shape(cursor, ",9"))
        scan_number(cursor, &fraction);
    *zoned = scan_text(cursor, "Z") || scan_shape(cursor, "+99:99") ||
             scan_shape(cursor, "-99:99") || scan_shape(cursor, "+9999") ||
             scan_shape(cursor, "-9999");
    return TRUE;
}

gsize prefix_timestamp(const char *text, gboolean *certain)
{
    const char *at = text;
    gboolean bracketed = scan_text(&at, "[");
    gboolean zoned = FALSE;

    /* Most lines leave here: every form starts with two digits, or with a name such as "Dec ". */
    if (g_ascii_isdigit(at[0]) ? !g_ascii_isdigit(at[1])
                               : !g_ascii_isupper(at[0]) || !at[1] || !at[2] || at[3] != ' ')
        return 0;

    gboolean iso = scan_shape(&at, "9999-99-99T");
    /* Open MPI's --timestamp-output has the form of ctime(), and no space before the tag. */
    gboolean ctime = !iso && scan_shape(&at, "aaa aaa _9 ");
    if (!iso && !ctime && !scan_shape(&at, "9999-99-99 "))
        scan_shape(&at, "aaa _9 ");
    if (!scan_time(&at, &zoned) || (ctime && !scan_shape(&at, " 9999")) ||
        (bracketed && !scan_text(&at, "]")))
        return 0;
    if (*at != ' ' && *at != '\0' && !(ctime && *at == '['))
        return 0;
    *certain = iso && zoned;
    return at - text;
}

gsize prefix_job_and_step(const char *text)
{
    const char *at = strchr(text, '\t');
    gboolean certain = FALSE;

    at = at ? strchr(at + 1, '\t') : NULL;
    if (!at++)
        return 0;
    scan_text(&at, "\xef\xbb\xbf");
    return prefix_timestamp(at, &certain) && certain ? at - text : 0;
}

/* "[  192s]" of the Open Build Service, and "[  12.345]" of others. */
static gboolean scan_elapsed(const char **cursor)
{
    int number;

    if (!scan_text(cursor, "["))
        return FALSE;
    scan_blanks(cursor);
    if (!scan_number(cursor, &number))
        return FALSE;
    if (scan_text(cursor, "s]"))
        return TRUE;
    return scan_text(cursor, ".") && scan_number(cursor, &number) &&
           (scan_text(cursor, "s]") || scan_text(cursor, "]"));
}

/* rattler-build has a bar for each step that is open. */
static gboolean scan_bars(const char **cursor)
{
    const char *start = *cursor;

    if (!scan_text(cursor, " " BAR))
        scan_text(cursor, BAR);
    while (*cursor > start && scan_text(cursor, " " BAR))
        continue;
    return *cursor > start;
}

/* "#12 3.456" of docker build. */
static gboolean scan_build_step(const char **cursor)
{
    int number;

    return scan_text(cursor, "#") && scan_number(cursor, &number) && scan_text(cursor, " ") &&
           scan_number(cursor, &number) && scan_text(cursor, ".") && scan_number(cursor, &number);
}

/* "node-1  |" of docker compose. */
static gboolean scan_service(const char **cursor)
{
    const char *end = *cursor + strcspn(*cursor, " ");
    const char *digits = end;

    while (digits > *cursor && g_ascii_isdigit(digits[-1]))
        digits--;
    if (digits == end || digits < *cursor + 2 || !strchr("-_", digits[-1]))
        return FALSE;
    *cursor = end;
    return scan_blanks(cursor) && scan_text(cursor, "|");
}

/* GitLab's "01O" or "01E" follows its timestamp. */
static gboolean scan_stream(const char **cursor)
{
    return scan_shape(cursor, "09O") || scan_shape(cursor, "09E");
}

gsize prefix_of_builder(const char *text)
{
    static gboolean (*const forms[])(const char **) = {scan_elapsed, scan_bars, scan_build_step,
                                                       scan_service, scan_stream};

    for (guint i = 0; i < G_N_ELEMENTS(forms); i++) {
        const char *at = text;

        if (forms[i](&at) && (*at == '\0' || scan_text(&at, " ")))
            return at - text;
    }
    return 0;
}

static gboolean scan_rank(const char **cursor, int *rank)
{
    return scan_number(cursor, rank) && *rank < RESULT_MAX_RANKS;
}

static const char *skip_name(const char *at)
{
    while (g_ascii_isalnum(*at) || *at == '-' || *at == '.' || *at == '_' || *at == '@' ||
           *at == ':')
        at++;
    return at;
}

const char *prefix_open_mpi(const char *text, int *rank)
{
    if (text[0] != '[')
        return NULL;

    /* The job is a number, or with Open MPI 5's tag-fullname a name such as prterun-node-7@1. */
    const char *at = skip_name(text + 1);
    if (*at++ != ',' || !scan_rank(&at, rank) || *at++ != ']')
        return NULL;
    if (*at == '[') { /* tag-detailed adds [host:pid] */
        at = skip_name(at + 1);
        if (*at++ != ']')
            return NULL;
    }
    if (*at != '<')
        return NULL;
    return scan_text(&at, "<stdout>:") || scan_text(&at, "<stderr>:") ||
                   scan_text(&at, "<stddiag>:")
               ? at
               : NULL;
}

/* An editor may have trimmed the space from a line that holds nothing else. */
static const char *after_space(const char *at)
{
    return *at == ' ' ? at + 1 : *at == '\0' ? at : NULL;
}

const char *prefix_hydra(const char *text, int *rank)
{
    const char *at = text + 1;

    return text[0] == '[' && scan_rank(&at, rank) && *at == ']' ? after_space(at + 1) : NULL;
}

const char *prefix_srun(const char *text, int *rank)
{
    const char *at = text;

    /* PALS names the node first: "x1001c0s2b0n0 3: ". */
    if (scan_shape(&at, "x9999c9s"))
        at = skip_name(at);
    while (*at == ' ' && (at - text < 5 || at[-1] != ' '))
        at++;
    return scan_rank(&at, rank) && *at == ':' ? after_space(at + 1) : NULL;
}
