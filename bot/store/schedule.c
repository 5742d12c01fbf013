/* Reads and changes runs, jobs and attempts for the scheduler. */
#include "bot/store/schedule.h"

#include <string.h>

#include "bot/store/db.h"

#define SELECT_RUNS                                                                                \
    "SELECT runs.id, runs.repo_id, name, clone_url, kind, pr, branch, runs.head, base, merged,"    \
    " pin, source_dir, requester, comment, cancel, created_ms, head_ref, head_clone_url, url,"     \
    " title, author FROM runs JOIN repos ON repos.id = runs.repo_id"                               \
    " LEFT JOIN pulls ON pulls.repo_id = runs.repo_id AND number = pr"
#define SELECT_JOBS                                                                                \
    "SELECT jobs.id, run_id, name, only, only_suite, only_ranks, failed_only, repeat, variant,"    \
    " whole, jobs.state, attempt_id, next, next_commit, next_plan"                                 \
    " FROM jobs JOIN runs ON runs.id = run_id"
#define SELECT_ATTEMPTS                                                                            \
    "SELECT attempts.id, job_id, run_id, side, commit_id, fingerprint, host, plan, task,"          \
    " (SELECT count(*) FROM tries WHERE tries.attempt_id = attempts.id), stage, outcome,"          \
    " attempts.message FROM attempts JOIN jobs ON jobs.id = job_id"
#define SELECT_CLAIMS "SELECT jobs.id, run_id, coalesce((repo_id << 40) + pr, -run_id),"
#define RUNS_WITH_HOSTS                                                                            \
    "SELECT run_id FROM attempts JOIN jobs ON jobs.id = job_id WHERE stage != 'closed'"
#define WANTS_SLOT "jobs.ended_ms IS NULL AND next IN ('head', 'base', 'bisect')"
#define OPEN_RUNS "SELECT id FROM runs INDEXED BY runs_open WHERE ended_ms IS NULL"

static gpointer read_run(Rows *rows)
{
    RunRow *run = g_new(RunRow, 1);

    *run = (RunRow){.id = rows_int(rows, 0),
                    .repo_id = rows_int(rows, 1),
                    .repo = rows_dup(rows, 2),
                    .clone_url = rows_dup(rows, 3),
                    .kind = requests_kind(rows_text(rows, 4)),
                    .pr = rows_int(rows, 5),
                    .branch = rows_dup(rows, 6),
                    .head = rows_dup(rows, 7),
                    .base = rows_dup(rows, 8),
                    .merged = rows_dup(rows, 9),
                    .pin = rows_json(rows, 10),
                    .source_dir = rows_dup(rows, 11),
                    .requester = rows_dup(rows, 12),
                    .comment = rows_dup(rows, 13),
                    .cancel = rows_dup(rows, 14),
                    .created_ms = rows_int(rows, 15),
                    .head_ref = rows_dup(rows, 16),
                    .head_clone_url = rows_dup(rows, 17),
                    .url = rows_dup(rows, 18),
                    .title = rows_dup(rows, 19),
                    .author = rows_dup(rows, 20)};
    return run;
}

static gpointer read_job(Rows *rows)
{
    JobRow *job = g_new(JobRow, 1);

    *job = (JobRow){.id = rows_int(rows, 0),
                    .run_id = rows_int(rows, 1),
                    .name = rows_dup(rows, 2),
                    .only = rows_dup(rows, 3),
                    .only_suite = rows_dup(rows, 4),
                    .only_ranks = rows_int(rows, 5),
                    .failed_only = rows_int(rows, 6),
                    .repeat = rows_int(rows, 7),
                    .variant = rows_dup(rows, 8),
                    .whole = rows_int(rows, 9),
                    .state = rows_dup(rows, 10),
                    .attempt_id = rows_int(rows, 11),
                    .next = rows_dup(rows, 12),
                    .next_commit = rows_dup(rows, 13),
                    .next_plan = rows_dup(rows, 14)};
    return job;
}

