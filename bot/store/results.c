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

void results_add(Store *store, gint64 suite_run_id, const Test *test)
{
    gint64 name_id = results_name_id(store, test->group, test->name, TRUE);
    gint64 ms = test->seconds >= 0 ? llround(MIN(test->seconds, 1e9) * 1000.0) : -1;

    /* Should a name come twice after all, a failure is the one that stays. */
    int changed =
        db_run(store,
               "INSERT OR REPLACE INTO results SELECT ?1, ?2, ?3, nullif(?4, -1), ?5"
               " WHERE ?3 IN (1, 2)"
               " OR NOT EXISTS (SELECT 1 FROM results WHERE suite_run_id = ?1 AND name_id = ?2)",
               "llili", suite_run_id, name_id, (int)test->status, ms, test->synthetic);
    if (!changed || !test->evidence)
        return;
    g_autoptr(cJSON) json = cJSON_CreateObject();
    evidence_to_json(test->evidence, json);
    g_autofree char *text = json_print(json);
    if (json->child)
        db_run(store, "INSERT OR REPLACE INTO evidence VALUES (?, ?, ?)", "lls", suite_run_id,
               name_id, text);
}

#define SELECT_TESTS                                                                               \
    "SELECT label, name_length, group_length, status, ms, json, synthetic FROM results"            \
    " JOIN names ON names.id = results.name_id LEFT JOIN evidence USING (suite_run_id, name_id)"

static Test *read_test(Rows *rows, Suite *suite)
{
    gint64 status = rows_int(rows, 3);
    Test *test = results_add_named(suite, rows_text(rows, 0), rows_int(rows, 1), rows_int(rows, 2),
                                   status >= 0 && status < TEST_STATUS_COUNT ? status : TEST_ERROR);

    test->seconds = rows_is_null(rows, 4) ? -1 : (float)(rows_double(rows, 4) / 1000);
    test->synthetic = rows_int(rows, 6);
    g_autoptr(cJSON) json = rows_json(rows, 5);
    if (json)
        evidence_from_json(test_evidence(test), json);
    return test;
}

Suite *results_load(Store *store, gint64 suite_run_id)
{
    g_autoptr(Rows) try =
        db_query(store,
                 "SELECT coalesce(format, 'unknown'), finished, host_fault, passed,"
                 " failed, error, skipped, xfail, xpass, altered, cut_short, exit_code"
                 " FROM suite_runs WHERE id = ?",
                 "l", suite_run_id);
    if (!rows_next(try))
        return suite_new("unknown");

    Suite *suite = suite_new(rows_text(try, 0));
    suite->finished = rows_int(try, 1);
    suite->host_fault = rows_dup(try, 2);
    suite->altered = rows_dup(try, 9);
    suite->cut_short = rows_dup(try, 10);
    suite->exit_code = rows_int(try, 11);
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        suite->unnamed[status] = rows_int(try, 3 + status);

    g_autoptr(Rows) rows =
        db_query(store, SELECT_TESTS " WHERE suite_run_id = ?", "l", suite_run_id);
    while (rows_next(rows)) {
        const Test *test = read_test(rows, suite);
        suite->unnamed[test->status] -= suite->unnamed[test->status] > 0;
    }
    return suite;
}

Test *results_load_test(Store *store, gint64 suite_run_id, gint64 name_id, Suite *suite)
{
    g_autoptr(Rows) rows = db_query(store, SELECT_TESTS " WHERE suite_run_id = ? AND name_id = ?",
                                    "ll", suite_run_id, name_id);
    return rows_next(rows) ? read_test(rows, suite) : NULL;
}
