/* Tallies a suite's tries by test. */
#include "bot/triage/tries.h"

#include <string.h>

#include "bot/triage/signature.h"

static void record_free(gpointer data)
{
    TestTries *record = data;

    g_free(record->label);
    if (record->signatures)
        g_ptr_array_unref(record->signatures);
    g_free(record);
}

SuiteTries *tries_new(const char *suite, int ranks)
{
    SuiteTries *series = g_new0(SuiteTries, 1);

    series->suite = g_strdup(suite);
    series->ranks = ranks;
    series->records = g_ptr_array_new_with_free_func(record_free);
    series->by_label = g_hash_table_new(g_str_hash, g_str_equal);
    series->tries = g_ptr_array_new_with_free_func((GDestroyNotify)suite_free);
    return series;
}

void tries_free(SuiteTries *series)
{
    if (!series)
        return;
    g_hash_table_unref(series->by_label);
    g_ptr_array_unref(series->records);
    g_ptr_array_unref(series->tries);
    g_free(series->suite);
    g_free(series);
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

static TestTries *record_for(SuiteTries *series, const Test *test, gint64 try_id)
{
    g_autofree char *label = test_id(test->group, test->name);
    TestTries *record = g_hash_table_lookup(series->by_label, label);

    if (record)
        return record;
    record = g_new(TestTries, 1);
    *record = (TestTries){.label = g_steal_pointer(&label), .test = test, .try_id = try_id};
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

static void add_in_suite(SuiteTries *series, gint64 try_id, gint64 duration_ms, const Suite *tests,
                         GHashTable *heard)
{
    for (guint i = 0; i < tests->tests->len; i++) {
        const Test *test = tests->tests->pdata[i];
        TestTries *record = record_for(series, test, try_id);

        if (test_status_is_bad(test->status)) {
            if (!record->failures) {
                record->test = test;
                record->try_id = try_id;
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

void tries_add(SuiteTries *series, gint64 try_id, gboolean alone, gint64 duration_ms, Suite *tests)
{
    g_autoptr(GHashTable) heard = g_hash_table_new(NULL, NULL);

    if (series->tries->len == 0)
        series->format = tests->format;
    g_ptr_array_add(series->tries, tests);
    if (alone) {
        series->alone_tries++;
        add_alone(series, duration_ms, tests, heard);
        return;
    }
    guint size = size_of(tests);
    add_in_suite(series, try_id, duration_ms, tests, heard);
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
