/* Counts a suite's tries by test. */
#include "bot/triage/tries.h"

#include <string.h>

#include "bot/triage/same_way.h"
#include "bot/triage/signature.h"

static void past_build_clear(gpointer build)
{
    g_ptr_array_unref(((PastBuild *)build)->failing);
}

TestHistory *test_history_new(void)
{
    TestHistory *history = g_new(TestHistory, 1);

    *history =
        (TestHistory){g_array_new(FALSE, FALSE, sizeof(PastBuild)), suite_new("unknown"), NULL};
    g_array_set_clear_func(history->builds, past_build_clear);
    return history;
}

static void record_free(gpointer data)
{
    TestTries *record = data;

    if (record->history) {
        g_array_unref(record->history->builds);
        suite_free(record->history->failures);
        g_free(record->history->broken_since);
    }
    g_clear_pointer(&record->failing, g_ptr_array_unref);
    g_clear_pointer(&record->failing_alone, g_ptr_array_unref);
    g_free(record->history);
    g_free(record->label);
    g_free(record);
}

static SuiteTries *tries_new(gint64 build_id, const SuiteRun *suite_run, const char *format)
{
    SuiteTries *tries = g_new(SuiteTries, 1);

    *tries =
        (SuiteTries){.build_id = build_id,
                     .suite = g_strdup(suite_run->suite),
                     .ranks = suite_run->ranks,
                     .format = format,
                     .records = g_ptr_array_new_with_free_func(record_free),
                     .by_label = g_hash_table_new(g_str_hash, g_str_equal),
                     .absent_alone = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .suites = g_ptr_array_new_with_free_func((GDestroyNotify)suite_free)};
    return tries;
}

static void tries_free(gpointer data)
{
    SuiteTries *tries = data;

    g_hash_table_unref(tries->by_label);
    g_hash_table_unref(tries->absent_alone);
    g_ptr_array_unref(tries->records);
    g_ptr_array_unref(tries->suites);
    g_free(tries->suite);
    g_free(tries);
}

GPtrArray *tries_array_new(void)
{
    return g_ptr_array_new_with_free_func(tries_free);
}

static TestTries *record_for(SuiteTries *tries, const Test *test, gint64 suite_run_id)
{
    g_autofree char *label = test_id(test->group, test->name);
    TestTries *record = g_hash_table_lookup(tries->by_label, label);

    if (record)
        return record;
    record = g_new(TestTries, 1);
    *record =
        (TestTries){.label = g_steal_pointer(&label), .test = test, .suite_run_id = suite_run_id};
    /* A fault of the whole suite has no result where it did not happen, and nor has a pass in a log
     * that names only failures. */
    if (test_status_is_bad(test->status))
        record->passes = test_is_synthetic(test) ? tries->ok_tries : tries->silent_tries;
    g_ptr_array_add(tries->records, record);
    g_hash_table_insert(tries->by_label, record->label, record);
    return record;
}

/* A test that needs what an earlier one leaves always fails alone, which says nothing of its
 * failure in the suite. Two tries alone show which of its words are random. */
static void compare_with_alone(const SuiteTries *tries, TestTries *record)
{
    g_autoptr(GPtrArray) in_suite = g_ptr_array_new();

    for (guint i = 0; i < record->failing->len; i++) {
        if (!g_ptr_array_find(record->failing_alone, record->failing->pdata[i], NULL))
            g_ptr_array_add(in_suite, record->failing->pdata[i]);
    }
    if (!in_suite->len || record->passes || record->passes_alone)
        return;
    g_auto(WayComparison) way =
        same_way_compare(in_suite, record->failing_alone, &(WayContext){.format = tries->format});
    record->differs_alone = way.way == WAY_DIFFERENT;
    if (!record->differs_alone || record->failures_alone < 2)
        return;
    record->needs_suite = TRUE;
    record->failures = (int)in_suite->len;
    record->failures_alone = 0;
    g_ptr_array_set_size(record->failing_alone, 0);
    g_ptr_array_unref(record->failing);
    record->failing = g_steal_pointer(&in_suite);
    record->test = record->failing->pdata[0];
    record->suite_run_id = record->first_in_suite_id;
}

static void count_failure(const SuiteTries *tries, TestTries *record, const Test *test,
                          const SuiteRun *suite_run)
{
    if (record->needs_suite && suite_run->alone)
        return;
    if (!record->first_in_suite_id && !suite_run->alone)
        record->first_in_suite_id = suite_run->id;
    if (record->failures++ == 0) {
        record->test = test;
        record->suite_run_id = suite_run->id;
        record->failing = g_ptr_array_new();
        record->failing_alone = g_ptr_array_new();
    }
    if (suite_run->alone)
        g_ptr_array_add(record->failing_alone, (gpointer)test);
    g_ptr_array_add(record->failing, (gpointer)test);
    record->failures_alone += suite_run->alone;
    record->failed_last = TRUE;
    record->crashed_or_hung |= signature_is_violent(test);
    if (signature_is_hang(test))
        record->hang_ms =
            MAX(MAX(record->hang_ms, 1),
                test->seconds > 0 ? (gint64)(test->seconds * 1000) : suite_run->duration_ms);
    if (record->failures_alone && record->failures_alone <= 2 &&
        (suite_run->alone || suite_run->id == record->first_in_suite_id))
        compare_with_alone(tries, record);
}