static gpointer read_attempt(Rows *rows)
{
    AttemptRow *attempt = g_new(AttemptRow, 1);

    *attempt = (AttemptRow){.id = rows_int(rows, 0),
                            .job_id = rows_int(rows, 1),
                            .run_id = rows_int(rows, 2),
                            .side = rows_dup(rows, 3),
                            .commit = rows_dup(rows, 4),
                            .fingerprint = rows_dup(rows, 5),
                            .host = rows_dup(rows, 6),
                            .plan = rows_dup(rows, 7),
                            .task = rows_dup(rows, 8),
                            .task_number = rows_int(rows, 9),
                            .stage = rows_dup(rows, 10),
                            .outcome = rows_dup(rows, 11),
                            .message = rows_dup(rows, 12)};
    return attempt;
}

static gpointer read_claim(Rows *rows)
{
    Claim *claim = g_new(Claim, 1);

    *claim = (Claim){.job_id = rows_int(rows, 0),
                     .run_id = rows_int(rows, 1),
                     .party = rows_int(rows, 2),
                     .host = rows_dup(rows, 3),
                     .repo = rows_dup(rows, 4),
                     .job = rows_dup(rows, 5)};
    return claim;
}

#define FREE_ALL(...)                                                                              \
    gpointer all[] = {__VA_ARGS__};                                                                \
    for (guint i = 0; i < G_N_ELEMENTS(all); i++)                                                  \
    g_free(all[i])

void run_row_free(RunRow *run)
{
    cJSON_Delete(run->pin);
    FREE_ALL(run->repo, run->clone_url, run->branch, run->head, run->base, run->merged,
             run->source_dir, run->requester, run->comment, run->cancel, run->head_ref,
             run->head_clone_url, run->url, run->title, run->author, run);
}

void job_row_free(JobRow *job)
{
    FREE_ALL(job->name, job->only, job->only_suite, job->variant, job->state, job->next,
             job->next_commit, job->next_plan, job);
}

void attempt_row_free(AttemptRow *attempt)
{
    FREE_ALL(attempt->side, attempt->commit, attempt->fingerprint, attempt->host, attempt->plan,
             attempt->task, attempt->stage, attempt->outcome, attempt->message, attempt);
}

static void claim_free(gpointer data)
{
    Claim *claim = data;
    FREE_ALL(claim->host, claim->repo, claim->job, claim);
}

/* Takes rows. */
static GPtrArray *read_all(Rows *rows, gpointer (*read)(Rows *), GDestroyNotify free_row)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(free_row);

    while (rows_next(rows))
        g_ptr_array_add(all, read(rows));
    rows_free(rows);
    return all;
}

#define RUNS(...) read_all(db_query(store, __VA_ARGS__), read_run, (GDestroyNotify)run_row_free)
#define JOBS(...) read_all(db_query(store, __VA_ARGS__), read_job, (GDestroyNotify)job_row_free)
#define ATTEMPTS(...)                                                                              \
    read_all(db_query(store, __VA_ARGS__), read_attempt, (GDestroyNotify)attempt_row_free)
#define CLAIMS(...) read_all(db_query(store, __VA_ARGS__), read_claim, claim_free)

RunRow *schedule_run(Store *store, gint64 id)
{
    g_autoptr(Rows) rows = db_query(store, SELECT_RUNS " WHERE runs.id = ?", "l", id);
    return rows_next(rows) ? read_run(rows) : NULL;
}

JobRow *schedule_job(Store *store, gint64 id)
{
    g_autoptr(Rows) rows = db_query(store, SELECT_JOBS " WHERE jobs.id = ?", "l", id);
    return rows_next(rows) ? read_job(rows) : NULL;
}

AttemptRow *schedule_attempt(Store *store, gint64 id)
{
    g_autoptr(Rows) rows = db_query(store, SELECT_ATTEMPTS " WHERE attempts.id = ?", "l", id);
    return rows_next(rows) ? read_attempt(rows) : NULL;
}

