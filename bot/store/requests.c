/* Queuing and cancelling runs. */
#include "bot/store/requests.h"

#include "bot/store/db.h"
#include "bot/store/runs.h"

static char *variant_of(const JobRequest *job)
{
    if (!job->custom || !job->custom[0])
        return g_strdup("");
    g_autoptr(cJSON) holder = cJSON_CreateObject();
    json_add_strv(holder, "values", job->custom);
    return json_print(holder->child);
}

/* The unfinished run that has this very job, or 0. */
static gint64 find_same(Store *store, const RunRequest *request, const JobRequest *job,
                        const char *variant)
{
    if (request->kind == RUN_LOCAL || request->kind == RUN_IMPORT)
        return 0;
    return db_int(store,
                  "SELECT runs.id FROM runs INDEXED BY runs_by_head"
                  " CROSS JOIN jobs INDEXED BY jobs_by_run ON run_id = runs.id"
                  " WHERE runs.ended_ms IS NULL AND cancel IS NULL AND jobs.ended_ms IS NULL"
                  " AND repo_id = ? AND kind = ? AND pr IS ? AND head IS ? AND branch IS ?"
                  " AND name = ? AND only IS ? AND failed_only = ? AND repeat = ? AND variant = ?"
                  " AND shake = ?",
                  "lsnssssiisi", request->repo_id, run_kind_name(request->kind), request->pr,
                  request->head, request->branch, job->name, job->only, job->failed_only,
                  MAX(job->repeat, 1), variant, job->shake);
}

/* A job that has not started can still be told of the comment that asks for it too. */
static void join_run(Store *store, gint64 run_id, const RunRequest *request, const JobRequest *job)
{
    db_run(store,
           "UPDATE runs SET comment = ? WHERE id = ? AND comment IS NULL AND EXISTS"
           " (SELECT 1 FROM jobs WHERE run_id = runs.id AND name = ? AND started_ms IS NULL)",
           "sls", request->comment, run_id, job->name);
}

static gint64 add_run(Store *store, const RunRequest *request, gint64 now_ms)
{
    return db_insert(
        store,
        "INSERT INTO runs (repo_id, kind, subject, pr, branch, head, source_dir, requester,"
        " cause, comment, created_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "lssnssssssl", request->repo_id, run_kind_name(request->kind),
        subject_name(request->subject), request->pr, request->branch, request->head,
        request->source_dir, request->requester, request->cause, request->comment, now_ms);
}

gint64 requests_add(Store *store, const RunRequest *request, gint64 now_ms)
{
    gint64 run_id = 0, joined = 0;

    for (guint i = 0; i < request->job_count; i++) {
        const JobRequest *job = &request->jobs[i];
        g_autofree char *variant = variant_of(job);
        gint64 same = find_same(store, request, job, variant);

        if (same) {
            join_run(store, same, request, job);
            joined = MAX(joined, same);
            continue;
        }
        if (!run_id)
            run_id = add_run(store, request, now_ms);
        db_run(store,
               "INSERT INTO jobs (run_id, name, only, failed_only, repeat, variant, whole)"
               " VALUES (?, ?, ?, ?, ?, ?, ?)",
               "lssiisi", run_id, job->name, job->only, job->failed_only, MAX(job->repeat, 1),
               variant,
               !job->only && !job->failed_only && !job->suite && !job->ranks &&
                   request->kind != RUN_BISECT);
        if (job->shake)
            db_run(store,
                   "UPDATE jobs SET shake = ?, shake_seed = ? WHERE id = last_insert_rowid()", "il",
                   job->shake, job->shake_seed);
        if (job->suite || job->ranks)
            db_run(store,
                   "UPDATE jobs SET only_suite = ?, only_ranks = ? WHERE id = last_insert_rowid()",
                   "si", job->suite, job->ranks);
    }
    if (run_id)
        runs_touch(store, run_id);
    return run_id ? run_id : joined;
}

int requests_cancel_pull(Store *store, gint64 repo_id, gint64 pr, const char *keep_head,
                         const char *reason)
{
    return db_run(store,
                  "UPDATE runs SET cancel = ? WHERE repo_id = ? AND pr = ? AND ended_ms IS NULL"
                  " AND subject = 'pull' AND cancel IS NULL AND head IS NOT ?",
                  "slls", reason, repo_id, pr, keep_head);
}

gboolean requests_cancel_run(Store *store, gint64 run_id, const char *reason)
{
    return db_run(store,
                  "UPDATE runs SET cancel = coalesce(cancel, ?) WHERE id = ? AND ended_ms IS NULL",
                  "sl", reason, run_id) > 0;
}

GStrv requests_asked_jobs(Store *store, gint64 repo_id, gint64 pr, const char *head)
{
    return db_strv(store,
                   "SELECT name FROM runs JOIN jobs ON run_id = runs.id"
                   " WHERE repo_id = ? AND pr = ? AND kind = 'pull' AND variant = ''"
                   " AND (?3 IS NULL OR head = ?3 AND whole) GROUP BY name ORDER BY min(jobs.id)",
                   "lls", repo_id, pr, head);
}

GStrv requests_failed_jobs(Store *store, gint64 repo_id, gint64 pr, const char *head,
                           gboolean only_new)
{
    /* A narrowed job that passed, or one that was cancelled, does not speak for the job. */
    return db_strv(store,
                   "SELECT name FROM jobs WHERE id IN (SELECT max(jobs.id)"
                   "  FROM runs JOIN jobs ON run_id = runs.id"
                   "  WHERE repo_id = ? AND pr = ? AND head = ? AND kind = 'pull' AND variant = ''"
                   "  AND (jobs.state IN ('failed', 'error') OR whole AND jobs.state = 'passed')"
                   "  GROUP BY name)"
                   " AND state != 'passed' AND (NOT ? OR EXISTS"
                   "  (SELECT 1 FROM findings WHERE job_id = jobs.id AND verdict = 'new'))"
                   " ORDER BY id",
                   "llsi", repo_id, pr, head, only_new);
}

void requests_find_shake(Store *store, gint64 repo_id, gint64 pr, const char *head, JobRequest *job)
{
    g_autoptr(Rows) last =
        db_query(store,
                 "SELECT jobs.id, shake, shake_seed FROM runs JOIN jobs ON run_id = runs.id"
                 " WHERE repo_id = ? AND pr = ? AND head = ? AND kind = 'pull' AND name = ?"
                 " AND variant = '' AND (shake AND jobs.state = 'failed'"
                 "  OR whole AND jobs.state IN ('passed', 'failed')) ORDER BY jobs.id DESC LIMIT 1",
                 "llss", repo_id, pr, head, job->name);

    if (!rows_next(last) || !rows_int(last, 1))
        return;
    job->shake = (int)rows_int(last, 1);
    job->shake_seed = job_first_seed(rows_int(last, 0), rows_int(last, 2));
}

gboolean requests_watch_due(Store *store, gint64 repo_id, const char *branch, const char *tip,
                            gint64 every_ms, gint64 now_ms)
{
    g_autoptr(Rows) last = db_query(store,
                                    "SELECT head, created_ms FROM runs WHERE repo_id = ?"
                                    " AND pr IS NULL AND kind = 'watch' AND branch = ?"
                                    " ORDER BY id DESC LIMIT 1",
                                    "ls", repo_id, branch);
    if (!rows_next(last))
        return TRUE;
    /* The distance either way, so that a clock set back does not stop the schedule. */
    return every_ms ? ABS(now_ms - rows_int(last, 1)) >= every_ms
                    : g_strcmp0(rows_text(last, 0), tip) != 0;
}