/* After a failure, a pass in another tree may be that failure's own doing. */
static void count_pass(TestTries *record, const Suite *tests)
{
    if (record->failures && tests->altered) {
        record->altered = tests->altered;
        record->absences++;
    } else {
        record->passes++;
        record->failed_last = FALSE;
    }
}

/* State of schema 1 does not say which tests were asked for: they were those that had failed. */
static gboolean was_asked_for(const SuiteRun *suite_run, const TestTries *record, const Test *test,
                              const char *label)
{
    if (!suite_run->selection)
        return record && record->failures;
    const char *const *asked = (const char *const *)suite_run->selection->tests;
    const char *own = test->evidence ? test->evidence->selector : NULL;

    return g_strv_contains(asked, label) || (own && g_strv_contains(asked, own)) ||
           (record && g_strv_contains(asked, test_tries_selector(record)));
}

static gboolean has_suite_fault(const Suite *tests)
{
    for (guint i = 0; i < tests->tests->len; i++) {
        if (test_is_synthetic(tests->tests->pdata[i]))
            return TRUE;
    }
    return !tests->finished;
}

/* Whatever else a rerun command printed is not a result of the suite. */
static void add_alone(SuiteTries *tries, const SuiteRun *suite_run, const Suite *tests)
{
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);
    gboolean sound = !has_suite_fault(tests);

    for (GStrv asked = suite_run->selection ? suite_run->selection->tests : NULL;
         sound && asked && *asked; asked++)
        g_hash_table_add(tries->absent_alone, g_strdup(*asked));
    for (guint i = 0; i < tests->tests->len; i++) {
        const Test *test = tests->tests->pdata[i];
        g_autofree char *label = test_id(test->group, test->name);
        if (test_is_synthetic(test) ||
            !was_asked_for(suite_run, tries_find(tries, label), test, label))
            continue;
        TestTries *record = record_for(tries, test, suite_run->id);
        if (test_status_is_bad(test->status)) {
            count_failure(tries, record, test, suite_run);
        } else if (test->status == TEST_PASSED && sound) {
            record->passes_alone++;
            record->failed_last = FALSE;
        } else {
            continue;
        }
        g_hash_table_add(heard, record);
    }
    for (guint i = 0; i < tries->records->len; i++) {
        TestTries *record = tries->records->pdata[i];
        record->lost_alone |= !g_hash_table_contains(heard, record) &&
                              was_asked_for(suite_run, record, record->test, record->label);
    }
    tries->alone_tries += suite_run->purpose != PURPOSE_RECENT;
}

static guint size_of(const Suite *tests)
{
    guint size = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        size += tests->unnamed[status];
    for (guint i = 0; i < tests->tests->len; i++)
        size += !test_is_synthetic(tests->tests->pdata[i]);
    return size;
}

/* Some harnesses name only their failures. There, a test has passed when the suite ran to its end,
 * as many tests as ever and no more skipped, without naming it. */
static void account_for_silence(SuiteTries *tries, const Suite *tests, GHashTable *heard)
{
    gboolean ok = suite_ok(tests);
    guint skips = tests->unnamed[TEST_SKIPPED] + tests->unnamed[TEST_XFAIL];

    if (!tries->finished)
        tries->unnamed_skips = skips;
    gboolean counted = tests->finished && tests->unnamed[TEST_PASSED] &&
                       size_of(tests) >= tries->size && skips <= tries->unnamed_skips &&
                       !tests->unnamed[TEST_FAILED] && !tests->unnamed[TEST_ERROR] &&
                       !tests->cut_short;

    for (guint i = 0; i < tries->records->len; i++) {
        TestTries *record = tries->records->pdata[i];
        if (!record->failures || g_hash_table_contains(heard, record))
            continue;
        if (test_is_synthetic(record->test) ? ok : counted)
            count_pass(record, tests);
        else
            record->absences++;
    }
    tries->ok_tries += ok;
    tries->silent_tries += counted;
}

