/* Looks after the state's disk: says when it is full, and has the daemon run `mpitally gc` now and
 * then, in a child, since removing large trees takes time. */
#include "bot/scheduler/internal.h"

#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define HOUR_MS ((gint64)3600 * 1000)

static void watch_disk(Scheduler *scheduler)
{
    const char *dir = store_dir(scheduler->store);
    gboolean cramped = !files_has_room(dir, 0);

    if (cramped && !scheduler->cramped)
        log_line("the disk of %s is full, or nearly so; what does not fit waits for room", dir);
    else if (!cramped && scheduler->cramped)
        log_line("the disk of %s has room again", dir);
    scheduler->cramped = cramped;
}

gboolean upkeep_step(Scheduler *scheduler, G_GNUC_UNUSED GError **error)
{
    watch_disk(scheduler);
    if (scheduler->mode != SCHEDULE_FOREVER)
        return TRUE;

    const Config *config = scheduler->config;
    Subprocess *child = &scheduler_worker(scheduler, "gc")->child;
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
        scheduler_due(scheduler, child->retry_ms);
    return TRUE;
}
