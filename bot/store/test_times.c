/* A test's usual time is the mean of its last ten passes in this job, in other changes. */
#include "bot/store/test_times.h"

#include "bot/planner/slower.h"
#include "bot/store/db.h"
#include "bot/store/results.h"

#define ITS_PASSES                                                                                 \
    " FROM (SELECT * FROM results WHERE name_id = ?1 ORDER BY suite_run_id DESC LIMIT 300) AS "    \
    "results"                                                                                      \
    " CROSS JOIN suite_runs ON suite_runs.id = suite_run_id CROSS JOIN builds ON builds.id = "     \
    "suite_runs.build_id"                                                                          \
    " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"                     \
    " WHERE status = 0 AND ms IS NOT NULL AND suite = ?2 AND ranks = ?3"

static gboolean load_usual(Store *store, const JobSnapshot *snapshot, gint64 name_id,
                           TestTimes *times)
{
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT avg(ms) FROM (SELECT ms" ITS_PASSES
                 " AND number = 1 AND jobs.name = ?4 AND repo_id = ?5"
                 " AND commit_id != ?6 AND (baseline OR coalesce(pr, -1) != ?7) LIMIT 10)",
                 "lsislsl", name_id, times->suite, times->ranks, snapshot->job->name,
                 snapshot->run->repo_id, snapshot->run->merged, snapshot->run->pr);

    if (!rows_next(rows) || rows_is_null(rows, 0))
        return FALSE;
    times->usual_ms = rows_int(rows, 0);
    return TRUE;
}

static void load_timings(Store *store, const JobSnapshot *snapshot, gint64 name_id,
                         TestTimes *times)
{
    g_autoptr(Rows) rows = db_query(
        store, "SELECT side = 'base', ms" ITS_PASSES " AND job_id = ?4 AND purpose = 'timing'",
        "lsil", name_id, times->suite, times->ranks, snapshot->job->id);

    while (rows_next(rows)) {
        gint64 ms = rows_int(rows, 1);
        if (rows_int(rows, 0)) {
            times->base_passes++;
            times->base_slowest_ms = MAX(times->base_slowest_ms, ms);
        } else {
            times->head_passes++;
            times->head_fastest_ms = MIN(times->head_fastest_ms, ms);
        }
    }
}

static void load_suite(Store *store, JobSnapshot *snapshot, const SuiteRun *first)
{
    g_autoptr(Suite) holder = suite_new("unknown");
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT name_id, ms FROM results WHERE suite_run_id = ? AND "
                                    "status = 0 AND ms >= ? ORDER BY ms DESC LIMIT 1000",
                                    "li", first->id, SLOWER_LEAST_MS);

    while (rows_next(rows)) {
        gint64 name_id = rows_int(rows, 0);
        TestTimes times = {.suite = first->suite,
                           .ranks = first->ranks,
                           .suite_ms = first->duration_ms,
                           .head_fastest_ms = rows_int(rows, 1),
                           .head_passes = 1};
        const Test *test = load_usual(store, snapshot, name_id, &times)
                               ? results_load_test(store, first->id, name_id, holder)
                               : NULL;
        if (!test)
            continue;
        load_timings(store, snapshot, name_id, &times);
        snapshot_add_times(snapshot, &times, test);
    }
}

void test_times_load(Store *store, JobSnapshot *snapshot, const Build *head)
{
    for (guint i = 0; i < head->suite_runs->len; i++) {
        const SuiteRun *suite_run = head->suite_runs->pdata[i];
        if (suite_run->purpose == PURPOSE_FIRST_TRY && suite_run->number == 1)
            load_suite(store, snapshot, suite_run);
    }
}