static void add_in_suite(SuiteTries *tries, const SuiteRun *suite_run, const Suite *tests)
{
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);
    guint size = size_of(tests);

    for (guint i = 0; i < tests->tests->len; i++) {
        const Test *test = tests->tests->pdata[i];
        TestTries *record = record_for(tries, test, suite_run->id);

        if (test_status_is_bad(test->status))
            count_failure(tries, record, test, suite_run);
        else if (test->status == TEST_PASSED)
            count_pass(record, tests);
        else
            record->absences += record->failures > 0;
        if (record->failures)
            g_hash_table_add(heard, record);
    }
    account_for_silence(tries, tests, heard);
    tries->suite_tries++;
    tries->suite_ms = MAX(tries->suite_ms, suite_run->duration_ms);
    tries->ok = tries->ok_tries > 0;
    tries->finished |= tests->finished;
    tries->complete |= tests->finished && !tests->cut_short;
    tries->cut_short = tries->cut_short ? tries->cut_short : tests->cut_short;
    tries->exited_well |= tests->exit_code == 0;
    tries->host_fault |= tests->host_fault != NULL;
    tries->size = MAX(tries->size, size);
    tries->unnamed_passes = MAX(tries->unnamed_passes, tests->unnamed[TEST_PASSED]);
    tries->unnamed_failures =
        MAX(tries->unnamed_failures, tests->unnamed[TEST_FAILED] + tests->unnamed[TEST_ERROR]);
}

void tries_add(GPtrArray *all, gint64 build_id, const SuiteRun *suite_run, Suite *tests)
{
    SuiteTries *tries = (SuiteTries *)tries_pick(all, suite_run->suite, suite_run->ranks);

    if (!tries) {
        tries = tries_new(build_id, suite_run, tests->format);
        g_ptr_array_add(all, tries);
    }
    g_ptr_array_add(tries->suites, tests);
    /* By itself, a shard vouches for no more than its own tests. */
    tests->finished &= suite_run->purpose != PURPOSE_SHARD;
    if (suite_run->alone)
        add_alone(tries, suite_run, tests);
    else
        add_in_suite(tries, suite_run, tests);
}

const SuiteTries *tries_pick(const GPtrArray *all, const char *suite, int ranks)
{
    for (guint i = 0; i < all->len; i++) {
        const SuiteTries *tries = all->pdata[i];
        if (tries->ranks == ranks && strcmp(tries->suite, suite) == 0)
            return tries;
    }
    return NULL;
}

const TestTries *tries_find(const SuiteTries *tries, const char *label)
{
    return tries ? g_hash_table_lookup(tries->by_label, label) : NULL;
}

int tries_count_of(const SuiteTries *tries, const TestTries *other)
{
    const TestTries *record = tries_find(tries, other->label);

    if (record || !tries)
        return record ? test_tries_count(record) : 0;
    return test_is_synthetic(other->test) ? tries->ok_tries : tries->silent_tries;
}

gboolean tries_lacked_alone(const SuiteTries *tries, const TestTries *other)
{
    return tries && !tries_find(tries, other->label) &&
           g_hash_table_contains(tries->absent_alone, test_tries_selector(other));
}

gboolean tries_have_failure(const SuiteTries *tries)
{
    for (guint i = 0; i < tries->records->len; i++) {
        if (((const TestTries *)tries->records->pdata[i])->failures)
            return TRUE;
    }
    return FALSE;
}

gboolean tries_fail_only_where(const SuiteTries *here, const SuiteTries *there)
{
    for (guint i = 0; i < here->records->len; i++) {
        const TestTries *record = here->records->pdata[i],
                        *other = tries_find(there, record->label);
        if (record->failures && !record->passes && !(other && other->failures))
            return FALSE;
    }
    return TRUE;
}

guint tries_passing(const SuiteTries *tries)
{
    guint count = tries->unnamed_passes;

    for (guint i = 0; i < tries->records->len; i++) {
        const TestTries *record = tries->records->pdata[i];
        count += (record->passes || record->test->status == TEST_XPASS) &&
                 !test_is_synthetic(record->test);
    }
    return count;
}

gboolean tries_all_skipped(const SuiteTries *tries)
{
    for (guint i = 0; i < tries->suites->len; i++) {
        guint counts[TEST_STATUS_COUNT] = {0};
        suite_count(tries->suites->pdata[i], counts);
        if (counts[TEST_PASSED] || counts[TEST_FAILED] || counts[TEST_ERROR] || counts[TEST_XPASS])
            return FALSE;
        /* One that is expected to fail does so whatever made the others skip. */
        if (counts[TEST_XFAIL] && !counts[TEST_SKIPPED])
            return FALSE;
    }
    return tries->size > 0;
}

int test_tries_count(const TestTries *record)
{
    return record->failures + record->passes + record->passes_alone;
}

char *test_tries_selector(const TestTries *record)
{
    const Evidence *evidence = record->test->evidence;
    return evidence && evidence->selector ? evidence->selector : record->label;
}

gboolean test_tries_can_be_alone(const TestTries *record)
{
    return !record->lost_alone && !record->needs_suite && !test_is_synthetic(record->test);
}

gboolean test_tries_fail_only_alone(const TestTries *record)
{
    return record && record->passes && !record->passes_alone && record->failures_alone &&
           record->failures == record->failures_alone;
}