GPtrArray *schedule_runs_due(Store *store)
{
    return RUNS(SELECT_RUNS " WHERE runs.id IN (SELECT id FROM runs INDEXED BY runs_due"
                            " WHERE ended_ms IS NULL AND (cancel IS NOT NULL OR merged IS NULL))"
                            " ORDER BY runs.id",
                "");
}

gint64 schedule_last_local_run(Store *store)
{
    return db_int(store, "SELECT max(id) FROM runs INDEXED BY runs_local WHERE kind = 'local'", "");
}

GPtrArray *schedule_local_runs(Store *store)
{
    return RUNS(SELECT_RUNS " WHERE runs.id IN (" OPEN_RUNS " UNION " RUNS_WITH_HOSTS ")"
                            " AND +kind = 'local'",
                "");
}

GPtrArray *schedule_jobs_of(Store *store, gint64 run_id)
{
    return JOBS(SELECT_JOBS " WHERE run_id = ? ORDER BY jobs.id", "l", run_id);
}

GPtrArray *schedule_jobs_to_decide(Store *store)
{
    return JOBS(SELECT_JOBS " WHERE jobs.ended_ms IS NULL AND next = 'decide'"
                            " AND merged IS NOT NULL AND cancel IS NULL ORDER BY +jobs.id",
                "");
}

GPtrArray *schedule_slots_held(Store *store)
{
    return CLAIMS(SELECT_CLAIMS
                  " host, NULL, NULL FROM attempts CROSS JOIN jobs ON jobs.id = job_id"
                  " CROSS JOIN runs ON runs.id = run_id WHERE stage != 'closed'",
                  "");
}

GPtrArray *schedule_slots_wanted(Store *store)
{
    return CLAIMS(SELECT_CLAIMS
                  " NULL, repos.name, jobs.name FROM jobs"
                  " CROSS JOIN runs ON runs.id = run_id CROSS JOIN repos ON repos.id = repo_id"
                  " WHERE " WANTS_SLOT " AND cancel IS NULL"
                  " ORDER BY " DB_RUN_TURN ", +jobs.id",
                  "");
}

gboolean schedule_wants_slots(Store *store)
{
    return db_int(store, "SELECT 1 FROM jobs WHERE " WANTS_SLOT, "") != 0;
}

GPtrArray *schedule_earlier_jobs(Store *store, const RunRow *run, const JobRow *job)
{
    GPtrArray *jobs = JOBS(SELECT_JOBS " WHERE repo_id = ? AND pr = ? AND head = ? AND branch IS ?"
                                       " AND kind IN ('pull', 'import') AND +name = ?"
                                       " AND variant = ? AND +jobs.id < ? ORDER BY +jobs.id DESC",
                           "llssssl", run->repo_id, run->pr, run->head, run->branch, job->name,
                           job->variant, job->id);

    for (guint i = 0; i < jobs->len; i++) {
        const JobRow *earlier = jobs->pdata[i];
        if (earlier->whole && strcmp(earlier->state, "cancelled") != 0)
            g_ptr_array_set_size(jobs, (gint)i + 1);
    }
    return jobs;
}

GArray *schedule_open_attempts(Store *store)
{
    return db_ints(store, "SELECT id FROM attempts WHERE stage != 'closed' ORDER BY +id", "");
}

GPtrArray *schedule_attempts_of(Store *store, gint64 job_id)
{
    return ATTEMPTS(SELECT_ATTEMPTS " WHERE job_id = ? ORDER BY attempts.id", "l", job_id);
}

gboolean schedule_is_busy(Store *store, gint64 run_id)
{
    return db_int(store,
                  "SELECT 1 FROM (" OPEN_RUNS " UNION ALL " RUNS_WITH_HOSTS ") AS busy"
                  " CROSS JOIN runs USING (id) WHERE id = ?1 OR ?1 = 0 AND kind != 'local'",
                  "l", run_id) != 0;
}

