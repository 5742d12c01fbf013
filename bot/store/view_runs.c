/* Reads runs, jobs, builds and pull requests for the report. */
#include "bot/store/view.h"

#include <string.h>

#include "bot/store/builds.h"
#include "bot/store/overrides.h"
#include "bot/store/progress.h"
#include "bot/store/row_reader.h"
#include "bot/store/view_results.h"

static void add_builds(Store *store, ReportJob *job)
{
    g_ptr_array_unref(job->builds);
    job->builds = builds_of_job(store, job->id);
    for (guint i = job->builds->len; i-- > 0;) {
        const Build *build = job->builds->pdata[i];
        if (build->id == job->build_id)
            job->host = g_strdup(build->host);
        if (!build->host)
            g_ptr_array_remove_index(job->builds, i);
    }
}

Build *view_base_build(Store *store, const ReportJob *job)
{
    gint64 id = db_int(store,
                       "SELECT builds.id FROM builds JOIN jobs ON jobs.id = job_id"
                       " WHERE baseline AND commit_id = ? AND host IS NOT NULL"
                       " AND fingerprint = (SELECT fingerprint FROM builds WHERE id = ?)"
                       " AND jobs.name = ? ORDER BY job_id = ? DESC,"
                       " outcome IN ('done', 'build_failed') DESC, builds.id DESC",
                       "slsl", job->base, job->build_id, job->name, job->id);
    return builds_load(store, id);
}

static void set_variant(ReportJob *job, const char *text)
{
    if (!text || !*text)
        return;
    g_autoptr(cJSON) holder = cJSON_CreateObject();
    cJSON *values = json_parse(text, strlen(text), NULL);

    /* Even one that cannot be read must not pass for the plain job. */
    if (cJSON_GetArraySize(values) == 0) {
        cJSON_Delete(values);
        values = cJSON_CreateStringArray(&text, 1);
    }
    cJSON_AddItemToObject(holder, "values", values);
    g_strfreev(job->variant);
    job->variant = json_strv(holder, "values");
}

#define SELECT_JOBS                                                                                \
    "SELECT jobs.id, run_id, pr, branch, base, kind = 'import', name, variant, only, only_suite,"  \
    " only_ranks, failed_only, repeat, whole, jobs.state, phase, jobs.message, base_note,"         \
    " build_id, jobs.started_ms, jobs.ended_ms, runs.message, shake,"                              \
    " CASE WHEN subject != 'working_tree' THEN head END, merged != head,"                          \
    " (SELECT clone_url FROM repos WHERE id = repo_id)"                                            \
    " FROM runs JOIN jobs ON run_id = runs.id"

static ReportJob *read_job(Rows *rows)
{
    ReportJob *job = report_job_new();

    job->id = rows_int(rows, 0);
    job->run_id = rows_int(rows, 1);
    job->pr = rows_int(rows, 2);
    job->branch = rows_dup(rows, 3);
    job->base = rows_dup(rows, 4);
    job->imported = rows_int(rows, 5);
    job->name = rows_dup(rows, 6);
    set_variant(job, rows_text(rows, 7));
    job->only = rows_dup(rows, 8);
    job->only_suite = rows_dup(rows, 9);
    job->only_ranks = rows_int(rows, 10);
    job->failed_only = rows_int(rows, 11);
    job->repeat = rows_int(rows, 12);
    job->whole = rows_int(rows, 13);
    job->state = job_state_parse(rows_text(rows, 14));
    job->phase = rows_dup(rows, 15);
    job->message = rows_dup(rows, 16);
    job->base_note = rows_dup(rows, 17);
    job->build_id = rows_int(rows, 18);
    job->started_ms = rows_int(rows, 19);
    job->ended_ms = rows_int(rows, 20);
    job->shake = rows_int(rows, 22);
    job->head = rows_dup(rows, 23);
    job->merges = rows_int(rows, 24);
    job->clone_url = rows_dup(rows, 25);
    /* What ends a whole run before its jobs start, such as a conflict, is told on the run. */
    if (!job->message && !job->build_id && job->state >= STATE_FAILED)
        job->message = rows_dup(rows, 21);
    return job;
}

/* Numbers the queued ones among jobs, in the order in which the whole site's runs take turns.
 */
