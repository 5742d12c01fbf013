/* unittest's conclusions. The blocks of its report and its totals can be trusted; a verdict beside
 * a name may be another rank's, or a word that the test printed. */
#include "parsers/formats/unittest/unittest.h"

typedef struct {
    Unittest *reader;
    UnittestRank *jumbled; /* or NULL */
    gboolean cut_short;    /* some run has no report */
    gboolean said_failed;
    gboolean blocks_missing;
    gboolean failures_unnamed; /* by a block or a verdict, where no other rank garbles those */
    guint64 unannounced;       /* the most on any rank, as in a log of dots */
    guint64 unnamed[TEST_STATUS_COUNT];
} Verdict;

static guint64 excess(guint64 more, guint64 less)
{
    return more > less ? more - less : 0;
}

static gboolean is_cut_short(const UnittestRank *run)
{
    /* Python 3.12.1 leaves skipped tests out of "Ran N". */
    return run->awaited > 0 || (run->summaries == 0 && run->blocks > 0) ||
           (run->starts > run->ran &&
            (run->open->len > 0 || run->starts != run->ran + run->totals[TEST_SKIPPED]));
}

/* How many ranks wrote the summaries of a log without tags. */
static guint count_writers(const Verdict *verdict, const UnittestRank *run)
{
    guint ranks = tally_ranks(verdict->reader->tally);

    if (run != verdict->jumbled || run->summaries == 0)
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

static void weigh_rank(gpointer data, int rank, gpointer rank_state)
{
    Verdict *verdict = data;
    UnittestRank *run = rank_state;
    Tally *tally = verdict->reader->tally;

    if (rank == PARSER_MIXED)
        verdict->jumbled = run;
    if (is_cut_short(run)) {
        verdict->cut_short = TRUE;
        tally_keep_open(tally, rank);
    }
    if (run->summaries > 0 || run->ran > 0)
        tally_ran(tally, rank, run->ran + run->totals[TEST_SKIPPED] + run->blocks > 0);
    verdict->said_failed |= run->said_failed;
    verdict->blocks_missing |= run->totals[TEST_FAILED] + run->totals[TEST_ERROR] > run->blocks;

    guint writers = count_writers(verdict, run);
    verdict->failures_unnamed |=
        writers == 1 &&
        run->totals[TEST_FAILED] + run->totals[TEST_ERROR] >
            MAX(run->blocks, run->verdicts[TEST_FAILED] + run->verdicts[TEST_ERROR]);
    /* Ranks without tags garble some announcements, but hardly every rank's of one test. */
    guint64 announced = writers > 1 ? count_announced(verdict->reader) : run->starts;
    verdict->unannounced = MAX(verdict->unannounced, excess(run->ran / writers, announced));
    for (int status = TEST_SKIPPED; status < TEST_STATUS_COUNT; status++)
        verdict->unnamed[status] = MAX(
            verdict->unnamed[status], excess(run->totals[status], run->verdicts[status]) / writers);
}

static TestStatus decide(const Verdict *verdict, const UnittestNote *note)
{
    const guint *votes = note->votes;

    for (TestStatus status = TEST_ERROR; status >= TEST_FAILED; status--) {
        if (note->reported & (1U << status))
            return status;
    }
    if (note->reported)
        return TEST_XPASS;
    if ((verdict->cut_short || verdict->blocks_missing) && votes[TEST_ERROR] + votes[TEST_FAILED])
        return votes[TEST_ERROR] ? TEST_ERROR : TEST_FAILED;
    if (votes[TEST_XFAIL] > 0 && 2 * votes[TEST_XFAIL] >= note->jumbled_starts)
        return TEST_XFAIL;
    if (votes[TEST_XPASS] > 0 && 2 * votes[TEST_XPASS] >= note->jumbled_starts)
        return TEST_XPASS;
    if (votes[TEST_SKIPPED] > 0 && (votes[TEST_SKIPPED] >= note->starts || !votes[TEST_PASSED]))
        return TEST_SKIPPED;
    return TEST_PASSED;
}

/* All ranks run the same tests in the same order. So, whatever the verdicts seem to say, a rank
 * stopped in each test that was announced more often than the next. Returns those tests. */
static GHashTable *find_stops(const Verdict *verdict)
{
    const UnittestRank *run = verdict->jumbled;
    GArray *notes = verdict->reader->notes;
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
        if (!unittest_note(verdict->reader, run->open->pdata[i])->reported)
            g_hash_table_add(stops, run->open->pdata[i]);
    }
    return stops;
}

