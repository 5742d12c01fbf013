/* Probes benched hosts when their time has come, and puts those that are fit back to work. */
#include "bot/scheduler/internal.h"

#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

static gboolean record(Scheduler *scheduler, const HostSpec *host, const char *problem,
                       GError **error)
{
    store_begin(scheduler->store);
    if (schedule_host(scheduler->store, host->name).benched)
        schedule_bench_host(scheduler->store, host->name, problem, scheduler->now_ms,
                            scheduler->now_ms + scheduler->config->bench_ms);
    if (!problem)
        log_line("host %s is fit again", host->name);
    return scheduler_commit(scheduler, error);
}

static gboolean probe(Scheduler *scheduler, const HostSpec *host, const char *dir, GError **error)
{
    Worker *worker = scheduler_worker(scheduler, "probe %s", host->name);
    g_autoptr(GError) unreadable = NULL;

    if (!g_file_test(dir, G_FILE_TEST_IS_DIR) &&
        !order_write(scheduler, dir, "probe", host, NULL, NULL, error))
        return FALSE;
    gboolean ended = build_dir_has_ended(dir);
    g_autoptr(CollectorResult) result = build_dir_read_result(dir, 0, &unreadable);
    if ((result || unreadable) && !ended && !worker->told) {
        if (!build_dir_finish(dir, FALSE, error))
            return FALSE;
        worker->told = TRUE;
        subprocess_nudge(&worker->child);
    }
    g_autofree char *trouble = collector_keep(scheduler, worker, dir);
    if (!trouble && !ended) {
        if (build_dir_has_ended(dir))
            scheduler_due(scheduler, 0);
        return TRUE;
    }

    const char *problem = trouble ? trouble : "the probe ended without a result";
    if (result)
        problem = result->outcome == OUTCOME_DONE ? NULL : result->message;
    subprocess_clear(&worker->child);
    worker->told = FALSE;
    return files_remove_tree(dir, error) && record(scheduler, host, problem, error);
}

gboolean bench_step(Scheduler *scheduler, GError **error)
{
    const Config *config = scheduler->config;

    for (guint i = 0; scheduler->mode != SCHEDULE_OWN && i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        HostState state = schedule_host(scheduler->store, host->name);
        g_autofree char *dir = g_build_filename(config->state_dir, "probes", host->name, NULL);
        gint64 wait_ms = state.probe_ms - scheduler->now_ms;
        /* Further off than it can be means that the clock was set back. */
        gboolean due = state.benched && (wait_ms <= 0 || wait_ms > config->bench_ms);

        if (due || g_file_test(dir, G_FILE_TEST_IS_DIR)) {
            if (!probe(scheduler, host, dir, error))
                return FALSE;
        } else if (state.benched) {
            scheduler_due(scheduler, clock_steady_ms() + wait_ms);
        }
    }
    return store_check(scheduler->store, error);
}