static void add_queue_places(Store *store, GPtrArray *jobs)
{
    g_autoptr(GHashTable) queued = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (job->state == STATE_QUEUED)
            g_hash_table_insert(queued, &job->id, job);
    }
    if (g_hash_table_size(queued) == 0)
        return;
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT jobs.id FROM runs INDEXED BY runs_open CROSS JOIN jobs ON run_id = runs.id"
                 " WHERE runs.ended_ms IS NULL AND jobs.state = 'queued'"
                 " ORDER BY row_number() OVER (PARTITION BY run_id ORDER BY jobs.id), " DB_RUN_TURN
                 ", jobs.id",
                 "");
    for (int place = 1; rows_next(rows); place++) {
        gint64 id = rows_int(rows, 0);
        ReportJob *job = g_hash_table_lookup(queued, &id);
        if (job)
            job->queue_place = place;
    }
}

static void add_jobs(Store *store, Rows *rows, ReportDepth depth, GPtrArray *jobs)
{
    while (rows_next(rows)) {
        ReportJob *job = read_job(rows);
        g_ptr_array_add(jobs, job);
        add_builds(store, job);
        view_job_results(store, job, depth);
        overrides_apply(store, job);
        progress_load(store, job);
    }
    add_queue_places(store, jobs);
}

GPtrArray *view_commit_jobs(Store *store, gint64 repo_id, const char *head, ReportDepth depth)
{
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)report_job_free);
    g_autoptr(Rows) rows = db_query(store,
                                    SELECT_JOBS " WHERE repo_id = ? AND head = ?"
                                                " AND kind IN ('pull', 'import') ORDER BY +jobs.id",
                                    "ls", repo_id, head);
    add_jobs(store, rows, depth, jobs);
    return jobs;
}

/* Whether an override has left no job that did not pass. */
static gboolean is_overridden(const GPtrArray *jobs)
{
    gboolean any = FALSE;

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        if (job->state != STATE_PASSED)
            return FALSE;
        any |= job->override_id != 0;
    }
    return any;
}

GArray *view_commit_runs(Store *store, gint64 repo_id, const char *head, Subject subject)
{
    return db_ints(store,
                   "SELECT id FROM runs INDEXED BY runs_by_head WHERE repo_id = ? AND head = ? AND "
                   "subject = ? ORDER BY id",
                   "lss", repo_id, head, subject_name(subject));
}

Report *view_run(Store *store, gint64 run_id, ReportDepth depth)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT runs.repo_id, repos.name, kind, pr, title, url, branch, runs.head, base, merged,"
        " source_dir, requester, cause, state, message, created_ms, started_ms, ended_ms, subject"
        " FROM runs JOIN repos ON repos.id = runs.repo_id"
        " LEFT JOIN pulls ON pulls.repo_id = runs.repo_id AND number = pr WHERE runs.id = ?",
        "l", run_id);
    if (!rows_next(rows))
        return NULL;

    Report *report = report_new();
    report->id = run_id;
    report->repo_id = rows_int(rows, 0);
    report->repo = rows_dup(rows, 1);
    report->kind = run_kind_parse(rows_text(rows, 2));
    report->pr = rows_int(rows, 3);
    report->title = rows_dup(rows, 4);
    report->url = rows_dup(rows, 5);
    report->branch = rows_dup(rows, 6);
    report->head = rows_dup(rows, 7);
    report->base = rows_dup(rows, 8);
    report->merged = rows_dup(rows, 9);
    report->source_dir = rows_dup(rows, 10);
    report->requester = rows_dup(rows, 11);
    report->cause = rows_dup(rows, 12);
    report->state = job_state_parse(rows_text(rows, 13));
    report->message = rows_dup(rows, 14);
    report->created_ms = rows_int(rows, 15);
    report->started_ms = rows_int(rows, 16);
    report->ended_ms = rows_int(rows, 17);
    report->subject = subject_parse(rows_text(rows, 18));

    g_autoptr(Rows) jobs =
        db_query(store, SELECT_JOBS " WHERE runs.id = ? ORDER BY jobs.id", "l", run_id);
    add_jobs(store, jobs, depth, report->jobs);
    if (report->state == STATE_FAILED && is_overridden(report->jobs))
        report->state = STATE_PASSED;
    return report;
}

#define AND_UNFINISHED                                                                             \
    " ORDER BY id DESC LIMIT ?3) UNION SELECT id FROM runs INDEXED BY runs_open"                   \
    " WHERE ended_ms IS NULL AND ?1 IN (0, repo_id) AND ?2 IN (0, pr) ORDER BY 1 DESC"