void schedule_pin_run(Store *store, gint64 run_id, const char *head, const char *base,
                      const char *merged, const char *pin)
{
    db_run(store,
           "UPDATE runs SET head = coalesce(head, ?), base = ?, merged = ?, pin = ? WHERE id = ?",
           "ssssl", head, base, merged, pin, run_id);
    requests_touch_run(store, run_id);
}

void schedule_tell_run(Store *store, gint64 run_id, const char *line)
{
    db_run(store, "UPDATE runs SET message = coalesce(message || char(10), '') || ? WHERE id = ?",
           "sl", line, run_id);
}

char *schedule_end_run(Store *store, gint64 run_id, gint64 now_ms)
{
    if (!db_run(
            store,
            "UPDATE runs SET ended_ms = ?2, state = coalesce((SELECT state FROM jobs"
            "  WHERE run_id = ?1 ORDER BY instr('cancelled failed error passed', state)), 'error')"
            " WHERE id = ?1 AND ended_ms IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM jobs WHERE run_id = ?1 AND +ended_ms IS NULL)",
            "ll", run_id, now_ms))
        return NULL;
    requests_touch_run(store, run_id);
    return db_text(store, "SELECT state FROM runs WHERE id = ?", "l", run_id);
}

void schedule_set_next(Store *store, gint64 job_id, const char *next, const char *commit,
                       const char *plan)
{
    db_run(store, "UPDATE jobs SET next = ?, next_commit = ?, next_plan = ? WHERE id = ?", "sssl",
           next, commit, plan, job_id);
}

void schedule_set_phase(Store *store, const JobRow *job, const char *phase)
{
    db_run(store, "UPDATE jobs SET phase = ? WHERE id = ?", "sl", phase, job->id);
    requests_touch_run(store, job->run_id);
}

void schedule_end_job(Store *store, const JobRow *job, const char *state, const char *message,
                      gint64 now_ms)
{
    db_run(store,
           "UPDATE jobs SET state = ?, message = ?, ended_ms = ?, phase = NULL, next = 'wait',"
           " next_plan = NULL WHERE id = ? AND ended_ms IS NULL",
           "ssll", state, message, now_ms, job->id);
    db_run(store,
           "UPDATE findings SET verdict = 'unknown' WHERE job_id = ? AND kind = 'failure'"
           " AND verdict IS NULL",
           "l", job->id);
    requests_touch_run(store, job->run_id);
}

void schedule_describe_job(Store *store, const JobRow *job, gboolean whole, const char *base_note)
{
    db_run(store, "UPDATE jobs SET whole = ?, base_note = ? WHERE id = ?", "isl", whole, base_note,
           job->id);
}

/* Jobs that want this commit as their base can now share the attempt, or its results. */
static void alert_sharers(Store *store, gint64 attempt_id)
{
    db_run(store,
           "UPDATE jobs SET next = 'decide' WHERE ended_ms IS NULL AND next IN ('base', 'share')"
           " AND (+name, next_commit) = (SELECT name, commit_id FROM attempts"
           "  JOIN jobs ON jobs.id = job_id WHERE attempts.id = ? AND baseline)",
           "l", attempt_id);
}

