/* The lines of Python's unittest, as unittest/runner.py writes them from 2.7 to 3.14. */
#include "parsers/formats/unittest/line.h"

#define RULE_WIDTH 70
#define MAX_WORD_BYTES 1000

static const char *const fixtures[] = {"setUpClass", "tearDownClass", "setUpModule",
                                       "tearDownModule"};

/* open is at the parenthesis, and word is what stands before its space. */
static gboolean read_dotted(Span word, const char *open, UnittestName *id)
{
    const char *close = open + 1 + strcspn(open + 1, " ()");
    Span dotted = span_between(open + 1, close);

    if (*close != ')' || word.len == 0 || !(g_ascii_isalpha(open[1]) || open[1] == '_'))
        return FALSE;
    *id = (UnittestName){.name = word, .group = dotted, .end = close + 1};

    /* A module that fails to import is a test whose name has dots. */
    const char *dot = dotted.len > word.len ? close - word.len - 1 : NULL;
    if (!dot || *dot != '.' || memcmp(dot + 1, word.text, word.len) != 0) {
        dot = memrchr(dotted.text, '.', dotted.len);
        /* Otherwise the word may have another rank's output glued to its front, or its
         * front on another line. */
        gsize len = dot ? close - dot - 1 : 0;
        gsize shared = MIN(len, word.len);
        if (len < 4 || !text_starts(dot + 1, "test") ||
            memcmp(close - shared, word.text + word.len - shared, shared) != 0)
            dot = NULL;
    }
    if (dot) {
        id->repeated = TRUE;
        id->name = span_between(dot + 1, close);
        id->group = span_between(dotted.text, dot);
    }
    for (guint i = 0; !dot && i < G_N_ELEMENTS(fixtures); i++) {
        if (span_ends(word, fixtures[i])) {
            id->name =
                span_between(word.text + word.len - strlen(fixtures[i]), word.text + word.len);
            id->is_fixture = TRUE;
        }
    }
    return TRUE;
}

gboolean unittest_read_name(const char *text, UnittestName *id)
{
    const char *space = text + strcspn(text, " ");

    return text_starts(space, " (") && read_dotted(span_between(text, space), space + 1, id);
}

static gboolean read_start(const char *text, const char *open, UnittestStart *start)
{
    const char *word = open - 1;

    while (word > text && word[-1] != ' ' && open - word < MAX_WORD_BYTES)
        word--;
    if (!read_dotted(span_between(word, open - 1), open, &start->id))
        return FALSE;

    UnittestName *id = &start->id;
    Span before = span_between(text, word);
    gboolean leads = before.len == 0 || span_ends(before, " ... ");
    gboolean dotted = memchr(id->group.text, '.', id->group.len) != NULL;
    gboolean sure = id->repeated || id->is_fixture;
    const char *test = sure || !dotted ? NULL : span_find(id->name, "test");

    /* Before 3.11, "oktestSum (m.C)" has only the usual prefix to show where the name begins. */
    if (test && (!leads || span_starts(id->name, "oktest")))
        id->name = span_between(test, id->name.text + id->name.len);
    sure |= test == id->name.text;
    start->begin = MAX(word, open - 1 - MIN(id->name.len, (gsize)(open - 1 - text)));
    start->rest = id->end;
    start->subtest = (span_ends(before, "  ") || (id->repeated && span_ends(before, " ... "))) &&
                     (text_starts(id->end, " (") || text_starts(id->end, " ["));
    start->doubtful = FALSE;
    if (start->subtest && !sure && !span_is(before, "  "))
        return FALSE;
    if (start->subtest) {
        const char *dots = strstr(id->end, " ... ");
        start->rest = dots ? dots + 5 : id->end + strlen(id->end);
        return TRUE;
    }
    if (scan_text(&start->rest, " ... ") || strcmp(id->end, " ...") == 0) {
        start->rest += start->rest == id->end ? 4 : 0;
        return sure || (leads && dotted);
    }
    start->doubtful = !sure;
    /* The name and its dots are written apart, so another rank's words may come between. */
    if (id->repeated && !span_ends(before, ": ") && span_starts(id->name, "test") &&
        (leads || !span_ends(before, " ") || span_ends(before, ".")))
        return TRUE;
    return *id->end == '\0' && (leads || (sure && !span_ends(before, ": ")));
}

gboolean unittest_find_start(const char *text, const char *end, UnittestStart *start)
{
    for (const char *at = text; (at = memchr(at, '(', end - at)); at++) {
        if (at - text > 1 && at[-1] == ' ' && read_start(text, at, start))
            return TRUE;
    }
    return FALSE;
}

static const struct {
    Span word;
    TestStatus status;
} outcomes[] = {{{"ok", 2}, TEST_PASSED},
                {{"FAIL", 4}, TEST_FAILED},
                {{"ERROR", 5}, TEST_ERROR},
                {{"expected failure", 16}, TEST_XFAIL},
                {{"unexpected success", 18}, TEST_XPASS}};