GArray *view_run_ids(Store *store, gint64 repo_id, gint64 pr, int limit)
{
    return db_ints(
        store,
        pr ? "SELECT id FROM (SELECT id FROM runs WHERE repo_id = ?1 AND pr = ?2" AND_UNFINISHED
        : repo_id ? "SELECT id FROM (SELECT id FROM runs WHERE repo_id = ?1" AND_UNFINISHED
                  : "SELECT id FROM (SELECT id FROM runs" AND_UNFINISHED,
        "lli", repo_id, pr, limit);
}

gint64 view_usual_ms(Store *store, gint64 repo_id, const char *job)
{
    /* The median, of runs that got past the build. Those with a hang or a crash count only where
     * all had one, and there are several. */
    return db_int(
        store,
        "WITH last AS (SELECT jobs.ended_ms - jobs.started_ms AS ms,"
        "  (SELECT total(error) > 0 FROM suite_runs WHERE build_id = builds.id) AS odd"
        "  FROM jobs CROSS JOIN runs ON runs.id = run_id"
        "  CROSS JOIN builds ON builds.id = jobs.build_id"
        "  WHERE name = ? AND repo_id = ? AND kind != 'import' AND whole AND only IS NULL"
        "  AND NOT failed_only AND repeat = 1 AND NOT shake AND outcome = 'done' AND ms > 0"
        "  AND jobs.state IN ('passed', 'failed') ORDER BY jobs.id DESC LIMIT 5),"
        " usual AS (SELECT ms FROM last"
        "  WHERE NOT odd OR (SELECT min(odd) AND count(*) >= 3 FROM last))"
        " SELECT ms FROM usual ORDER BY ms LIMIT 1"
        " OFFSET (SELECT (count(*) - 1) / 2 FROM usual)",
        "sl", job, repo_id);
}

#define SELECT_PULLS "SELECT number, open, title, author, url, head, base_ref FROM pulls"

DEFINE_ROW_READER(read_pull, PullView, FIELD(number), FIELD(open), FIELD(title), FIELD(author),
                  FIELD(url), FIELD(head), FIELD(base_ref))

PullView *view_pull(Store *store, gint64 repo_id, gint64 number)
{
    Rows *rows =
        db_query(store, SELECT_PULLS " WHERE repo_id = ? AND number = ?", "ll", repo_id, number);
    return rows_first(rows, read_pull);
}

GPtrArray *view_open_pulls_at(Store *store, gint64 repo_id, const char *head)
{
    Rows *rows = db_query(
        store,
        SELECT_PULLS
        " INDEXED BY pulls_open_by_head WHERE repo_id = ? AND head = ? AND open ORDER BY number",
        "ls", repo_id, head);
    return rows_all(rows, read_pull, g_free);
}

GPtrArray *view_milestone(Store *store, gint64 repo_id, const char *milestone)
{
    Rows *rows = db_query(
        store,
        SELECT_PULLS " WHERE repo_id = ? AND open AND milestone = ? COLLATE NOCASE ORDER BY number",
        "ls", repo_id, milestone);
    return rows_all(rows, read_pull, g_free);
}

GStrv view_milestone_names(Store *store, gint64 repo_id)
{
    return db_strv(store, "SELECT DISTINCT milestone FROM pulls WHERE repo_id = ? ORDER BY 1", "l",
                   repo_id);
}

char *view_previous_head(Store *store, gint64 repo_id, gint64 pr, const char *head)
{
    return db_text(store,
                   "SELECT head FROM runs WHERE repo_id = ? AND pr = ? AND head != ?"
                   " AND kind IN ('pull', 'import') AND EXISTS (SELECT 1 FROM jobs"
                   "  WHERE run_id = runs.id AND (state IN ('passed', 'failed', 'error')"
                   "  OR EXISTS (SELECT 1 FROM findings WHERE job_id = jobs.id AND blocking)))"
                   " ORDER BY id DESC LIMIT 1",
                   "lls", repo_id, pr, head);
}

gint64 view_bisect_id(Store *store, gint64 repo_id, gint64 pr, const char *head)
{
    return db_int(store,
                  "SELECT id FROM runs WHERE repo_id = ? AND pr = ? AND head = ?"
                  " AND kind = 'bisect' ORDER BY id DESC LIMIT 1",
                  "lls", repo_id, pr, head);
}

gboolean view_test_passed(Store *store, gint64 suite_run_id, gint64 name_id)
{
    return db_int(store,
                  "SELECT status IN (0, 5) FROM results WHERE suite_run_id = ? AND name_id = ?",
                  "ll", suite_run_id, name_id) != 0;
}
