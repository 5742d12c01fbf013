/* Queries across runs. CROSS JOIN fixes their order, so that each starts from an index and stops at
 * its limit, however many results are stored. */
#include "bot/store/test_history.h"

#include <string.h>

#include "bot/store/db.h"

/* In our patterns a bracket is itself. */
#define FITS(text, pattern) text " GLOB replace(" pattern ", '[', '[[]')"

static GStrv find_by_pattern(Store *store, const char *text, gboolean prefer_case, int limit)
{
    return db_strv(store,
                   "WITH near AS (SELECT label, ?2 AND " FITS(
                       "label", "?1") " AS fit FROM names"
                                      "  WHERE " FITS(
                                          "lower(label)",
                                          "lower(?1)") " LIMIT 100 * ?3)"
                                                       " SELECT DISTINCT label FROM near WHERE fit "
                                                       "= (SELECT max(fit) FROM near) LIMIT ?3",
                   "sii", text, prefer_case, limit);
}

static GStrv find_by_part(Store *store, const char *text, gboolean prefer_case, int limit)
{
    return db_strv(
        store,
        "WITH near AS (SELECT label, 2 * (?2 AND instr(label, ?1) > 0)"
        "  + (name_length = length(CAST(?1 AS BLOB))"
        "   AND substr(label, -length(?1)) = ?1 COLLATE NOCASE) AS fit"
        "  FROM names WHERE " DB_CONTAINS(
            "label",
            "?1") ")"
                  " SELECT DISTINCT label FROM near WHERE fit = (SELECT max(fit) FROM near)"
                  " ORDER BY label LIMIT ?3",
        "sii", text, prefer_case, limit);
}

GStrv test_history_find(Store *store, const char *text, gboolean prefer_case, int limit)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    GStrv labels = db_strv(
        store, "SELECT label FROM names WHERE label IN (?1, ?2) ORDER BY label = ?2 LIMIT 1", "ss",
        text, bare);

    if (labels[0] || !*bare)
        return labels;
    g_strfreev(labels);
    if (strpbrk(bare, "*?"))
        return find_by_pattern(store, bare, prefer_case, limit);
    return find_by_part(store, bare, prefer_case, limit);
}

/* The newest tries of the label ?1, up to the suite run ?2, each with its run. Rarely, two pairs of
 * a group and a name have one label; each is read by its own index range. */
#define LATEST_TRIES                                                                               \
    "(SELECT name_id, suite_run_id FROM names CROSS JOIN results ON name_id = names.id"            \
    "  AND suite_run_id BETWEEN coalesce((SELECT suite_run_id FROM results"                        \
    "   WHERE name_id = names.id AND suite_run_id <= ?2 ORDER BY suite_run_id DESC"                \
    "   LIMIT 1 OFFSET " G_STRINGIFY(                                                              \
        HISTORY_MAX_SEARCHED) " - 1), 0) AND ?2"                                                   \
                              "  WHERE label = ?1 ORDER BY suite_run_id DESC LIMIT " G_STRINGIFY(  \
                                  HISTORY_MAX_SEARCHED) ")"                                        \
                                                        " CROSS JOIN suite_runs ON suite_runs.id " \
                                                        "= suite_run_id"                           \
                                                        " CROSS JOIN builds ON builds.id = "       \
                                                        "suite_runs.build_id"                      \
                                                        " CROSS JOIN jobs ON jobs.id = job_id "    \
                                                        "CROSS JOIN runs ON runs.id = run_id"

GStrv test_history_repos(Store *store, const char *label)
{
    if (db_int(store, "SELECT count(*) FROM repos", "") < 2)
        return db_strv(store, "SELECT name FROM repos", "");
    return db_strv(store,
                   "SELECT name FROM repos WHERE id IN (SELECT repo_id FROM " LATEST_TRIES ")"
                   " ORDER BY name",
                   "sl", label, G_MAXINT64);
}

#define OCCURRENCE_ORIGIN                                                                          \
    "(SELECT name FROM repos WHERE id = repo_id), runs.id, pr, runs.kind, branch, baseline,"       \
    " CASE WHEN side IN ('head', 'extra') THEN head ELSE commit_id END, jobs.id, jobs.name, "      \
    "host, name_id"

static void occurrence_free(gpointer data)
{
    Occurrence *occurrence = data;

    g_free(occurrence->label);
    g_free(occurrence->repo);
    g_free(occurrence->branch);
    g_free(occurrence->commit);
    g_free(occurrence->job);
    g_free(occurrence->host);
    g_free(occurrence->suite);
    g_free(occurrence->verdict);
    g_free(occurrence);
}

/* The columns are a label, OCCURRENCE_ORIGIN, and then the other fields in their order. */
static gpointer read_occurrence(Rows *rows)
{
    Occurrence *occurrence = g_new(Occurrence, 1);

    *occurrence = (Occurrence){.label = rows_dup(rows, 0),
                               .repo = rows_dup(rows, 1),
                               .run_id = rows_int(rows, 2),
                               .pr = rows_int(rows, 3),
                               .kind = run_kind_parse(rows_text(rows, 4)),
                               .branch = rows_dup(rows, 5),
                               .baseline = rows_int(rows, 6),
                               .commit = rows_dup(rows, 7),
                               .job_id = rows_int(rows, 8),
                               .job = rows_dup(rows, 9),
                               .host = rows_dup(rows, 10),
                               .name_id = rows_int(rows, 11),
                               .suite_run_id = rows_int(rows, 12),
                               .suite = rows_dup(rows, 13),
                               .ranks = rows_int(rows, 14),
                               .status = rows_int(rows, 15),
                               .verdict = rows_dup(rows, 16),
                               .tries = rows_int(rows, 17),
                               .failures = rows_int(rows, 18),
                               .ms = rows_is_null(rows, 19) ? -1 : rows_int(rows, 19),
                               .at_ms = rows_int(rows, 20)};
    return occurrence;
}

