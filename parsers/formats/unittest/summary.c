/* unittest's conclusions. The blocks of its report and its totals can be trusted; an outcome beside
 * a name may be another rank's, or a word that the test printed. */
#include "parsers/formats/unittest/unittest.h"

typedef struct {
    Unittest *reader;
    UnittestRank *jumbled; /* or NULL */
    gboolean cut_short;    /* some run has no report */
    gboolean said_failed;
    gboolean blocks_missing;
    gboolean failures_unnamed; /* by a block or an outcome, where no other rank garbles those */
    guint64 unannounced;       /* the most on any rank, as in a log of dots */
    guint64 unnamed[TEST_STATUS_COUNT];
} UnittestSummary;

static guint64 excess(guint64 more, guint64 less)
{
    return more > less ? more - less : 0;
}

static gboolean is_cut_short(const UnittestRank *run)
{
    guint64 tests = run->starts - run->repeats;

    /* Python 3.12.1 leaves skipped tests out of "Ran N". */
    return run->awaited > 0 || (run->summaries == 0 && run->blocks > 0) ||
           (run->starts > run->ran &&
            (run->open->len > 0 ||
             (tests > run->ran && tests != run->ran + run->totals[TEST_SKIPPED])));
}

/* How many ranks wrote the summaries of a log without tags. */
static guint count_writers(const UnittestSummary *summary, const UnittestRank *run)
{
    guint ranks = builder_ranks(summary->reader->builder);

    if (run != summary->jumbled || run->summaries == 0)
        return 1;
    if (ranks > 0 && run->summaries % ranks == 0)
        return ranks;
    return run->rans_differ ? 1 : run->summaries;
}

static guint count_announced(const Unittest *reader)
{
    guint count = 0;

    for (guint i = 0; i < reader->notes->len; i++) {
        const UnittestNote *note = &g_array_index(reader->notes, UnittestNote, i);
        count += note->starts > 0 && !note->is_fixture;
    }
    return count;
}

static void check_rank(gpointer data, int rank, gpointer rank_state)
{
    UnittestSummary *summary = data;
    UnittestRank *run = rank_state;
    SuiteBuilder *builder = summary->reader->builder;

    if (rank == PARSER_MIXED)
        summary->jumbled = run;
    if (is_cut_short(run)) {
        summary->cut_short = TRUE;
        builder_keep_open(builder, rank);
    }
    if (run->summaries > 0 || run->ran > 0)
        builder_ran(builder, rank, run->ran + run->totals[TEST_SKIPPED] + run->blocks > 0);
    summary->said_failed |= run->said_failed;
    summary->blocks_missing |= run->totals[TEST_FAILED] + run->totals[TEST_ERROR] > run->blocks;

    guint writers = count_writers(summary, run);
    summary->failures_unnamed |=
        writers == 1 &&
        run->totals[TEST_FAILED] + run->totals[TEST_ERROR] >
            MAX(run->blocks, run->outcomes[TEST_FAILED] + run->outcomes[TEST_ERROR]);
    /* Ranks without tags garble some announcements, but hardly every rank's of one test. */
    guint64 announced = writers > 1 ? count_announced(summary->reader) : run->starts;
    summary->unannounced = MAX(summary->unannounced, excess(run->ran / writers, announced));
    for (int status = TEST_SKIPPED; status < TEST_STATUS_COUNT; status++)
        summary->unnamed[status] = MAX(
            summary->unnamed[status], excess(run->totals[status], run->outcomes[status]) / writers);
}

/* The commonest outcome, since a rank whose outcome was lost is one test behind for a while. */
static TestStatus decide_by_place(const UnittestSummary *summary, const UnittestNote *note)
{
    const guint *placed = note->placed;
    TestStatus best = TEST_PASSED;

    if ((summary->cut_short || summary->blocks_missing) && placed[TEST_ERROR] + placed[TEST_FAILED])
        return placed[TEST_ERROR] ? TEST_ERROR : TEST_FAILED;
    for (TestStatus status = TEST_SKIPPED; status < TEST_STATUS_COUNT; status++) {
        if (placed[status] > placed[best] ||
            (placed[status] == placed[best] && note->votes[status] > note->votes[best]))
            best = status;
    }
    return best;
}

static TestStatus decide(const UnittestSummary *summary, const UnittestNote *note)
{
    const guint *votes = note->votes;
    guint placed = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        placed += note->placed[status];

    for (TestStatus status = TEST_ERROR; status >= TEST_FAILED; status--) {
        if (note->reported & (1U << status))
            return status;
    }
    if (note->reported)
        return TEST_XPASS;
    if (placed > 0)
        return decide_by_place(summary, note);
    if ((summary->cut_short || summary->blocks_missing) && votes[TEST_ERROR] + votes[TEST_FAILED])
        return votes[TEST_ERROR] ? TEST_ERROR : TEST_FAILED;
    if (votes[TEST_XFAIL] > 0 && 2 * votes[TEST_XFAIL] >= note->jumbled_starts)
        return TEST_XFAIL;
    if (votes[TEST_XPASS] > 0 && 2 * votes[TEST_XPASS] >= note->jumbled_starts)
        return TEST_XPASS;
    if (votes[TEST_SKIPPED] > 0 && (votes[TEST_SKIPPED] >= note->starts || !votes[TEST_PASSED]))
        return TEST_SKIPPED;
    return TEST_PASSED;
}

