/* The grammar of single lines of pytest's console. */
#include "parsers/formats/pytest/line.h"

#define MAX_REASON_BYTES 2000
#define MAX_SEAM_BYTES 1000

static const struct {
    const char *word;
    TestStatus status;
    gboolean counts;
} words[] = {
    {"PASSED", TEST_PASSED, TRUE},    {"FAILED", TEST_FAILED, TRUE},
    {"ERROR", TEST_ERROR, TRUE},      {"SKIPPED", TEST_SKIPPED, TRUE},
    {"XFAIL", TEST_XFAIL, TRUE},      {"XPASS", TEST_XPASS, TRUE},
    {"RERUN", TEST_SKIPPED, FALSE},   {"SUBFAILED", TEST_FAILED, TRUE},
    {"SUBFAIL", TEST_FAILED, TRUE},   {"SUBPASSED", TEST_SKIPPED, FALSE},
    {"SUBPASS", TEST_SKIPPED, FALSE}, {"SUBSKIPPED", TEST_SKIPPED, FALSE},
    {"SUBSKIP", TEST_SKIPPED, FALSE}, {"SUBXFAIL", TEST_SKIPPED, FALSE},
};

static const struct {
    const char *word;
    TestStatus status;
} kinds[] = {{"passed", TEST_PASSED},   {"failed", TEST_FAILED}, {"error", TEST_ERROR},
             {"skipped", TEST_SKIPPED}, {"xfailed", TEST_XFAIL}, {"xpassed", TEST_XPASS}};

gboolean pytest_scan_rule(Span line, char rule, Span *title)
{
    if (line.len == 0 || line.text[0] != rule)
        return FALSE;
    line = span_trim(line);

    const char *start = line.text;
    const char *end = line.text + line.len;
    while (start < end && *start == rule)
        start++;
    while (end > start && end[-1] == rule)
        end--;
    if (end - start < 3 || end == line.text + line.len || *start != ' ' || end[-1] != ' ')
        return FALSE;
    *title = span_trim(span_between(start, end));
    /* "_ _ _ _" parts the frames of a traceback. */
    return title->len > 0 && !(rule == '_' && span_starts(*title, "_ _ "));
}

gboolean pytest_scan_totals(Span text, gint64 counts[TEST_STATUS_COUNT])
{
    const char *at = text.text;
    int number = 0;

    memset(counts, 0, TEST_STATUS_COUNT * sizeof *counts);
    if (!scan_text(&at, "no tests ran")) {
        gboolean known = FALSE;
        do {
            if (!scan_number(&at, &number) || !scan_text(&at, " "))
                return FALSE;
            for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
                if (text_starts(at, kinds[i].word)) {
                    counts[kinds[i].status] += number;
                    known = TRUE;
                }
            }
            known |= text_starts(at, "deselected") || text_starts(at, "warning");
            scan_text(&at, "subtests ");
            at += strspn(at, G_CSET_a_2_z);
        } while (scan_text(&at, ", "));
        if (!known)
            return FALSE;
    }
    if (!scan_text(&at, " in ") || !scan_number(&at, &number) || !scan_text(&at, ".") ||
        !scan_number(&at, &number))
        return FALSE;
    return *at == 's' || text_starts(at, " seconds");
}

/* "[ 40%]", or "[ 6/15]" with console_output_style = count. */
static gboolean scan_progress(const char **cursor, int *percent)
{
    const char *at = *cursor;
    int total = 0;

    if (!scan_text(&at, "["))
        return FALSE;
    scan_blanks(&at);
    if (!scan_number(&at, percent))
        return FALSE;
    if (scan_text(&at, "/") && scan_number(&at, &total) && total > 0)
        *percent = (int)MIN((gint64)*percent * 100 / total, 100);
    else if (!scan_text(&at, "%"))
        return FALSE;
    if (!scan_text(&at, "]"))
        return FALSE;
    *cursor = at;
    return TRUE;
}

gboolean pytest_is_dots(Span line)
{
    if (!span_ends(line, "%]"))
        return FALSE;

    const char *at = line.text + strspn(line.text, ".FEsxXRu");
    int percent = 0;
    return at > line.text && scan_blanks(&at) && scan_progress(&at, &percent);
}

gboolean pytest_scan_word(const char **cursor, PytestOutcome *outcome)
{
    for (gsize i = 0; i < G_N_ELEMENTS(words); i++) {
        const char *at = *cursor;
        if (!scan_text(&at, words[i].word))
            continue;
        *outcome = (PytestOutcome){words[i].status, words[i].counts, SPAN_NONE, -1, *cursor, at};
        while (text_starts(words[i].word, "SUB") && (*at == '[' || *at == '(')) {
            const char *close = memchr(at, *at == '[' ? ']' : ')', strnlen(at, MAX_REASON_BYTES));
            if (!close)
                break;
            at = close + 1 + (close[1] == ' ' && close[2] == '(');
        }
        *cursor = at;
        return TRUE;
    }
    return FALSE;
}

