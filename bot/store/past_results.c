/* Reads the times and the hangs of a job's earlier runs. */
#include "bot/store/past_results.h"

#include <string.h>

#include "bot/store/db.h"

/* The latest jobs like job ?1. */
#define WITH_EARLIER                                                                               \
    "WITH own AS (SELECT name, repo_id, variant, jobs.started_ms AS at_ms"                         \
    "  FROM jobs JOIN runs ON runs.id = run_id WHERE jobs.id = ?1),"                               \
    " earlier AS (SELECT jobs.id, whole, at_ms - jobs.ended_ms AS age_ms"                          \
    "  FROM own CROSS JOIN jobs ON jobs.name = own.name CROSS JOIN runs ON runs.id = run_id"       \
    "  WHERE runs.repo_id = own.repo_id AND jobs.variant = own.variant"                            \
    "  AND jobs.ended_ms <= at_ms ORDER BY jobs.id DESC LIMIT 200) "

#define FIRST_TRIES                                                                                \
    " builds CROSS JOIN suite_runs ON build_id = builds.id AND side = 'head' AND suite = ?2"       \
    " AND ranks = ?3 AND purpose IN ('first_try', 'shard') AND NOT alone"

GHashTable *past_results_times(Store *store, gint64 job_id, const char *suite, int ranks)
{
    GHashTable *times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gint64 last = db_int(store,
                         WITH_EARLIER "SELECT earlier.id FROM earlier CROSS JOIN" FIRST_TRIES
                                      " WHERE job_id = earlier.id AND whole AND passed > 0"
                                      " ORDER BY earlier.id DESC LIMIT 1",
                         "lsi", job_id, suite, ranks);
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT label, ms FROM" FIRST_TRIES
                                    " CROSS JOIN results ON suite_run_id = suite_runs.id"
                                    " CROSS JOIN names ON names.id = name_id"
                                    " WHERE job_id = ?1 AND ms IS NOT NULL AND status != ?4"
                                    " ORDER BY suite_runs.id",
                                    "lsii", last, suite, ranks, TEST_ERROR);

    while (rows_next(rows))
        g_hash_table_insert(times, rows_dup(rows, 0),
                            GINT_TO_POINTER((int)MIN(rows_int(rows, 1), G_MAXINT)));
    return times;
}

Suite *past_results_hangs(Store *store, gint64 job_id, const char *suite, int ranks, gint64 age_ms)
{
    Suite *hangs = suite_new(NULL);
    g_autoptr(Rows) rows = db_query(
        store,
        WITH_EARLIER
        "SELECT label, group_length, name_length, json FROM earlier"
        " CROSS JOIN findings ON job_id = earlier.id CROSS JOIN names ON names.id = "
        "findings.name_id"
        " CROSS JOIN evidence USING (suite_run_id, name_id)"
        " WHERE age_ms < ?4 AND verdict = 'known' AND suite = ?2 AND ranks = ?3 AND NOT carried"
        " AND NOT EXISTS (SELECT 1 FROM results CROSS JOIN suite_runs ON suite_runs.id ="
        "  results.suite_run_id CROSS JOIN builds ON builds.id = build_id"
        "  WHERE results.name_id = findings.name_id AND results.suite_run_id > "
        "findings.suite_run_id"
        "  AND status = ?5 AND suite_runs.suite = ?2 AND suite_runs.ranks = ?3"
        "  AND builds.job_id IN (SELECT id FROM earlier))",
        "lsili", job_id, suite, ranks, age_ms, TEST_PASSED);

    while (rows_next(rows)) {
        const char *label = rows_text(rows, 0);
        g_autofree char *group = g_strndup(label, rows_int(rows, 1));
        g_autoptr(cJSON) evidence = rows_json(rows, 3);

        if (g_strcmp0(json_string(evidence, "cause"), "timeout") != 0)
            continue;
        Test *test = suite_add(hangs, group, label + strlen(label) - rows_int(rows, 2), TEST_ERROR);
        evidence_from_json(test_evidence(test), evidence);
    }
    return hangs;
}
