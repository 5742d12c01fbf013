/* Stores an import in the shape of a run, in place of the one before it. */
#include "bot/store/imports.h"

#include "bot/store/db.h"
#include "bot/store/jobs.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"

#define ITS_JOBS "(SELECT id FROM jobs WHERE run_id = ?1)"
#define ITS_BUILDS "(SELECT id FROM builds WHERE job_id IN " ITS_JOBS ")"
#define ITS_SUITE_RUNS "(SELECT id FROM suite_runs WHERE build_id IN " ITS_BUILDS ")"

static void forget_run(Store *store, gint64 run_id)
{
    /* A narrowed run may have carried one of its failures, which then stands without evidence. */
    db_run(
        store,
        "UPDATE findings SET suite_run_id = NULL WHERE carried AND suite_run_id IN " ITS_SUITE_RUNS
        " AND job_id > (SELECT min(id) FROM jobs WHERE run_id = ?1)",
        "l", run_id);
    db_run(store, "DELETE FROM results WHERE suite_run_id IN " ITS_SUITE_RUNS, "l", run_id);
    db_run(store, "DELETE FROM evidence WHERE suite_run_id IN " ITS_SUITE_RUNS, "l", run_id);
    db_run(store, "DELETE FROM suite_runs WHERE build_id IN " ITS_BUILDS, "l", run_id);
    db_run(store, "DELETE FROM builds WHERE job_id IN " ITS_JOBS, "l", run_id);
    db_run(store, "DELETE FROM findings WHERE job_id IN " ITS_JOBS, "l", run_id);
    db_run(store, "DELETE FROM jobs WHERE run_id = ?", "l", run_id);
    db_run(store, "DELETE FROM jenkins_triggers WHERE run_id = ?", "l", run_id);
    db_run(store, "DELETE FROM runs WHERE id = ?", "l", run_id);
}

Job *imports_replace(Store *store, const RunRequest *request, const char *host,
                     const SuiteRun *suite_run, const Suite *suite)
{
    gint64 now_ms = suite_run->started_ms;
    gint64 earlier =
        db_int(store,
               "SELECT runs.id FROM runs CROSS JOIN jobs ON run_id = runs.id WHERE repo_id = ?"
               " AND pr = ? AND head = ? AND kind = 'import' AND name = ? COLLATE NOCASE",
               "llss", request->repo_id, request->pr, request->head, request->jobs->name);
    gint64 run_id = requests_add(store, request, now_ms);
    gint64 job_id = db_int(store, "SELECT id FROM jobs WHERE run_id = ?", "l", run_id);
    gint64 build_id =
        db_insert(store,
                  "INSERT INTO builds (job_id, side, commit_id, fingerprint, baseline, host, state,"
                  " outcome, started_ms, ended_ms)"
                  " VALUES (?1, 'head', ?2, '', 0, ?3, 'released', 'done', ?4, ?4)",
                  "lssl", job_id, request->head, host, now_ms);
    db_run(store, "UPDATE runs SET started_ms = ?, merged = head WHERE id = ?", "ll", now_ms,
           run_id);
    db_run(store, "UPDATE jobs SET started_ms = ?, build_id = ? WHERE id = ?", "lll", now_ms,
           build_id, job_id);
    if (earlier) {
        db_run(store,
               "UPDATE suite_runs SET build_id = ?2 WHERE build_id IN " ITS_BUILDS
               " AND (suite, ranks) != (?3, ?4)",
               "llsi", earlier, build_id, suite_run->suite, suite_run->ranks);
        forget_run(store, earlier);
    }
    gint64 id = suite_runs_add(store, build_id, suite_run, NULL);
    for (guint i = 0; i < suite->tests->len; i++)
        results_add(store, id, suite->tests->pdata[i]);
    suite_runs_set_result(store, id, suite, now_ms, 0);
    suite_runs_set_state(store, id, SUITE_RUN_DONE);
    return jobs_load(store, job_id);
}