gsize unittest_read_outcome(Span text, TestStatus *status, Span *reason)
{
    *reason = SPAN_NONE;
    for (guint i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        Span word = outcomes[i].word;
        *status = outcomes[i].status;
        if (text.len >= word.len && text.text[0] == word.text[0] &&
            memcmp(text.text, word.text, word.len) == 0)
            return word.len;
    }
    if (!span_starts(text, "skipped '") && !span_starts(text, "skipped \""))
        return 0;

    const char *end = text.text + text.len;
    const char *open = text.text + strlen("skipped ");
    const char *at = open + 1;
    while (at < end && *at != *open)
        at += *at == '\\' ? 2 : 1;
    if (at >= end)
        return 0;
    *status = TEST_SKIPPED;
    *reason = span_between(open + 1, at);
    return at + 1 - text.text;
}

gboolean unittest_ends_in_outcome(Span text, TestStatus *status, Span *reason)
{
    const char *end = text.text + text.len;

    if (text.len < 2)
        return FALSE;
    *reason = SPAN_NONE;
    for (guint i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        Span word = outcomes[i].word;
        *status = outcomes[i].status;
        if (end[-1] == word.text[word.len - 1] && span_ends(text, word.text))
            return TRUE;
    }
    const char *skip = end[-1] == '\'' || end[-1] == '"' ? span_find(text, "skipped ") : NULL;
    return skip && skip + unittest_read_outcome(span_between(skip, end), status, reason) == end;
}

const char *unittest_read_heading(const char *text, TestStatus *status)
{
    if (scan_text(&text, "FAIL: "))
        *status = TEST_FAILED;
    else if (scan_text(&text, "ERROR: "))
        *status = TEST_ERROR;
    else if (scan_text(&text, "UNEXPECTED SUCCESS: "))
        *status = TEST_XPASS;
    else
        return NULL;
    return text;
}

gboolean unittest_find_ran(const char **cursor, int *count)
{
    for (const char *at = *cursor; (at = strstr(at, "Ran "));) {
        int whole;

        at += strlen("Ran ");
        if (scan_number(&at, count) &&
            (scan_text(&at, " tests in ") || scan_text(&at, " test in ")) &&
            scan_number(&at, &whole) && scan_text(&at, ".") && scan_number(&at, &whole) &&
            scan_text(&at, "s")) {
            *cursor = at;
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean read_counts(const char **cursor, int counts[TEST_STATUS_COUNT])
{
    static const char *const keys[TEST_STATUS_COUNT] = {[TEST_PASSED] = "successes=",
                                                        [TEST_FAILED] = "failures=",
                                                        [TEST_ERROR] = "errors=",
                                                        [TEST_SKIPPED] = "skipped=",
                                                        [TEST_XFAIL] = "expected failures=",
                                                        [TEST_XPASS] = "unexpected successes="};

    do {
        int status = 0;
        while (status < TEST_STATUS_COUNT && !scan_text(cursor, keys[status]))
            status++;
        if (status == TEST_STATUS_COUNT || !scan_number(cursor, &counts[status]))
            return FALSE;
    } while (scan_text(cursor, ", "));
    return scan_text(cursor, ")");
}

gboolean unittest_find_totals(const char **cursor, UnittestTotals *totals)
{
    for (const char *from = *cursor; *(from += strcspn(from, "OFN")); from++) {
        const char *at = from;
        gboolean leads = from == *cursor || !g_ascii_isalpha(from[-1]) || strchr("FEsxu", from[-1]);

        *totals = (UnittestTotals){.failed = scan_text(&at, "FAILED")};
        if (!totals->failed && !scan_text(&at, "NO TESTS RAN") && !scan_text(&at, "OK"))
            continue;
        if (scan_text(&at, " (") ? read_counts(&at, totals->counts) || totals->failed
                                 : leads && *at != ' ' && *at != ':') {
            *cursor = at;
            return TRUE;
        }
    }
    return FALSE;
}

gboolean unittest_ends_in_rule(Span text, char stroke)
{
    gsize width = 0;

    while (width < text.len && text.text[text.len - 1 - width] == stroke)
        width++;
    /* Open MPI's own rules are 74 wide. */
    return width > 0 && width % RULE_WIDTH == 0;
}

/* The test's own frame is best, then one of the project's, and last a library's. */
static void take_frame(Traceback *traceback, const char *path, const char *test_name)
{
    const char *close = strstr(path, "\", line ");
    const char *at = close;
    int line;

    if (!close || !scan_text(&at, "\", line ") || !scan_number(&at, &line))
        return;

    Span file = span_between(path, close);
    gboolean library =
        span_find(file, "/lib/python") || span_find(file, "-packages/") || !span_ends(file, ".py");
    int score = scan_text(&at, ", in ") && strcmp(at, test_name) == 0 ? 3 : library ? 1 : 2;
    if (score < traceback->place_score)
        return;
    g_free(traceback->file);
    traceback->file = g_strndup(file.text, file.len);
    traceback->line = line;
    traceback->place_score = score;
}

void traceback_line(Traceback *traceback, const char *line, const char *test_name)
{
    const char *at = line;

    if (scan_text(&at, "  File \"")) {
        traceback->in_frames = TRUE;
        take_frame(traceback, at, test_name);
    } else if (traceback->in_frames && (g_ascii_isalpha(*line) || *line == '_') &&
               !text_starts(line, "Traceback (") && strcmp(line, "ok") != 0) {
        /* Of chained exceptions, the last is the one that ended the test. */
        traceback->in_frames = FALSE;
        g_free(traceback->message);
        traceback->message = g_strdup(line);
    }
}

void traceback_clear(Traceback *traceback)
{
    g_free(traceback->message);
    g_free(traceback->file);
    *traceback = (Traceback){0};
}