static gboolean can_follow_id(const char *at)
{
    PytestOutcome outcome;

    if (!*at)
        return TRUE;
    return scan_text(&at, " ") && (!*at || text_starts(at, "- ") || text_starts(at, "<- ") ||
                                   pytest_scan_word(&at, &outcome));
}

/* Parameters can hold anything, brackets included. */
static const char *parameters_end(const char *open)
{
    const char *balanced = NULL;
    const char *fitting = NULL;
    int depth = 0;

    for (const char *at = open; *at; at++) {
        depth += (*at == '[') - (*at == ']');
        if (*at != ']')
            continue;
        /* Balanced brackets after a balanced id are output, or another rank's progress. */
        if ((depth < 0 || (depth == 0 && !balanced)) && can_follow_id(at + 1))
            return at + 1;
        if (!fitting && can_follow_id(at + 1))
            fitting = at + 1;
        if (!balanced && depth == 0 && (at[1] == ' ' || at[1] == '@'))
            balanced = at + 1;
    }
    return balanced ? balanced : fitting;
}

gboolean pytest_scan_id(const char **cursor, Span *group, Span *name)
{
    const char *start = *cursor;
    const char *end = start + strcspn(start, " [");
    const char *first = span_find(span_between(start, end), "::");

    /* A file's name has an extension; a C++ name in a test's output has none. */
    if (!first || !memchr(start, '.', first - start) || memchr(start, ':', first - start))
        return FALSE;
    const char *last = g_strrstr_len(start, end - start, "::");
    if (*end == '[' && !(end = parameters_end(end)))
        return FALSE;
    *group = span_between(start, last);
    *name = span_between(last + 2, end);
    *cursor = end;
    return name->len > 0;
}

static gboolean scan_outcome_tail(const char *at, PytestOutcome *outcome)
{
    const char *reason = at;
    PytestOutcome next;

    if (!test_status_is_bad(outcome->status) && scan_text(&reason, " (")) {
        int depth = 1;
        for (at = reason; *at && at - reason < MAX_REASON_BYTES && depth > 0; at++)
            depth += (*at == '(') - (*at == ')');
        outcome->reason = span_between(reason, at - (depth == 0));
    }
    outcome->end = at;
    if (pytest_scan_word(&at, &next))
        return TRUE;
    scan_blanks(&at);
    if (!scan_progress(&at, &outcome->percent)) {
        outcome->percent = -1;
        /* console_output_style = times */
        at += g_ascii_isdigit(*at) ? strspn(at, G_CSET_DIGITS ".umsh ") : 0;
        return !*at;
    }
    outcome->end = at;
    return TRUE;
}

gboolean pytest_find_outcome(const char *text, PytestOutcome *outcome)
{
    for (const char *at = strpbrk(text, "PFESXR"); at; at = strpbrk(at, "PFESXR")) {
        if (!pytest_scan_word(&at, outcome))
            at++;
        else if (scan_outcome_tail(at, outcome))
            return TRUE;
    }
    return FALSE;
}

static gboolean starts_heading(const char *at, Span text)
{
    Span title;

    return (*at == '=' || *at == '_') && at[-1] != *at && at[1] == *at && at[2] == *at &&
           pytest_scan_rule(span_between(at, text.text + text.len), *at, &title);
}

static gboolean starts_listing(const char *at)
{
    Span group;
    Span name;

    return (scan_text(&at, "FAILED ") || scan_text(&at, "ERROR ")) &&
           pytest_scan_id(&at, &group, &name);
}

static gboolean starts_id(const char *at, char *const *files)
{
    for (; *files; files++) {
        const char *rest = at;
        if (scan_text(&rest, *files) && text_starts(rest, "::"))
            return at[-1] != '/' && at[-1] != '_';
    }
    return FALSE;
}

const char *pytest_find_seam(Span text, char *const *files)
{
    const char *at = text.text;
    PytestOutcome outcome;
    Span title;

    if (pytest_scan_rule(text, '=', &title)) {
        at = span_find(title, " ====");
        return at ? at + 2 : NULL;
    }
    if (text.len == 0 || pytest_scan_rule(text, '_', &title))
        return NULL;
    /* The message of a listed failure, like a line of a traceback, can quote anything. */
    if (text_starts(at, "E   ") || (pytest_scan_word(&at, &outcome) && *at == ' ' && at[1] > ' ' &&
                                    at[1] != '(' && at[1] != '[' && strstr(at, "::")))
        return NULL;
    for (at = text.text + 1; *at && at - text.text < MAX_SEAM_BYTES; at++) {
        if (starts_heading(at, text) || starts_listing(at) || starts_id(at, files))
            return at;
    }
    return NULL;
}
