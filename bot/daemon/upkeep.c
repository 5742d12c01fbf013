/* Has the daemon run `mpitally gc` now and then, in a child, since removing large trees takes time.
 */
#include "bot/daemon/engine.h"

#include "bot/base/log.h"
#include "mpitally/clock.h"

#define HOUR_MS ((gint64)3600 * 1000)

gboolean upkeep_step(Scheduler *scheduler, G_GNUC_UNUSED GError **error)
{
    if (scheduler->mode != SCHEDULE_FOREVER)
        return TRUE;

    const Config *config = scheduler->config;
    Subprocess *child = &engine_worker(scheduler, "gc")->child;
    if (subprocess_take_exit(child) && g_str_has_prefix(child->said->str, "Removed"))
        log_line("%s", child->said->str);
    if (!child->pid && clock_steady_ms() >= child->retry_ms) {
        g_autofree char *argument = g_strconcat("--config=", config->path, NULL);
        g_autoptr(GError) failure = NULL;
        if (!subprocess_start(child, (const char *[]){"gc", argument, NULL}, ORPHAN_IS_KILLED,
                              &failure))
            log_line("cannot start gc: %s", failure->message);
        child->retry_ms = clock_steady_ms() + CLAMP(config->retention.logs_ms, 1000, HOUR_MS);
    }
    if (!child->pid)
        engine_due(scheduler, child->retry_ms);
    return TRUE;
}
