/* Tallies a suite's tries by test. */
#include "bot/triage/tries.h"

#include <string.h>

#include "bot/triage/signature.h"

TestHistory *test_history_new(void)
{
    TestHistory *history = g_new(TestHistory, 1);

    *history = (TestHistory){g_array_new(FALSE, FALSE, sizeof(PastBuild)), suite_new("unknown")};
    return history;
}

static void record_free(gpointer data)
{
    TestTries *record = data;

    g_free(record->label);
    if (record->signatures)
        g_ptr_array_unref(record->signatures);
    if (record->history) {
        g_array_unref(record->history->builds);
        suite_free(record->history->failures);
    }
    g_free(record->history);
    g_free(record);
}

static SuiteTries *tries_new(const char *suite, int ranks)
{
    SuiteTries *series = g_new0(SuiteTries, 1);

    series->suite = g_strdup(suite);
    series->ranks = ranks;
    series->records = g_ptr_array_new_with_free_func(record_free);
    series->by_label = g_hash_table_new(g_str_hash, g_str_equal);
    series->tries = g_ptr_array_new_with_free_func((GDestroyNotify)suite_free);
    return series;
}

static void tries_free(gpointer data)
{
    SuiteTries *series = data;

    g_hash_table_unref(series->by_label);
    g_ptr_array_unref(series->records);
    g_ptr_array_unref(series->tries);
    g_free(series->suite);
    g_free(series);
}

GPtrArray *tries_array_new(void)
{
    return g_ptr_array_new_with_free_func(tries_free);
}

gboolean tries_have_failure(const SuiteTries *series)
{
    for (guint i = 0; i < series->records->len; i++) {
        if (((const TestTries *)series->records->pdata[i])->failures)
            return TRUE;
    }
    return FALSE;
}

const TestTries *tries_find(const SuiteTries *series, const char *label)
{
    return g_hash_table_lookup(series->by_label, label);
}

const SuiteTries *tries_pick(const GPtrArray *all, const char *suite, int ranks)
{
    for (guint i = 0; i < all->len; i++) {
        const SuiteTries *series = all->pdata[i];
        if (series->ranks == ranks && strcmp(series->suite, suite) == 0)
            return series;
    }
    return NULL;
}

static void count_failure(TestTries *record, const Test *test, gint64 duration_ms)
{
    record->failures++;
    record->violent |= signature_is_violent(test);
    if (signature_is_hang(test))
        record->hang_ms = MAX(MAX(record->hang_ms, 1),
                              test->seconds > 0 ? (gint64)(test->seconds * 1000) : duration_ms);
}

/* Whatever else a rerun command printed is not a result of the suite. */
static void add_alone(SuiteTries *series, gint64 duration_ms, const Suite *tests, GHashTable *heard)
{
    for (guint i = 0; i < tests->tests->len; i++) {
        const Test *test = tests->tests->pdata[i];
        g_autofree char *label = test_id(test->group, test->name);
        TestTries *record = g_hash_table_lookup(series->by_label, label);

        if (!record || !record->failures || test_is_synthetic(test))
            continue;
        if (test_status_is_bad(test->status)) {
            count_failure(record, test, duration_ms);
            record->failures_alone++;
        } else if (test->status == TEST_PASSED) {
            record->passes_alone++;
        } else {
            continue;
        }
        g_hash_table_add(heard, record);
    }
    for (guint i = 0; i < series->records->len; i++) {
        TestTries *record = series->records->pdata[i];
        record->lost_alone |= record->failures && !g_hash_table_contains(heard, record);
    }
}

static TestTries *record_for(SuiteTries *series, const Test *test, gint64 suite_run_id)
{
    g_autofree char *label = test_id(test->group, test->name);
    TestTries *record = g_hash_table_lookup(series->by_label, label);

    if (record)
        return record;
    record = g_new(TestTries, 1);
    *record =
        (TestTries){.label = g_steal_pointer(&label), .test = test, .suite_run_id = suite_run_id};
    g_ptr_array_add(series->records, record);
    g_hash_table_insert(series->by_label, record->label, record);
    return record;
}

