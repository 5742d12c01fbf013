/* Takes each attempt through its stages: checkout, running, closing. The database moves first and
 * the job folder follows, so whatever is done twice after a crash is harmless. */
#include "bot/scheduler/internal.h"

#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define COLLECTOR_TRIES 9
#define COLLECTOR_RETRY_MS 50
/* A collector that lasted this long was not failing at its start. */
#define COLLECTOR_SETTLED_MS 10000
/* Worker.told is the latest task that was written, or this. */
#define TOLD_TO_END (-1)

static gboolean start_collector(Subprocess *child, const char *dir, GError **error)
{
    return subprocess_start(child, (const char *[]){"collect", "--wait", dir, NULL},
                            ORPHAN_SEES_END_OF_INPUT, error);
}

char *collector_keep(Scheduler *scheduler, Worker *worker, const char *dir)
{
    Subprocess *child = &worker->child;
    g_autoptr(GError) error = NULL;

    if (subprocess_take_exit(child) && !build_dir_has_ended(dir)) {
        if (clock_steady_ms() - child->started_ms > COLLECTOR_SETTLED_MS)
            child->failures = 0;
        /* A full disk is waited out. */
        if (!files_has_room(dir, 0))
            child->failures = MIN(child->failures, COLLECTOR_TRIES - 2);
        subprocess_back_off(child, COLLECTOR_RETRY_MS);
    }
    if (child->pid || build_dir_has_ended(dir))
        return NULL;
    if (child->failures >= COLLECTOR_TRIES) {
        g_autofree char *how = subprocess_describe_exit(child);
        child->failures = 0;
        return g_strdup_printf("the collector keeps failing (it %s); see the daemon's log", how);
    }
    if (clock_steady_ms() >= child->retry_ms && !start_collector(child, dir, &error)) {
        log_line("cannot start a collector: %s", error->message);
        subprocess_back_off(child, COLLECTOR_RETRY_MS);
    }
    subprocess_nudge(child);
    if (!child->pid)
        scheduler_due(scheduler, child->retry_ms);
    return NULL;
}

static Worker *collector_of(Scheduler *scheduler, gint64 attempt_id)
{
    return scheduler_worker(scheduler, "collect %" G_GINT64_FORMAT, attempt_id);
}

static Worker *checkout_of(Scheduler *scheduler, gint64 attempt_id)
{
    return scheduler_worker(scheduler, "lay %" G_GINT64_FORMAT, attempt_id);
}

void attempt_cancel(Scheduler *scheduler, const AttemptRow *attempt, const char *message)
{
    schedule_end_attempt(scheduler->store, attempt, "cancelled", message, scheduler->now_ms);
    collector_of(scheduler, attempt->id)->resting = FALSE;
}

static gboolean end(Scheduler *scheduler, const AttemptRow *attempt, const char *outcome,
                    const char *message, GError **error)
{
    store_begin(scheduler->store);
    schedule_end_attempt(scheduler->store, attempt, outcome, message, scheduler->now_ms);
    return scheduler_commit(scheduler, error);
}

static gboolean enter(Scheduler *scheduler, const AttemptRow *attempt, const char *stage,
                      GError **error)
{
    store_begin(scheduler->store);
    schedule_set_stage(scheduler->store, attempt->id, stage);
    return scheduler_commit(scheduler, error);
}

typedef struct {
    const Work *work;
    const AttemptRow *attempt;
    const char *dir;
} Laying;

static cJSON *lay_request(const CheckoutRemote *remote, gconstpointer data)
{
    const Laying *laying = data;
    const RunRow *run = laying->work->run;
    g_autofree char *tree = build_dir_tree(laying->dir);
    g_autofree char *sources = build_dir_sources(laying->dir);

    /* A failure here is the checkout's to report. */
    files_make_dir(laying->dir, NULL);
    return checkout_lay_request(
        remote, laying->attempt->commit, is(laying->attempt->side, "bisect") ? run->base : NULL,
        laying->work->config->spec->sources, json_get(run->pin, "sources"), tree, sources);
}

static gboolean check_out(Scheduler *scheduler, const AttemptRow *attempt, const char *dir,
                          GError **error)
{
    g_autoptr(Work) work = work_load(scheduler, attempt->job_id);
    const HostSpec *host = config_find_host(scheduler->config, attempt->host);

    if (!work)
        return store_check(scheduler->store, error);
    if (!host || !work->config)
        return end(scheduler, attempt, "site_error", "it is no longer in the configuration", error);

    /* A database from a backup hands out numbers whose folders may still hold others' results. */
    Worker *worker = checkout_of(scheduler, attempt->id);
    if (!worker->told && !files_remove_tree(dir, error))
        return FALSE;
    worker->told = TRUE;
    Subprocess *collector = &collector_of(scheduler, attempt->id)->child;
    if (host->kind != HOST_JENKINS) {
        const Laying laying = {work, attempt, dir};
        g_autoptr(cJSON) answer = fetch_step(scheduler, worker, work->run, lay_request, &laying);
        g_autofree char *conflict = fetch_conflict(answer, work->run->branch);
        const char *problem = conflict ? conflict : json_string(answer, "error");
        /* It loads its libraries while the tree is laid out, and waits for a nudge. */
        if (!collector->pid && !collector->exited)
            start_collector(collector, dir, NULL);
        if (!answer)
            return TRUE;
        if (problem)
            return end(scheduler, attempt,
                       conflict || json_bool(answer, "code_fault") ? "conflict" : "site_error",
                       problem, error);
    }
    g_autofree char *name = g_strdup_printf("%" G_GINT64_FORMAT, attempt->id);
    if (!order_write(scheduler, dir, name, host, work, attempt, error) ||
        !enter(scheduler, attempt, "running", error))
        return FALSE;
    subprocess_nudge(collector);
    return TRUE;
}

