/* Queries across runs. CROSS JOIN fixes their order, so that each starts from an index and stops at
 * its limit, however many results are stored. */
#include "bot/store/test_history.h"

#include <string.h>

#include "bot/store/db.h"

GStrv test_history_find(Store *store, const char *text, int limit)
{
    GStrv labels = db_strv(store, "SELECT label FROM names WHERE label = ? LIMIT 1", "s", text);

    if (labels[0])
        return labels;
    g_strfreev(labels);
    /* In our patterns a bracket is itself. */
    if (strpbrk(text, "*?"))
        return db_strv(store,
                       "SELECT DISTINCT label FROM names"
                       " WHERE label GLOB replace(?, '[', '[[]') LIMIT ?",
                       "si", text, limit);
    return db_strv(
        store,
        "WITH near AS (SELECT label, name_length = length(CAST(?1 AS BLOB))"
        "  AND substr(label, -length(?1)) = ?1 AS named FROM names WHERE instr(label, ?1))"
        " SELECT DISTINCT label FROM near WHERE named = (SELECT max(named) FROM near)"
        " ORDER BY label LIMIT ?2",
        "si", text, limit);
}

static void occurrence_free(gpointer data)
{
    Occurrence *occurrence = data;

    g_free(occurrence->label);
    g_free(occurrence->branch);
    g_free(occurrence->commit);
    g_free(occurrence->job);
    g_free(occurrence->host);
    g_free(occurrence->suite);
    g_free(occurrence->verdict);
    g_free(occurrence);
}

#define OCCURRENCE_ORIGIN                                                                          \
    "runs.id, pr, runs.kind, branch, baseline,"                                                    \
    " CASE side WHEN 'head' THEN head ELSE commit_id END, jobs.name, host"

/* The columns are a label, OCCURRENCE_ORIGIN, and then the other fields in their order. */
static GPtrArray *read_occurrences(Rows *rows)
{
    GPtrArray *occurrences = g_ptr_array_new_with_free_func(occurrence_free);

    while (rows_next(rows)) {
        Occurrence *occurrence = g_new(Occurrence, 1);
        *occurrence = (Occurrence){.label = rows_dup(rows, 0),
                                   .run_id = rows_int(rows, 1),
                                   .pr = rows_int(rows, 2),
                                   .kind = run_kind_parse(rows_text(rows, 3)),
                                   .branch = rows_dup(rows, 4),
                                   .baseline = rows_int(rows, 5),
                                   .commit = rows_dup(rows, 6),
                                   .job = rows_dup(rows, 7),
                                   .host = rows_dup(rows, 8),
                                   .suite = rows_dup(rows, 9),
                                   .ranks = rows_int(rows, 10),
                                   .status = rows_int(rows, 11),
                                   .verdict = rows_dup(rows, 12),
                                   .tries = rows_int(rows, 13),
                                   .failures = rows_int(rows, 14),
                                   .ms = rows_is_null(rows, 15) ? -1 : rows_int(rows, 15),
                                   .at_ms = rows_int(rows, 16)};
        g_ptr_array_add(occurrences, occurrence);
    }
    return occurrences;
}

GPtrArray *test_history_load(Store *store, gint64 repo_id, const char *label, int max_tries)
{
    /* Rarely, two pairs of a group and a name have one label; each is read by its own index range.
     */
    g_autoptr(Rows) rows = db_query(
        store,
        "WITH latest AS (SELECT name_id, suite_run_id, status, ms FROM names CROSS JOIN results"
        "  ON name_id = names.id AND suite_run_id >= coalesce((SELECT suite_run_id FROM results"
        "   WHERE name_id = names.id ORDER BY suite_run_id DESC LIMIT 1 OFFSET ?3 - 1), 0)"
        "  WHERE label = ?2),"
        " seen AS (SELECT name_id, build_id, suite, ranks, count(*) AS tries,"
        "  sum(status IN (1, 2)) AS failures, max(suite_run_id) AS last_try, min(started_ms) AS "
        "at_ms,"
        "  coalesce(max(CASE WHEN status IN (1, 2) THEN status END), min(status)) AS status,"
        "  max(CASE WHEN number = 1 THEN ms END) AS ms"
        "  FROM latest CROSS JOIN suite_runs ON suite_runs.id = suite_run_id"
        "  GROUP BY name_id, build_id, suite, ranks)"
        " SELECT ?2, " OCCURRENCE_ORIGIN ", suite, ranks, status,"
        " CASE WHEN failures AND jobs.build_id = builds.id THEN (SELECT verdict FROM findings"
        "  INDEXED BY findings_by_job_and_name WHERE kind = 'failure' AND name_id = seen.name_id"
        "  AND job_id = jobs.id AND suite = seen.suite AND ranks = seen.ranks) END,"
        " tries, failures, ms, coalesce(nullif(at_ms, 0), created_ms) FROM seen"
        " CROSS JOIN builds ON builds.id = seen.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id"
        " CROSS JOIN runs ON runs.id = run_id WHERE ?1 IN (0, repo_id) AND side != 'bisect'"
        " ORDER BY last_try DESC",
        "lsi", repo_id, label, max_tries);
    return read_occurrences(rows);
}

GPtrArray *test_history_flakes(Store *store, gint64 repo_id, gint64 since_ms, int limit)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "WITH flakes AS (SELECT build_id, suite, ranks, name_id, tries, failures"
        "  FROM (SELECT * FROM findings INDEXED BY findings_flaky WHERE verdict = 'flaky'"
        "   ORDER BY job_id DESC LIMIT ?3) CROSS JOIN jobs ON jobs.id = job_id WHERE NOT carried"
        "  UNION ALL SELECT * FROM (SELECT * FROM base_flakes ORDER BY rowid DESC LIMIT ?3))"
        " SELECT label, " OCCURRENCE_ORIGIN ", suite, ranks, 1, 'flaky', tries, failures, NULL,"
        " coalesce(jobs.ended_ms, created_ms) AS at_ms"
        " FROM flakes CROSS JOIN builds ON builds.id = flakes.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
        " CROSS JOIN names ON names.id = name_id WHERE ?1 IN (0, repo_id) AND at_ms >= ?2"
        " ORDER BY builds.id DESC",
        "lli", repo_id, since_ms, limit);
    return read_occurrences(rows);
}
