/* Stores an import in the shape of a run, in place of the one before it. */
#include "bot/store/imports.h"

#include "bot/store/db.h"

#define ITS_JOBS "(SELECT id FROM jobs WHERE run_id = ?1)"
#define ITS_ATTEMPTS "(SELECT id FROM attempts WHERE job_id IN " ITS_JOBS ")"
#define ITS_TRIES "(SELECT id FROM tries WHERE attempt_id IN " ITS_ATTEMPTS ")"

static void forget_run(Store *store, gint64 run_id)
{
    /* A narrowed run may have carried one of its failures, which then stands without evidence. */
    db_run(store,
           "UPDATE findings SET try_id = NULL WHERE carried AND try_id IN " ITS_TRIES
           " AND job_id > (SELECT min(id) FROM jobs WHERE run_id = ?1)",
           "l", run_id);
    db_run(store, "DELETE FROM results WHERE try_id IN " ITS_TRIES, "l", run_id);
    db_run(store, "DELETE FROM evidence WHERE try_id IN " ITS_TRIES, "l", run_id);
    db_run(store, "DELETE FROM tries WHERE attempt_id IN " ITS_ATTEMPTS, "l", run_id);
    db_run(store, "DELETE FROM attempts WHERE job_id IN " ITS_JOBS, "l", run_id);
    db_run(store, "DELETE FROM findings WHERE job_id IN " ITS_JOBS, "l", run_id);
    db_run(store, "DELETE FROM jobs WHERE run_id = ?", "l", run_id);
    db_run(store, "DELETE FROM notices WHERE run_id = ?", "l", run_id);
    db_run(store, "DELETE FROM runs WHERE id = ?", "l", run_id);
}

JobRow *imports_replace(Store *store, const RunRequest *request, const char *host,
                        const TryRow *row, const Suite *suite)
{
    gint64 now_ms = row->started_ms;
    gint64 earlier =
        db_int(store,
               "SELECT runs.id FROM runs CROSS JOIN jobs ON run_id = runs.id WHERE repo_id = ?"
               " AND pr = ? AND head = ? AND kind = 'import' AND name = ? COLLATE NOCASE",
               "llss", request->repo_id, request->pr, request->head, request->jobs->name);
    gint64 run_id = requests_add(store, request, now_ms);
    gint64 job_id = db_int(store, "SELECT id FROM jobs WHERE run_id = ?", "l", run_id);
    gint64 attempt_id = db_insert(
        store,
        "INSERT INTO attempts (job_id, side, commit_id, fingerprint, baseline, host, stage,"
        " outcome, started_ms, ended_ms)"
        " VALUES (?1, 'head', ?2, '', 0, ?3, 'closed', 'done', ?4, ?4)",
        "lssl", job_id, request->head, host, now_ms);
    db_run(store, "UPDATE runs SET started_ms = ?, merged = head WHERE id = ?", "ll", now_ms,
           run_id);
    db_run(store, "UPDATE jobs SET started_ms = ?, attempt_id = ? WHERE id = ?", "lll", now_ms,
           attempt_id, job_id);
    if (earlier) {
        db_run(store,
               "UPDATE tries SET attempt_id = ?2 WHERE attempt_id IN " ITS_ATTEMPTS
               " AND (suite, ranks) != (?3, ?4)",
               "llsi", earlier, attempt_id, row->suite, row->ranks);
        forget_run(store, earlier);
    }
    results_add_try(store, attempt_id, row, suite);
    return schedule_job(store, job_id);
}