static gboolean record(Scheduler *scheduler, const AttemptRow *attempt,
                       const CollectorResult *result, GError **error)
{
    store_begin(scheduler->store);
    g_autoptr(Work) work = work_load(scheduler, attempt->job_id);
    if (work)
        tasks_record(work, attempt, result);
    return scheduler_commit(scheduler, error);
}

static gboolean follow(Scheduler *scheduler, const AttemptRow *attempt, const char *dir,
                       GError **error)
{
    Worker *worker = collector_of(scheduler, attempt->id);
    g_autoptr(GError) unreadable = NULL;
    /* Asked first: a collector leaves its last result before it ends. */
    gboolean ended = build_dir_has_ended(dir);
    g_autoptr(CollectorResult) result =
        build_dir_read_result(dir, attempt->task_number, &unreadable);

    if (result) {
        worker->child.failures = 0;
        if (!record(scheduler, attempt, result, error))
            return FALSE;
        build_dir_drop_result(dir, attempt->task_number);
        return TRUE;
    }
    if (unreadable || ended || !g_file_test(dir, G_FILE_TEST_IS_DIR))
        return end(scheduler, attempt, "site_error",
                   unreadable ? unreadable->message : "the job ended without a result", error);
    if (worker->told != attempt->task_number) {
        if (!tasks_write(scheduler->store, attempt, dir, error))
            return FALSE;
        worker->told = attempt->task_number;
        subprocess_nudge(&worker->child);
    }
    g_autofree char *problem = collector_keep(scheduler, worker, dir);
    worker->resting = worker->child.pid != 0;
    return !problem || end(scheduler, attempt, "site_error", problem, error);
}

static gboolean tell_to_end(Scheduler *scheduler, const AttemptRow *attempt, const char *dir,
                            GError **error)
{
    if (is(attempt->outcome, "cancelled"))
        return build_dir_cancel(dir, error);
    gboolean failed =
        !is(attempt->outcome, "done") || ledger_has_failures(scheduler->store, attempt->id);
    return store_check(scheduler->store, error) && build_dir_finish(dir, failed, error);
}

static gboolean close_down(Scheduler *scheduler, const AttemptRow *attempt, const char *dir,
                           GError **error)
{
    Worker *worker = collector_of(scheduler, attempt->id);

    if (worker->told != TOLD_TO_END && !build_dir_has_ended(dir)) {
        g_autoptr(BuildRequest) order = build_dir_read_request(dir, NULL);
        if (!order) {
            /* It never got past its checkout, which must stop before its files can go. */
            subprocess_clear(&checkout_of(scheduler, attempt->id)->child);
            files_remove_tree(dir, NULL);
            return enter(scheduler, attempt, "closed", error);
        }
        if (!tell_to_end(scheduler, attempt, dir, error))
            return FALSE;
        worker->told = TOLD_TO_END;
        subprocess_nudge(&worker->child);
    }
    g_autofree char *problem = collector_keep(scheduler, worker, dir);
    if (problem)
        log_line("run %" G_GINT64_FORMAT ": %s is not cleaned up: %s", attempt->run_id,
                 attempt->host, problem);
    worker->resting = worker->child.pid != 0;
    /* Its collector has nothing left to do but exit, and is reaped first. */
    return worker->child.pid || !(problem || build_dir_has_ended(dir)) ||
           enter(scheduler, attempt, "closed", error);
}

static gboolean advance(Scheduler *scheduler, gint64 attempt_id, GError **error)
{
    g_autoptr(AttemptRow) attempt = schedule_attempt(scheduler->store, attempt_id);

    if (!attempt || !scheduler_in_charge(scheduler, attempt->run_id))
        return store_check(scheduler->store, error);
    g_autofree char *dir = store_attempt_dir(scheduler->store, attempt->run_id, attempt->id);
    if (is(attempt->stage, "checkout"))
        return check_out(scheduler, attempt, dir, error);
    if (is(attempt->stage, "running"))
        return follow(scheduler, attempt, dir, error);
    return close_down(scheduler, attempt, dir, error);
}

gboolean attempts_step(Scheduler *scheduler, GError **error)
{
    g_autoptr(GArray) ids = schedule_open_attempts(scheduler->store);
    gboolean fine = store_check(scheduler->store, error);

    for (guint i = 0; i < ids->len; i++) {
        gint64 id = g_array_index(ids, gint64, i);
        if (!collector_of(scheduler, id)->resting)
            fine &= advance(scheduler, id, fine ? error : NULL);
    }
    return fine;
}
