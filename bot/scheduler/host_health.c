/* A probe is a build folder with no job. It outlives the daemon, as a build does. */
#include "bot/scheduler/host_health.h"

#include "bot/scheduler/collector.h"
#include "bot/scheduler/request.h"
#include "bot/store/hosts.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

typedef struct {
    WatchedChild collector;
    gboolean told_to_end;
} HostProbe;

static void probe_free(gpointer probe)
{
    watched_clear(&((HostProbe *)probe)->collector);
    g_free(probe);
}

GHashTable *host_health_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, probe_free);
}

static gboolean record_probe(StepContext *step, const char *host, const char *problem,
                             GError **error)
{
    store_begin(step->store);
    if (!problem) {
        hosts_set_healthy(step->store, host);
        log_line("host %s is healthy again", host);
    } else if (hosts_state(step->store, host).unhealthy) {
        hosts_set_unhealthy(step->store, host, problem, step->now_ms,
                            step->now_ms + step->config->host_retry_ms);
    }
    return step_commit(step, error);
}

static gboolean follow_probe(StepContext *step, GHashTable *probes, const HostSpec *host,
                             const char *dir, GError **error)
{
    HostProbe *probe = g_hash_table_lookup(probes, host->name);
    g_autoptr(GError) unreadable = NULL;

    if (!probe) {
        probe = g_new0(HostProbe, 1);
        g_hash_table_insert(probes, g_strdup(host->name), probe);
    }
    if (!g_file_test(dir, G_FILE_TEST_IS_DIR) &&
        !request_write(step, &(BuildContext){.host = host, .dir = dir}, error))
        return FALSE;
    gboolean ended = build_dir_has_ended(dir);
    g_autoptr(CollectorResult) result = build_dir_read_result(dir, 0, &unreadable);
    if ((result || unreadable) && !ended && !probe->told_to_end) {
        if (!build_dir_finish(dir, FALSE, error))
            return FALSE;
        probe->told_to_end = TRUE;
        watched_nudge(&probe->collector);
    }
    g_autofree char *trouble = collector_keep(step, &probe->collector, dir);
    if (!trouble && !ended) {
        if (build_dir_has_ended(dir))
            step_again_by(step, 0);
        return TRUE;
    }

    const char *problem = trouble ? trouble : "the probe ended without a result";
    if (result)
        problem = result->outcome == OUTCOME_DONE ? NULL : result->message;
    g_hash_table_remove(probes, host->name);
    /* It holds no tree, only a few notes. */
    return files_remove_tree(dir, error) && record_probe(step, host->name, problem, error);
}

gboolean host_health_step(StepContext *step, GHashTable *probes, GError **error)
{
    const Config *config = step->config;

    for (guint i = 0; step->mode != SCHEDULE_OWN && i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        HostState state = hosts_state(step->store, host->name);
        g_autofree char *dir = g_build_filename(config->state_dir, "probes", host->name, NULL);
        gint64 wait_ms = state.probe_ms - step->now_ms;
        /* Further off than it can be means that the clock was set back. */
        gboolean due = state.unhealthy && (wait_ms <= 0 || wait_ms > config->host_retry_ms);

        if (due || g_file_test(dir, G_FILE_TEST_IS_DIR)) {
            if (!follow_probe(step, probes, host, dir, error))
                return FALSE;
        } else if (state.unhealthy) {
            step_again_by(step, clock_steady_ms() + wait_ms);
        }
    }
    return store_check(step->store, error);
}