gint64 schedule_add_attempt(Store *store, const JobRow *job, const char *host,
                            const char *fingerprint, gboolean baseline, gint64 now_ms)
{
    if (!db_run(
            store,
            "UPDATE jobs SET next = 'wait', state = 'running', started_ms = coalesce(started_ms, ?)"
            " WHERE id = ? AND next = ? AND ended_ms IS NULL",
            "lls", now_ms, job->id, job->next))
        return 0;
    gint64 id =
        db_insert(store,
                  "INSERT INTO attempts (job_id, side, commit_id, fingerprint, baseline, host,"
                  " plan, stage, started_ms) VALUES (?, ?, ?, ?, ?, ?, ?, 'checkout', ?)",
                  "lsssissl", job->id, job->next, job->next_commit, fingerprint, baseline, host,
                  job->next_plan, now_ms);
    if (strcmp(job->next, "head") == 0) {
        db_run(store, "UPDATE jobs SET attempt_id = ?, phase = NULL WHERE id = ?", "ll", id,
               job->id);
        db_run(store, "DELETE FROM findings WHERE job_id = ?", "l", job->id);
    }
    db_run(store,
           "UPDATE runs SET state = 'running', started_ms = coalesce(started_ms, ?) WHERE id = ?",
           "ll", now_ms, job->run_id);
    db_run(store,
           "UPDATE runs SET turn_ms = ?2 WHERE id IN (SELECT ?1 UNION SELECT other.id"
           " FROM runs AS own CROSS JOIN runs AS other USING (repo_id, pr)"
           " WHERE own.id = ?1 AND other.ended_ms IS NULL)",
           "ll", job->run_id, now_ms);
    if (baseline)
        alert_sharers(store, id);
    requests_touch_run(store, job->run_id);
    return id;
}

/* Only the front is told, to spare the forge's budget. */
void schedule_touch_queue(Store *store)
{
    db_run(store,
           "UPDATE pulls SET revision = revision + 1 WHERE (repo_id, number) IN"
           " (SELECT repo_id, pr FROM jobs JOIN runs ON runs.id = run_id"
           "  WHERE jobs.ended_ms IS NULL AND next = 'head'"
           "  GROUP BY runs.id ORDER BY " DB_RUN_TURN " LIMIT 20)",
           "");
}

void schedule_set_stage(Store *store, gint64 attempt_id, const char *stage)
{
    db_run(store, "UPDATE attempts SET stage = ? WHERE id = ?", "sl", stage, attempt_id);
}

void schedule_set_task(Store *store, const AttemptRow *attempt, const char *task)
{
    db_run(store, "UPDATE attempts SET task = ? WHERE id = ?", "sl", task, attempt->id);
    db_run(store, "UPDATE jobs SET next = 'decide' WHERE id = ? AND ended_ms IS NULL", "l",
           attempt->job_id);
}

void schedule_end_attempt(Store *store, const AttemptRow *attempt, const char *outcome,
                          const char *message, gint64 now_ms)
{
    db_run(store,
           "UPDATE attempts SET outcome = ?, message = ?, ended_ms = ?,"
           " stage = CASE stage WHEN 'closed' THEN stage ELSE 'closing' END"
           " WHERE id = ? AND outcome IS NULL",
           "ssll", outcome, message, now_ms, attempt->id);
    schedule_set_task(store, attempt, NULL);
    alert_sharers(store, attempt->id);
}

HostState schedule_host(Store *store, const char *name)
{
    g_autoptr(Rows) rows = db_query(
        store, "SELECT drained, benched_ms IS NOT NULL, probe_ms FROM hosts WHERE name = ?", "s",
        name);

    if (!rows_next(rows))
        return (HostState){0};
    return (HostState){rows_int(rows, 0), rows_int(rows, 1), rows_int(rows, 2)};
}

void schedule_bench_host(Store *store, const char *name, const char *reason, gint64 now_ms,
                         gint64 probe_ms)
{
    if (!reason) {
        db_run(store,
               "UPDATE hosts SET benched_ms = NULL, probe_ms = NULL, reason = NULL"
               " WHERE name = ? AND benched_ms IS NOT NULL",
               "s", name);
        return;
    }
    db_run(store, "INSERT OR IGNORE INTO hosts (name) VALUES (?)", "s", name);
    db_run(store,
           "UPDATE hosts SET benched_ms = coalesce(benched_ms, ?), probe_ms = ?, reason = ?"
           " WHERE name = ?",
           "llss", now_ms, probe_ms, reason, name);
}
