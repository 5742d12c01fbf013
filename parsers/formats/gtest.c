/* GoogleTest's console. A marker can follow a test's output in mid-line. Every result names its
 * test, so ranks that are mixed cannot confuse the outcomes. */
#include "parsers/formats/format.h"

#define MARKER_BYTES 13
#define MAX_MESSAGE_LINES 6

typedef enum { RUN, OK, FAILED, SKIPPED, DISABLED, PASSED, BANNER, RULE, NO_MARKER } Marker;

static const char *const markers[] = {
    [RUN] = "[ RUN      ] ",     [OK] = "[       OK ] ",       [FAILED] = "[  FAILED  ] ",
    [SKIPPED] = "[  SKIPPED ] ", [DISABLED] = "[ DISABLED ] ", [PASSED] = "[  PASSED  ] ",
    [BANNER] = "[==========] ",  [RULE] = "[----------] ",
};

/* The first "file:7: Failure" or "file:7: Skipped" since a result, and the lines after it. */
typedef struct {
    GString *file;
    GString *message;
    int line;
    int lines_wanted;
    gboolean noted;
    guint running;
} GtestRank;

typedef struct {
    SuiteBuilder *builder;
    gint64 ran; /* this and the next three are summed over ranks */
    gint64 results;
    gint64 passed;
    int summaries;
    int tagged_ranks;
    gboolean crowded; /* several ranks have shared a stream */
    gboolean counts_failures;
    gboolean is_verbose;    /* --gtest_brief prints no start, no rule and no pass */
    gboolean ends_in_skips; /* all without a reason since a failure, as under --gtest_fail_fast */
    gboolean after_failure;
} Gtest;

static const char *find_marker(const char *at, Marker *marker)
{
    for (at = strchr(at, '['); at; at = strchr(at + 1, '[')) {
        if (at[1] != ' ' && at[1] != '=' && at[1] != '-')
            continue;
        for (*marker = 0; *marker < NO_MARKER; ++*marker) {
            if (strncmp(at, markers[*marker], MARKER_BYTES) == 0)
                return at;
        }
    }
    return NULL;
}

static Confidence gtest_sniff(const Line *line)
{
    if (text_starts(line->text, markers[BANNER]) || text_starts(line->text, markers[RUN]))
        return CONFIDENCE_SURE;
    if (text_starts(line->text, markers[FAILED]) || text_starts(line->text, "Note: Randomizing"))
        return CONFIDENCE_HINT;
    return span_ends((Span){line->text, line->len}, ": Failure") ? CONFIDENCE_WAKE
                                                                 : CONFIDENCE_NONE;
}

static void rank_clear(gpointer data)
{
    GtestRank *rank = data;

    g_string_free(rank->file, TRUE);
    g_string_free(rank->message, TRUE);
}

static GtestRank *rank_of(Gtest *gtest, int number)
{
    GtestRank *rank = builder_rank_state(gtest->builder, number, sizeof(GtestRank), rank_clear);

    if (!rank->file) {
        rank->file = g_string_new(NULL);
        rank->message = g_string_new(NULL);
        gtest->tagged_ranks += number != PARSER_MIXED;
    }
    return rank;
}

/* "Sizes/Blocks.Divides/2, where GetParam() = 24 (0 ms)" */
static TestCase *name_case(Gtest *gtest, Span text)
{
    gsize len = 0;

    while (len < text.len && text.text[len] != ' ' && text.text[len] != ',')
        len++;
    const char *dot = memchr(text.text, '.', len);
    return builder_case(gtest->builder, dot ? span_between(text.text, dot) : SPAN_NONE,
                        span_between(dot ? dot + 1 : text.text, text.text + len));
}

static gboolean take_seconds(Span text, Test *test)
{
    const char *open = span_ends(text, " ms)") ? memrchr(text.text, '(', text.len) : NULL;
    int ms = 0;

    if (!open || !scan_text(&open, "(") || !scan_number(&open, &ms))
        return FALSE;
    test->seconds = MAX(test->seconds, (float)ms / 1000);
    return TRUE;
}

static void give_note(GtestRank *rank, TestCase *item)
{
    if (rank->noted) {
        builder_message(item, span_trim((Span){rank->message->str, rank->message->len}));
        builder_place(item, (Span){rank->file->str, rank->file->len}, rank->line);
    }
    rank->noted = FALSE;
}

/* A failure in SetUpTestSuite or in a global environment, after which the tests read as skipped. */
static void fail_outside_test(Gtest *gtest, int number)
{
    TestCase *item = builder_problem(gtest->builder, "(set-up or tear-down)", "fixture", "%s", "");

    builder_keep_output(gtest->builder, number, item);
    give_note(rank_of(gtest, number), item);
    builder_blame(item, number);
}

