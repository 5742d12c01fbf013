/* Reads and changes jobs. */
#include "bot/store/jobs.h"

#include "bot/store/row_reader.h"
#include "bot/store/runs.h"

#define SELECT_JOBS                                                                                \
    "SELECT jobs.id, run_id, name, only, only_suite, only_ranks, failed_only, repeat, variant,"    \
    " whole, jobs.state, build_id, (SELECT outcome FROM builds WHERE id = build_id), revision,"    \
    " planned != revision, shake, shake_seed FROM jobs JOIN runs ON runs.id = run_id"

DEFINE_RECORD_READER(read_job, Job, FIELD(id), FIELD(run_id), FIELD(name), FIELD(only),
                     FIELD(only_suite), FIELD(only_ranks), FIELD(failed_only), FIELD(repeat),
                     FIELD(variant), FIELD(whole), NAMED_FIELD(state, job_state_parse),
                     FIELD(build_id), NAMED_FIELD(outcome, build_outcome_parse), FIELD(revision),
                     FIELD(needs_planning), FIELD(shake), FIELD(shake_seed))

static GPtrArray *read_jobs(Rows *rows)
{
    return rows_all(rows, read_job, (GDestroyNotify)job_free);
}

Job *jobs_load(Store *store, gint64 id)
{
    return rows_first(db_query(store, SELECT_JOBS " WHERE jobs.id = ?", "l", id), read_job);
}

GPtrArray *jobs_of_run(Store *store, gint64 run_id)
{
    return read_jobs(
        db_query(store, SELECT_JOBS " WHERE run_id = ? ORDER BY jobs.id", "l", run_id));
}

GPtrArray *jobs_to_plan(Store *store)
{
    return read_jobs(db_query(store,
                              SELECT_JOBS
                              " WHERE jobs.id IN (SELECT id FROM jobs INDEXED BY jobs_to_plan"
                              " WHERE ended_ms IS NULL AND planned != revision)"
                              " AND merged IS NOT NULL AND cancel IS NULL ORDER BY jobs.id",
                              ""));
}

GPtrArray *jobs_earlier(Store *store, const Run *run, const Job *job)
{
    return read_jobs(db_query(store,
                              SELECT_JOBS
                              " WHERE repo_id = ? AND pr = ? AND head = ? AND branch IS ?"
                              " AND kind IN ('pull', 'import') AND +name = ?"
                              " AND variant = ? AND +jobs.id < ? ORDER BY +jobs.id DESC",
                              "llssssl", run->repo_id, run->pr, run->head, run->branch, job->name,
                              job->variant, job->id));
}

GPtrArray *jobs_since_whole_result(Store *store, const Run *run, const Job *job)
{
    GPtrArray *jobs = read_jobs(
        db_query(store,
                 SELECT_JOBS " WHERE repo_id = ? AND pr = ? AND kind = 'pull' AND +name = ?"
                             " AND variant = ? AND +jobs.id < ? ORDER BY +jobs.id DESC LIMIT 100",
                 "llssl", run->repo_id, run->pr, job->name, job->variant, job->id));

    for (guint i = 0; i < jobs->len; i++) {
        if (job_has_whole_result(jobs->pdata[i]))
            g_ptr_array_set_size(jobs, (int)i + 1);
    }
    return jobs;
}

void jobs_touch(Store *store, gint64 job_id)
{
    db_run(store, "UPDATE jobs SET revision = revision + 1 WHERE id = ?", "l", job_id);
}

gboolean jobs_mark_planned(Store *store, const Job *job, const char *phase)
{
    if (!db_run(
            store,
            "UPDATE jobs SET planned = revision WHERE id = ? AND revision = ? AND ended_ms IS NULL",
            "ll", job->id, job->revision))
        return FALSE;
    if (db_run(store, "UPDATE jobs SET phase = ?1 WHERE id = ?2 AND phase IS NOT ?1", "sl", phase,
               job->id))
        runs_touch(store, job->run_id);
    return TRUE;
}

void jobs_set_build(Store *store, gint64 job_id, gint64 build_id)
{
    db_run(store, "UPDATE jobs SET build_id = ?, phase = NULL WHERE id = ?", "ll", build_id,
           job_id);
    db_run(store, "DELETE FROM findings WHERE job_id = ?", "l", job_id);
}

void jobs_set_scope(Store *store, gint64 job_id, gboolean whole, const char *base_note)
{
    db_run(store, "UPDATE jobs SET whole = ?, base_note = ? WHERE id = ?", "isl", whole, base_note,
           job_id);
}

void jobs_set_state(Store *store, gint64 job_id, JobState state, const char *message, gint64 now_ms)
{
    g_autoptr(Job) job = jobs_load(store, job_id);

    if (!job || job->state == state)
        return;
    if (!job_state_may_become(job->state, state))
        db_refuse_step(store, "job", job_id, job_state_name(job->state), job_state_name(state));
    if (job_state_is_open(state))
        db_run(store, "UPDATE jobs SET state = ?, started_ms = ? WHERE id = ?", "sll",
               job_state_name(state), now_ms, job_id);
    else
        db_run(store,
               "UPDATE jobs SET state = ?, message = ?, ended_ms = ?, phase = NULL WHERE id = ?",
               "ssll", job_state_name(state), message, now_ms, job_id);
    runs_touch(store, job->run_id);
}