/* All ranks run the same tests in the same order. So, whatever the outcomes seem to say, a rank
 * stopped in each test that was announced more often than the next. Returns those tests. */
static GHashTable *find_stops(const UnittestSummary *summary)
{
    const UnittestRank *run = summary->jumbled;
    GArray *notes = summary->reader->notes;
    GHashTable *stops = g_hash_table_new(NULL, NULL);

    if (!run || !is_cut_short(run))
        return stops;

    guint64 wanted = run->open->len;
    guint64 passed_on = run->summaries + run->awaited;
    for (guint i = notes->len; i > 0 && wanted > 0; i--) {
        const UnittestNote *note = &g_array_index(notes, UnittestNote, i - 1);
        if (note->jumbled_starts <= passed_on)
            continue;
        g_hash_table_add(stops, note->item);
        wanted = excess(wanted, note->jumbled_starts - passed_on);
        passed_on = note->jumbled_starts;
    }
    /* That fails where one run died and another followed it. */
    for (guint i = g_hash_table_size(stops) > 0 ? run->open->len : 0; i < run->open->len; i++) {
        if (!unittest_note(summary->reader, run->open->pdata[i])->reported)
            g_hash_table_add(stops, run->open->pdata[i]);
    }
    return stops;
}

/* `python -m unittest NAME` takes the id of an ordinary test, but not of these. */
static void set_selector(const UnittestNote *note)
{
    const Test *test = note->item->test;

    if (note->is_fixture)
        builder_selector(note->item, span_of(test->group));
    else if (g_str_has_prefix(test->group, "unittest.loader."))
        builder_selector(note->item, span_of(test->name));
}

static void settle_test(const UnittestSummary *summary, const UnittestNote *note, gboolean stopped)
{
    SuiteBuilder *builder = summary->reader->builder;
    TestCase *item = note->item;
    TestStatus status = decide(summary, note);

    if (stopped) {
        builder_keep_output(builder, PARSER_MIXED, item);
        builder_start(builder, PARSER_MIXED, item);
    } else if (note->jumbled_starts > 0 || item->open == 0) {
        if (status == TEST_PASSED && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        builder_overrule(builder, item, status);
        builder_cause(item, status == TEST_ERROR ? "exception" : NULL);
        if (test_status_is_bad(status) && !note->reported)
            builder_message(item, span_of("the run ended before unittest printed the traceback"));
    }
    set_selector(note);
}

/* A log of dots names only the tests that have a block. */
static void count_unnamed(UnittestSummary *summary)
{
    GArray *notes = summary->reader->notes;
    guint64 passed = summary->unannounced;

    for (guint i = 0; i < notes->len; i++) {
        const UnittestNote *note = &g_array_index(notes, UnittestNote, i);
        if (note->starts > 0 || note->is_fixture)
            continue;
        passed = excess(passed, 1);
        if (note->item->test->status == TEST_XPASS)
            summary->unnamed[TEST_XPASS] = excess(summary->unnamed[TEST_XPASS], 1);
    }
    for (int status = TEST_SKIPPED; status < TEST_STATUS_COUNT; status++)
        passed = excess(passed, summary->unnamed[status]);
    summary->unnamed[TEST_PASSED] = passed;
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        builder_unnamed(summary->reader->builder, status, MIN(summary->unnamed[status], G_MAXINT));
}

static void check_totals(const UnittestSummary *summary)
{
    SuiteBuilder *builder = summary->reader->builder;
    guint counts[TEST_STATUS_COUNT];

    builder_count(builder, counts);
    if (summary->failures_unnamed || (summary->blocks_missing && !builder_any_bad(builder)))
        builder_problem(builder, "(totals)", "totals",
                        "unittest counts more failures than the log names");
    else if (summary->said_failed && counts[TEST_XPASS] > 0)
        builder_problem(builder, "(unexpected passes)", "xpass",
                        "unittest says FAILED, since a test passed that is expected to fail");
    else if (summary->cut_short && counts[TEST_XPASS] > 0)
        builder_problem(builder, "(unexpected passes)", "xpass",
                        "a test passed that is expected to fail, which unittest does not allow");
    else if (summary->said_failed && !builder_any_bad(builder))
        builder_problem(builder, "(totals)", "totals",
                        "unittest says FAILED, but names no failure");
}

void unittest_settle(Unittest *reader)
{
    UnittestSummary summary = {.reader = reader};
    SuiteBuilder *builder = reader->builder;

    builder_each_rank(builder, check_rank, &summary);

    g_autoptr(GHashTable) stops = find_stops(&summary);
    for (guint i = reader->notes->len; i > 0; i--) {
        const UnittestNote *note = &g_array_index(reader->notes, UnittestNote, i - 1);
        settle_test(&summary, note, g_hash_table_contains(stops, note->item));
    }
    count_unnamed(&summary);
    check_totals(&summary);
}