/* A case's mark counts its starts that have no result yet. */
static void read_result(Gtest *gtest, int number, Span text, TestStatus status)
{
    GtestRank *rank = rank_of(gtest, number);
    TestCase *item = name_case(gtest, text);
    gboolean timed = take_seconds(text, item->test);
    gboolean known_bad = item->test->status == TEST_FAILED;

    /* The closing list repeats failures and skips. */
    if (!timed && (item->mark == 0 || rank->running == 0)) {
        if (status == TEST_FAILED && !known_bad)
            builder_overrule(gtest->builder, item, status);
        else if (status != TEST_FAILED)
            builder_result(gtest->builder, number, item, status);
        return;
    }
    item->mark -= item->mark > 0;
    rank->running -= rank->running > 0;
    gtest->results++;
    gtest->ends_in_skips = status == TEST_SKIPPED && gtest->after_failure &&
                           span_trim(span_of_string(rank->message)).len == 0;
    gtest->after_failure = status == TEST_FAILED || gtest->ends_in_skips;
    if (known_bad && number == PARSER_MIXED)
        builder_forget_output(gtest->builder, number);
    if (status == TEST_FAILED && !known_bad && item->test->evidence)
        evidence_clear(item->test->evidence);
    if (status != TEST_PASSED && !known_bad)
        give_note(rank, item);
    rank->noted = FALSE;
    builder_result(gtest->builder, number, item, status);
}

/* "4 tests, listed below:" */
static gboolean scan_count(Span text, int *count)
{
    const char *at = text.text;
    return scan_number(&at, count) && text_starts(at, " test");
}

static void read_banner(Gtest *gtest, int number, Span text)
{
    int count = 0;

    gtest->crowded |= span_find(text, "Running ") && builder_is_open(gtest->builder, number);
    if (span_starts(text, "Running ") &&
        scan_count(span_of(text.text + strlen("Running ")), &count))
        builder_plan(gtest->builder, count);
    if (span_find(text, "Running ") || !builder_is_open(gtest->builder, number))
        builder_begin(gtest->builder, number);
    if (scan_count(text, &count)) {
        gtest->ran += count;
        builder_ran(gtest->builder, number, count > 0);
    }
}

static void read_marker(Gtest *gtest, int number, Marker marker, Span text)
{
    GtestRank *rank = rank_of(gtest, number);
    int count = 0;

    rank->lines_wanted = 0;
    gtest->is_verbose |= marker == RUN || marker == RULE;
    if (rank->noted && rank->running == 0 && marker != FAILED && marker != SKIPPED)
        fail_outside_test(gtest, number);
    if (marker == BANNER) {
        read_banner(gtest, number, text);
    } else if (marker == PASSED && scan_count(text, &count)) {
        gtest->passed += count;
        gtest->summaries++;
        if (gtest->ends_in_skips)
            builder_cut_short(
                gtest->builder,
                "gtest skipped every test after a failure; leave out --gtest_fail_fast");
        builder_ran(gtest->builder, number, count > 0);
        builder_reported(gtest->builder, number, TRUE);
        builder_end(gtest->builder, number);
    } else if (marker == FAILED && (span_find(text, ": SetUpTestSuite or TearDownTestSuite") ||
                                    (scan_count(text, &count) && count == 0))) {
        fail_outside_test(gtest, number);
    } else if (marker == RULE || marker == PASSED || !text.len || scan_count(text, &count)) {
        gtest->counts_failures |= marker == FAILED && count > 0;
    } else if (marker == FAILED && g_ascii_isdigit(text.text[0]) && !span_find(text, ".")) {
        /* A listener's own, such as "1 of 2 ranks failed". */
        builder_output(gtest->builder, &(Line){text.text, text.len, number, FALSE, FALSE});
    } else if (marker == RUN) {
        builder_ran(gtest->builder, number, TRUE);
        TestCase *item = name_case(gtest, text);
        item->mark++;
        rank->running++;
        builder_start(gtest->builder, number, item);
    } else if (marker == DISABLED) {
        TestCase *item = name_case(gtest, text);
        builder_message(item, span_of("disabled"));
        builder_result(gtest->builder, number, item, TEST_SKIPPED);
    } else {
        read_result(gtest, number, text,
                    marker == OK       ? TEST_PASSED
                    : marker == FAILED ? TEST_FAILED
                                       : TEST_SKIPPED);
    }
}

