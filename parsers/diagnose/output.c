/* Who wrote a line of output. */
#include "parsers/diagnose/output.h"

#include "parsers/util/span.h"

/* Tests print "file.c:12: error: " as well, but no column. */
static gboolean has_column(const char *line, const char *colon)
{
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *end = colon;

        while (colon > line && g_ascii_isdigit(colon[-1]))
            colon--;
        if (colon == end || colon == line || *--colon != ':')
            return FALSE;
    }
    return TRUE;
}

gboolean output_is_compiler_error(const char *line)
{
    static const char *const marks[] = {": undefined reference to ",
                                        ": multiple definition of ",
                                        "ld: cannot find ",
                                        "ld.lld: error: ",
                                        "collect2: error: ",
                                        "ninja: build stopped: ",
                                        "): error #",
                                        "): catastrophic error",
                                        "F90-S-"};
    const char *colon = strchr(line, ':');

    /* Most lines leave here. */
    if (!colon && !strstr(line, "F90-"))
        return FALSE;
    if (strstr(line, "conftest"))
        return FALSE;
    for (; colon; colon = strchr(colon + 1, ':')) {
        if ((text_starts(colon, ": error: ") || text_starts(colon, ": fatal error: ")) &&
            has_column(line, colon))
            return TRUE;
    }
    /* gfortran gives the place on an earlier line, and marks it with (1). */
    if (text_starts(line, "Error: ") || text_starts(line, "Fatal Error: "))
        return strstr(line, " at (1)") != NULL;
    for (guint i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(line, marks[i]))
            return TRUE;
    }
    return FALSE;
}

/* The tag that the runner gives to a rank's lines. */
static const char *skip_rank_tag(const char *line)
{
    const char *at = line;
    int rank;

    return scan_text(&at, "[") && scan_number(&at, &rank) && scan_text(&at, "] ") ? at : line;
}

/* "[node:4711] " */
static gboolean scan_process(const char **cursor)
{
    const char *at = *cursor;
    int pid;

    if (!scan_text(&at, "[") || !g_ascii_isalnum(*at))
        return FALSE;

    Span host = {at, strcspn(at, ":] /")};
    at += host.len;
    /* "[halo.c:31] " is a test's own. */
    if (span_ends(host, ".c") || span_ends(host, ".cpp") || span_ends(host, ".cc") ||
        span_ends(host, "90") || span_ends(host, ".py") || span_ends(host, ".h"))
        return FALSE;
    if (!scan_text(&at, ":") || !scan_number(&at, &pid) || !scan_text(&at, "] "))
        return FALSE;
    *cursor = at;
    return TRUE;
}

gboolean output_is_of_library(const char *line)
{
    const char *at = skip_rank_tag(line);

    if (text_starts(at, "libfabric:") || text_starts(at, "hwloc") ||
        text_starts(at, "libibverbs: ") || text_starts(at, "[proxy:") ||
        text_starts(at, "[mpiexec@") || text_starts(at, "[warn] "))
        return TRUE;
    return *at == '[' && (strstr(at, "][[") || strstr(at, " UCX ") || scan_process(&at));
}

gboolean output_is_frame(const char *line)
{
    const char *at = skip_rank_tag(line);
    int depth;

    /* Open MPI's "[node:1] [ 0] ", glibc's "lib.so(+0x1b)[0x7f]", a sanitizer's "#0 0x4a". */
    if (scan_process(&at) && scan_text(&at, "[")) {
        scan_blanks(&at);
        return scan_number(&at, &depth) && *at == ']';
    }
    if (strstr(at, ")[0x") || strstr(at, ") [0x"))
        return TRUE;
    scan_blanks(&at);
    scan_text(&at, "#");
    return scan_number(&at, &depth) && scan_blanks(&at) && text_starts(at, "0x");
}