/* After a failure, a pass in another tree may be that failure's own doing. */
static void count_pass(TestTries *record, const Suite *tests)
{
    if (record->failures && tests->altered) {
        record->altered = tests->altered;
        record->absences++;
    } else {
        record->passes++;
    }
}

static void add_in_suite(SuiteTries *series, gint64 suite_run_id, gint64 duration_ms,
                         const Suite *tests, GHashTable *heard)
{
    for (guint i = 0; i < tests->tests->len; i++) {
        const Test *test = tests->tests->pdata[i];
        TestTries *record = record_for(series, test, suite_run_id);

        if (test_status_is_bad(test->status)) {
            if (!record->failures) {
                record->test = test;
                record->suite_run_id = suite_run_id;
                record->signatures = g_ptr_array_new_with_free_func(g_free);
                /* A fault of the whole suite has no result where it did not happen. */
                record->passes += test_is_synthetic(test) && series->ok;
            }
            count_failure(record, test, duration_ms);
            g_ptr_array_add(record->signatures, signature_of(test, NULL));
        } else if (test->status == TEST_PASSED) {
            count_pass(record, tests);
        } else {
            record->absences += record->failures > 0;
        }
        if (record->failures)
            g_hash_table_add(heard, record);
    }
}

/* Some harnesses name only their failures. There, a test has passed when the suite ran to its end,
 * as many tests as ever and no more skipped, without naming it. */
static void account_for_silence(SuiteTries *series, const Suite *tests, guint size,
                                GHashTable *heard)
{
    gboolean ok = suite_ok(tests);
    guint skips = tests->unnamed[TEST_SKIPPED] + tests->unnamed[TEST_XFAIL];

    if (!series->finished)
        series->unnamed_skips = skips;
    gboolean counted = tests->finished && tests->unnamed[TEST_PASSED] && size >= series->size &&
                       skips <= series->unnamed_skips && !tests->unnamed[TEST_FAILED] &&
                       !tests->unnamed[TEST_ERROR];

    for (guint i = 0; i < series->records->len; i++) {
        TestTries *record = series->records->pdata[i];
        if (!record->failures || g_hash_table_contains(heard, record))
            continue;
        if (test_is_synthetic(record->test) ? ok : counted)
            count_pass(record, tests);
        else
            record->absences++;
    }
    series->ok |= ok;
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

void tries_add(GPtrArray *all, const SuiteRun *suite_run, Suite *tests)
{
    SuiteTries *series = (SuiteTries *)tries_pick(all, suite_run->suite, suite_run->ranks);
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);
    gint64 duration_ms = suite_run->duration_ms;

    if (!series) {
        series = tries_new(suite_run->suite, suite_run->ranks);
        series->format = tests->format;
        g_ptr_array_add(all, series);
    }
    g_ptr_array_add(series->tries, tests);
    if (suite_run->alone) {
        series->alone_tries++;
        add_alone(series, duration_ms, tests, heard);
        return;
    }
    guint size = size_of(tests);
    add_in_suite(series, suite_run->id, duration_ms, tests, heard);
    account_for_silence(series, tests, size, heard);
    series->suite_tries++;
    series->finished |= tests->finished;
    series->host_fault |= tests->host_fault != NULL;
    series->size = MAX(series->size, size);
    series->unnamed_passes = MAX(series->unnamed_passes, tests->unnamed[TEST_PASSED]);
    series->unnamed_failures =
        MAX(series->unnamed_failures, tests->unnamed[TEST_FAILED] + tests->unnamed[TEST_ERROR]);
}

int record_tries(const TestTries *record)
{
    return record->failures + record->passes + record->passes_alone;
}

char *record_selector(const TestTries *record)
{
    const Evidence *evidence = record->test->evidence;
    return evidence && evidence->selector ? evidence->selector : record->label;
}

gboolean record_fails_like(const TestTries *a, const TestTries *b)
{
    if (!a->signatures || !b->signatures)
        return FALSE;
    for (guint i = 0; i < a->signatures->len; i++) {
        if (!g_ptr_array_find_with_equal_func(b->signatures, a->signatures->pdata[i], g_str_equal,
                                              NULL))
            return FALSE;
    }
    return TRUE;
}
