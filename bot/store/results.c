/* Suites in and out of the database. Names are interned, so a pass is four small integers. */
#include "bot/store/results.h"

#include <math.h>
#include <string.h>

#include "bot/store/db.h"

gint64 results_name_id(Store *store, const char *group, const char *name, gboolean add)
{
    g_autofree char *label = test_id(group, name);
    int name_length = (int)strlen(name);
    gint64 id = db_int(store, "SELECT id FROM names WHERE label = ? AND name_length = ?", "si",
                       label, name_length);

    if (id || !add)
        return id;
    return db_insert(store, "INSERT INTO names (label, name_length, group_length) VALUES (?, ?, ?)",
                     "sii", label, name_length, group ? (int)strlen(group) : 0);
}

Test *results_add_named(Suite *suite, const char *label, int name_length, int group_length,
                        TestStatus status)
{
    gsize length = strlen(label);
    g_autofree char *group = g_strndup(label, MIN((gsize)group_length, length));

    return suite_add(suite, group, label + length - MIN((gsize)name_length, length), status);
}

static void add_result(Store *store, gint64 try_id, const Test *test)
{
    gint64 name_id = results_name_id(store, test->group, test->name, TRUE);
    gint64 ms = test->seconds >= 0 ? llround(MIN(test->seconds, 1e9) * 1000.0) : -1;

    /* Should a name come twice after all, a failure is the one that stays. */
    int changed =
        db_run(store,
               "INSERT OR REPLACE INTO results SELECT ?1, ?2, ?3, nullif(?4, -1)"
               " WHERE ?3 IN (1, 2)"
               " OR NOT EXISTS (SELECT 1 FROM results WHERE try_id = ?1 AND name_id = ?2)",
               "llil", try_id, name_id, (int)test->status, ms);
    if (!changed || !test->evidence)
        return;
    g_autoptr(cJSON) json = cJSON_CreateObject();
    evidence_to_json(test->evidence, json);
    g_autofree char *text = json_print(json);
    if (json->child)
        db_run(store, "INSERT OR REPLACE INTO evidence VALUES (?, ?, ?)", "lls", try_id, name_id,
               text);
}

gint64 results_add_try(Store *store, gint64 attempt_id, const TryRow *row, const Suite *suite)
{
    guint counts[TEST_STATUS_COUNT] = {0};

    if (suite)
        suite_count(suite, counts);
    gint64 id = db_insert(
        store,
        "INSERT INTO tries (attempt_id, task, suite, ranks, number, alone, format, finished,"
        " host_fault, passed, failed, error, skipped, xfail, xpass, started_ms, duration_ms,"
        " altered) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "lisiiisisiiiiiills", attempt_id, row->task, row->suite, row->ranks, row->number,
        row->alone, suite ? suite->format : NULL, !suite || suite->finished,
        suite ? suite->host_fault : NULL, counts[TEST_PASSED], counts[TEST_FAILED],
        counts[TEST_ERROR], counts[TEST_SKIPPED], counts[TEST_XFAIL], counts[TEST_XPASS],
        row->started_ms, row->duration_ms, suite ? suite->altered : NULL);
    for (guint i = 0; id && suite && i < suite->tests->len; i++)
        add_result(store, id, suite->tests->pdata[i]);
    return id;
}

static void try_row_free(gpointer data)
{
    TryRow *row = data;
    g_free(row->suite);
    g_free(row);
}

GPtrArray *results_tries(Store *store, gint64 attempt_id)
{
    GPtrArray *tries = g_ptr_array_new_with_free_func(try_row_free);
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT id, task, suite, ranks, number, alone, started_ms, duration_ms,"
                 " passed, failed, error, skipped, xfail, xpass"
                 " FROM tries WHERE attempt_id = ? ORDER BY id",
                 "l", attempt_id);

    while (rows_next(rows)) {
        TryRow *row = g_new(TryRow, 1);
        *row = (TryRow){.id = rows_int(rows, 0),
                        .task = rows_int(rows, 1),
                        .suite = rows_dup(rows, 2),
                        .ranks = rows_int(rows, 3),
                        .number = rows_int(rows, 4),
                        .alone = rows_int(rows, 5),
                        .started_ms = rows_int(rows, 6),
                        .duration_ms = rows_int(rows, 7)};
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            row->counts[status] = rows_int(rows, 8 + status);
        g_ptr_array_add(tries, row);
    }
    return tries;
}

#define SELECT_TESTS                                                                               \
    "SELECT label, name_length, group_length, status, ms, json FROM results"                       \
    " JOIN names ON names.id = results.name_id LEFT JOIN evidence USING (try_id, name_id)"

static Test *read_test(Rows *rows, Suite *suite)
{
    gint64 status = rows_int(rows, 3);
    Test *test = results_add_named(suite, rows_text(rows, 0), rows_int(rows, 1), rows_int(rows, 2),
                                   status >= 0 && status < TEST_STATUS_COUNT ? status : TEST_ERROR);

    test->seconds = rows_is_null(rows, 4) ? -1 : (float)(rows_double(rows, 4) / 1000);
    g_autoptr(cJSON) json = rows_json(rows, 5);
    if (json)
        evidence_from_json(test_evidence(test), json);
    return test;
}

Suite *results_load(Store *store, gint64 try_id)
{
    g_autoptr(Rows) try =
        db_query(store,
                 "SELECT coalesce(format, 'unknown'), finished, host_fault, passed,"
                 " failed, error, skipped, xfail, xpass, altered FROM tries WHERE id = ?",
                 "l", try_id);
    if (!rows_next(try))
        return suite_new("unknown");

    Suite *suite = suite_new(rows_text(try, 0));
    suite->finished = rows_int(try, 1);
    suite->host_fault = rows_dup(try, 2);
    suite->altered = rows_dup(try, 9);
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        suite->unnamed[status] = rows_int(try, 3 + status);

    g_autoptr(Rows) rows = db_query(store, SELECT_TESTS " WHERE try_id = ?", "l", try_id);
    while (rows_next(rows)) {
        const Test *test = read_test(rows, suite);
        suite->unnamed[test->status] -= suite->unnamed[test->status] > 0;
    }
    return suite;
}

Test *results_load_test(Store *store, gint64 try_id, gint64 name_id, Suite *suite)
{
    g_autoptr(Rows) rows =
        db_query(store, SELECT_TESTS " WHERE try_id = ? AND name_id = ?", "ll", try_id, name_id);
    return rows_next(rows) ? read_test(rows, suite) : NULL;
}