static void open_note(GtestRank *rank, Span place)
{
    const char *colon = memrchr(place.text, ':', place.len);
    const char *digits = colon ? colon + 1 : "";

    rank->line = 0;
    g_string_truncate(rank->file, 0);
    if (scan_number(&digits, &rank->line))
        g_string_append_len(rank->file, place.text, colon - place.text);
    g_string_truncate(rank->message, 0);
    rank->lines_wanted = MAX_MESSAGE_LINES;
    rank->noted = TRUE;
}

static void read_output(Gtest *gtest, const Line *line)
{
    GtestRank *rank = rank_of(gtest, line->rank);
    Span text = {line->text, line->len};
    const char *at = line->text;

    builder_output(gtest->builder, line);
    if (span_ends(text, ": Failure") || (rank->running && span_ends(text, ": Skipped"))) {
        rank->lines_wanted = 0;
        if (!rank->noted)
            open_note(rank, (Span){text.text, text.len - strlen(": Failure")});
    } else if ((span_ends(text, ": Non-fatal failure:") || span_ends(text, ": Fatal failure:")) &&
               !rank->noted) {
        open_note(rank, span_between(text.text, g_strrstr(text.text, ": ")));
    } else if (rank->lines_wanted > 0) {
        rank->lines_wanted--;
        g_string_append_len(rank->message, text.text, MIN(text.len, 1000));
        g_string_append_c(rank->message, '\n');
    } else if (scan_text(&at, "Note: Randomizing tests' orders with a seed of ")) {
        builder_seed(gtest->builder, (Span){at, strspn(at, G_CSET_DIGITS)});
    }
}

static void gtest_line(gpointer state, const Line *line)
{
    Marker marker = NO_MARKER;
    const char *at = find_marker(line->text, &marker);

    if (!at) {
        read_output(state, line);
        return;
    }
    if (at > line->text) {
        g_autofree char *before = g_strndup(line->text, at - line->text);
        read_output(state, &(Line){before, at - line->text, line->rank, line->mixed, FALSE});
    }
    while (at) {
        Marker next_marker = NO_MARKER;
        const char *next = find_marker(at + MARKER_BYTES, &next_marker);
        Span text = span_between(at + MARKER_BYTES, next ? next : line->text + line->len);
        read_marker(state, line->rank, marker, span_trim(text));
        at = next;
        marker = next_marker;
    }
}

/* Open MPI forwards 4 KiB at a time, so on a shared stream a marker or a name can be torn. Once
 * every rank has ended and listed its failures, a start without a result is only that. */
static void forgive_torn_lines(Gtest *gtest)
{
    for (guint i = 0; i < builder_size(gtest->builder); i++) {
        TestCase *item = builder_at(gtest->builder, i);
        if (item->mark == 0)
            continue;
        if (item->test->status == TEST_ERROR)
            builder_drop(gtest->builder, item);
        else
            builder_overrule(gtest->builder, item, item->test->status);
        item->mark = 0;
    }
    gtest->ran = 0;
}

static void gtest_finish(gpointer state)
{
    Gtest *gtest = state;

    if (gtest->crowded && !gtest->tagged_ranks && !builder_is_open(gtest->builder, PARSER_MIXED))
        forgive_torn_lines(gtest);
    if (gtest->counts_failures && !builder_any_bad(gtest->builder))
        builder_problem(gtest->builder, "(totals)", "totals",
                        "gtest counts failures that the log lacks");
    for (guint i = 0; i < builder_size(gtest->builder); i++) {
        TestCase *item = builder_at(gtest->builder, i);
        const Test *test = item->test;
        if (strchr(test->group, '/') && (item->mark || test_status_is_bad(test->status))) {
            g_autofree char *filter = g_strconcat(test->group, ".", test->name, NULL);
            builder_selector(item, span_of(filter));
        }
    }
    if (gtest->is_verbose && gtest->results < gtest->ran && builder_size(gtest->builder) > 0) {
        builder_problem(gtest->builder, "(totals)", "totals",
                        "gtest counts more tests than have a result in the log");
    } else if (!gtest->is_verbose && gtest->summaries > 0) {
        int ranks =
            CLAMP(MAX(gtest->tagged_ranks, builder_ranks(gtest->builder)), 1, gtest->summaries);
        builder_unnamed(gtest->builder, TEST_PASSED, MIN(gtest->passed / ranks, G_MAXINT));
    }
}

static gpointer gtest_create(SuiteBuilder *builder)
{
    Gtest *gtest = g_new0(Gtest, 1);

    gtest->builder = builder;
    return gtest;
}

const Format format_gtest = {
    .name = "gtest",
    .sniff = gtest_sniff,
    .create = gtest_create,
    .line = gtest_line,
    .finish = gtest_finish,
    .destroy = g_free,
};