/* A HistoryFilter, as the parameters from ?3 on. */
/* clang-format off */
#define FILTER_TYPES "lsissl"
#define FILTER_VALUES(f) (f)->repo_id, (f)->branch, (f)->baseline_only, (f)->job, (f)->host, \
    (f)->before_run_id
#define FILTER_FITS \
    "?3 IN (0, repo_id) AND (?4 IS NULL OR " FITS("branch", "?4") ") AND baseline >= ?5" \
    " AND (?6 IS NULL OR " FITS("lower(jobs.name)", "lower(?6)") \
    "  OR " FITS("lower(jobs.name)", "rtrim(lower(?6), '/') || '/*'") ")" \
    " AND (?7 IS NULL OR " FITS("host", "?7") ") AND (?8 = 0 OR runs.id < ?8)"
/* clang-format on */

/* Runs overlap, so the last suite run need not be of the last run. */
static gint64 last_suite_run_before(Store *store, gint64 run_id)
{
    return db_int(store,
                  "SELECT max(suite_runs.id) FROM (SELECT id FROM jobs WHERE run_id < ?"
                  "  ORDER BY run_id DESC LIMIT 2000) AS recent"
                  " CROSS JOIN builds ON job_id = recent.id"
                  " CROSS JOIN suite_runs ON build_id = builds.id",
                  "l", run_id);
}

GPtrArray *test_history_load(Store *store, const char *label, const HistoryFilter *filter)
{
    gint64 last_id =
        filter->before_run_id ? last_suite_run_before(store, filter->before_run_id) : G_MAXINT64;
    Rows *rows = db_query(
        store,
        "WITH chosen AS (SELECT name_id, suite_run_id, suite_runs.build_id, suite, ranks, number,"
        "  suite_runs.started_ms FROM " LATEST_TRIES " WHERE side != 'bisect' AND NOT is_joined"
        "  AND purpose != 'timing' AND " FILTER_FITS "  LIMIT ?9),"
        " seen AS (SELECT name_id, build_id, suite, ranks, count(*) AS tries,"
        "  sum(" DB_IS_BAD ") AS failures, max(suite_run_id) AS last_try, min(started_ms) AS at_ms,"
        "  coalesce(min(CASE WHEN " DB_IS_BAD
        " THEN suite_run_id END), min(suite_run_id)) AS shown,"
        "  coalesce(max(CASE WHEN " DB_IS_BAD " THEN status END), min(status)) AS status,"
        "  max(CASE WHEN number = 1 THEN ms END) AS ms"
        "  FROM chosen CROSS JOIN results USING (suite_run_id, name_id)"
        "  GROUP BY name_id, build_id, suite, ranks)"
        " SELECT ?1, " OCCURRENCE_ORIGIN ", shown, suite, ranks, status,"
        " CASE WHEN failures AND (jobs.build_id = builds.id OR side = 'extra') THEN (SELECT "
        "verdict FROM findings"
        "  INDEXED BY findings_by_job_and_name WHERE kind = 'failure' AND name_id = seen.name_id"
        "  AND job_id = jobs.id AND suite = seen.suite AND ranks = seen.ranks) END,"
        " tries, failures, ms, coalesce(nullif(at_ms, 0), created_ms) FROM seen"
        " CROSS JOIN builds ON builds.id = seen.build_id CROSS JOIN jobs ON jobs.id = job_id"
        " CROSS JOIN runs ON runs.id = run_id ORDER BY runs.id DESC, last_try DESC",
        "sl" FILTER_TYPES "i", label, last_id, FILTER_VALUES(filter), HISTORY_MAX_TRIES);
    return rows_all(rows, read_occurrence, occurrence_free);
}

GPtrArray *test_history_flakes(Store *store, const HistoryFilter *filter, gint64 since_ms)
{
    Rows *rows = db_query(
        store,
        "WITH flakes AS (SELECT build_id, suite, ranks, name_id, tries, failures, suite_run_id"
        "  FROM (SELECT * FROM findings INDEXED BY findings_flaky WHERE verdict = 'flaky'"
        "   ORDER BY job_id DESC LIMIT ?1) CROSS JOIN jobs ON jobs.id = job_id WHERE NOT carried"
        "  UNION ALL SELECT * FROM (SELECT build_id, suite, ranks, name_id, tries, failures, 0"
        "   FROM base_flakes ORDER BY rowid DESC LIMIT ?1))"
        " SELECT label, " OCCURRENCE_ORIGIN ", suite_run_id, suite, ranks, 1, 'flaky', tries,"
        " failures, NULL, coalesce(jobs.ended_ms, created_ms) AS at_ms"
        " FROM flakes CROSS JOIN builds ON builds.id = flakes.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
        " CROSS JOIN names ON names.id = name_id WHERE at_ms >= ?2 AND " FILTER_FITS
        " ORDER BY builds.id DESC",
        "il" FILTER_TYPES, HISTORY_MAX_FLAKES, since_ms, FILTER_VALUES(filter));
    return rows_all(rows, read_occurrence, occurrence_free);
}
