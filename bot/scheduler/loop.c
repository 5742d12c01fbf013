/* The scheduler's step, its sleep, and which runs are in its charge. */
#include "bot/scheduler/scheduler.h"

#include <unistd.h>

#include "bot/scheduler/builds.h"
#include "bot/scheduler/gc.h"
#include "bot/scheduler/host_health.h"
#include "bot/scheduler/runs.h"
#include "bot/scheduler/slots.h"
#include "bot/store/jobs.h"
#include "bot/store/requests.h"
#include "bot/store/runs.h"
#include "bot/util/events.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

/* How soon it notices what another process did to a shared host or run without a wake-up. */
#define POLL_MS 1000
#define FULL_SCAN_MS 60000

struct Scheduler {
    StepContext step;
    GHashTable *checkouts;
    GHashTable *builds;
    GHashTable *probes;
    Gc gc;
    gint64 full_scan_at_ms; /* monotonic */
};

static void close_lock(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
}

Scheduler *scheduler_new(Config *config, Store *store, ScheduleMode mode)
{
    Scheduler *scheduler = g_new(Scheduler, 1);

    *scheduler = (Scheduler){.step = {.config = config_ref(config),
                                      .store = store,
                                      .workers = workers_new(store_dir(store)),
                                      .mode = mode,
                                      .owned = g_hash_table_new_full(NULL, NULL, NULL, close_lock),
                                      .foreign = g_hash_table_new(NULL, NULL)},
                             .checkouts = runs_table_new(),
                             .builds = builds_table_new(),
                             .probes = host_health_table_new()};
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    if (!scheduler)
        return;
    watched_clear(&scheduler->gc.process);
    g_hash_table_unref(scheduler->probes);
    g_hash_table_unref(scheduler->builds);
    g_hash_table_unref(scheduler->checkouts);
    workers_free(scheduler->step.workers);
    g_hash_table_unref(scheduler->step.foreign);
    g_hash_table_unref(scheduler->step.owned);
    config_unref(scheduler->step.config);
    g_free(scheduler);
}

void scheduler_reload(Scheduler *scheduler, Config *config)
{
    Config *old = scheduler->step.config;

    scheduler->step.config = config_ref(config);
    config_unref(old);
}

gboolean scheduler_own(Scheduler *scheduler, gint64 run_id, GError **error)
{
    g_autofree char *dir = store_run_dir(scheduler->step.store, run_id);
    g_autofree char *path = g_build_filename(dir, "owner.lock", NULL);
    int lock = files_make_dir(dir, error) ? files_lock(path, FALSE, error) : -1;

    if (lock >= 0)
        g_hash_table_insert(scheduler->step.owned, GSIZE_TO_POINTER(run_id), GINT_TO_POINTER(lock));
    return lock >= 0;
}

/* A local run whose `mpitally run` has died would hold its hosts for ever. */
static gboolean adopt_orphans(Scheduler *scheduler, GError **error)
{
    StepContext *step = &scheduler->step;
    g_autoptr(GArray) ids = runs_open_local(step->store);

    if (!store_check(step->store, error))
        return FALSE;
    g_hash_table_remove_all(step->foreign);
    for (guint i = 0; i < ids->len; i++) {
        gint64 id = g_array_index(ids, gint64, i);
        if (g_hash_table_contains(step->owned, GSIZE_TO_POINTER(id)))
            continue;
        if (!scheduler_own(scheduler, id, NULL)) {
            g_hash_table_add(step->foreign, GSIZE_TO_POINTER(id));
            step_again_by(step, clock_steady_ms() + POLL_MS);
            continue;
        }
        store_begin(step->store);
        requests_cancel_run(step->store, id, "its `mpitally run` has gone");
        if (!step_commit(step, error)) {
            g_hash_table_remove(step->owned, GSIZE_TO_POINTER(id));
            return FALSE;
        }
    }
    return TRUE;
}

/* Sets *all_asked unless some new job has yet to ask for its first build. */
static gboolean plan_changed_jobs(StepContext *step, gboolean *all_asked, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_to_plan(step->store);

    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        if (!step_is_in_charge(step, job->run_id))
            continue;
        *all_asked &= job->state != STATE_QUEUED;
        if (!workers_have_job(step->workers, job->id))
            workers_update_job(step->workers, job->id);
    }
    return store_check(step->store, error);
}

static gboolean run_is_over(gpointer run_id, G_GNUC_UNUSED gpointer lock, gpointer store)
{
    return !runs_is_busy(store, (gint64)GPOINTER_TO_SIZE(run_id)) && store_check(store, NULL);
}

/* One failing part does not hold up the others: cleaning up may be what frees a full disk. */
static gboolean run_parts(Scheduler *scheduler, GError **error)
{
    StepContext *step = &scheduler->step;
    gboolean full_scan = clock_steady_ms() >= scheduler->full_scan_at_ms;

    if (full_scan)
        scheduler->full_scan_at_ms = clock_steady_ms() + FULL_SCAN_MS;
    if (!adopt_orphans(scheduler, error))
        return FALSE;
    gboolean fine = runs_step(step, scheduler->checkouts, error);
    fine &= builds_step(step, scheduler->builds, full_scan, fine ? error : NULL);
    gboolean all_asked = TRUE;
    fine &= plan_changed_jobs(step, &all_asked, fine ? error : NULL);
    /* Otherwise the job whose worker is quickest would take another's turn. */
    if (all_asked)
        fine &= slots_step(step, fine ? error : NULL);
    fine &= workers_step(step->workers, step->config, &step->changed, fine ? error : NULL);
    fine &= host_health_step(step, scheduler->probes, fine ? error : NULL);
    gc_step(step, &scheduler->gc);
    g_hash_table_foreach_remove(step->owned, run_is_over, step->store);
    return fine;
}

gboolean scheduler_step(Scheduler *scheduler, gint64 now_ms, GError **error)
{
    StepContext *step = &scheduler->step;

    step->now_ms = now_ms;
    step->changed = FALSE;
    step->due_ms = clock_steady_ms() + FULL_SCAN_MS;

    gboolean fine = run_parts(scheduler, error);
    if (step->changed)
        wake_send(store_dir(step->store), WAKE_PUBLISHER);
    if (!fine || step->changed)
        step_again_by(step, clock_steady_ms() + (fine ? 0 : POLL_MS));
    return fine;
}

void scheduler_wait(Scheduler *scheduler, gint64 max_ms)
{
    gint64 wait_ms = scheduler->step.due_ms - clock_steady_ms();
    events_wait(MIN(wait_ms, max_ms));
}

gboolean scheduler_is_idle(Scheduler *scheduler)
{
    const StepContext *step = &scheduler->step;

    if (step->changed || g_hash_table_size(step->owned) > 0 || !workers_are_idle(step->workers))
        return FALSE;
    gboolean busy = step->mode != SCHEDULE_OWN && runs_is_busy(step->store, 0);
    return store_check(step->store, NULL) && !busy;
}