/* `python -m unittest NAME` takes the id of an ordinary test, but not of these. */
static void set_selector(const UnittestNote *note)
{
    const Test *test = note->item->test;

    if (note->is_fixture)
        tally_selector(note->item, span_of(test->group));
    else if (g_str_has_prefix(test->group, "unittest.loader."))
        tally_selector(note->item, span_of(test->name));
}

static void settle_test(const Verdict *verdict, const UnittestNote *note, gboolean stopped)
{
    Tally *tally = verdict->reader->tally;
    Case *item = note->item;
    TestStatus status = decide(verdict, note);

    if (stopped) {
        tally_keep_output(tally, PARSER_MIXED, item);
        tally_start(tally, PARSER_MIXED, item);
    } else if (note->jumbled_starts > 0 || item->open == 0) {
        if (status == TEST_PASSED && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        tally_overrule(tally, item, status);
        tally_cause(item, status == TEST_ERROR ? "exception" : NULL);
        if (test_status_is_bad(status) && !note->reported)
            tally_message(item, span_of("the run ended before unittest printed the traceback"));
    }
    set_selector(note);
}

/* A log of dots names only the tests that have a block. */
static void count_unnamed(Verdict *verdict)
{
    GArray *notes = verdict->reader->notes;
    guint64 passed = verdict->unannounced;

    for (guint i = 0; i < notes->len; i++) {
        const UnittestNote *note = &g_array_index(notes, UnittestNote, i);
        if (note->starts > 0 || note->is_fixture)
            continue;
        passed = excess(passed, 1);
        if (note->item->test->status == TEST_XPASS)
            verdict->unnamed[TEST_XPASS] = excess(verdict->unnamed[TEST_XPASS], 1);
    }
    for (int status = TEST_SKIPPED; status < TEST_STATUS_COUNT; status++)
        passed = excess(passed, verdict->unnamed[status]);
    verdict->unnamed[TEST_PASSED] = passed;
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        tally_unnamed(verdict->reader->tally, status, MIN(verdict->unnamed[status], G_MAXINT));
}

static void check_totals(const Verdict *verdict)
{
    Tally *tally = verdict->reader->tally;
    guint counts[TEST_STATUS_COUNT];

    tally_count(tally, counts);
    if (verdict->failures_unnamed || (verdict->blocks_missing && !tally_any_bad(tally)))
        tally_problem(tally, "(totals)", "totals",
                      "unittest counts more failures than the log names");
    else if (verdict->said_failed && counts[TEST_XPASS] > 0)
        tally_problem(tally, "(unexpected passes)", "xpass",
                      "unittest says FAILED, since a test passed that is expected to fail");
    else if (verdict->said_failed && !tally_any_bad(tally))
        tally_problem(tally, "(totals)", "totals", "unittest says FAILED, but names no failure");
}

void unittest_settle(Unittest *reader)
{
    Verdict verdict = {.reader = reader};
    Tally *tally = reader->tally;

    tally_each_rank(tally, weigh_rank, &verdict);

    g_autoptr(GHashTable) stops = find_stops(&verdict);
    for (guint i = reader->notes->len; i > 0; i--) {
        const UnittestNote *note = &g_array_index(reader->notes, UnittestNote, i - 1);
        settle_test(&verdict, note, g_hash_table_contains(stops, note->item));
    }
    count_unnamed(&verdict);
    check_totals(&verdict);
}
