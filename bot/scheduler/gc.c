/* gc runs in a child, since removing large trees takes time. */
#include "bot/scheduler/gc.h"

#include "bot/util/log.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define HOUR_MS ((gint64)3600 * 1000)

static void watch_disk(const char *dir, Gc *gc)
{
    gboolean low = !files_has_room(dir, 0);

    if (low && !gc->disk_low)
        log_line("the disk of %s is full, or nearly so; jobs wait for free space", dir);
    else if (!low && gc->disk_low)
        log_line("the disk of %s has room again", dir);
    gc->disk_low = low;
}

void gc_drop_kept_builds(StepContext *step)
{
    for (guint i = 0; i < step->config->hosts->len; i++) {
        g_autofree char *dir =
            kept_builds_in_state(step->config->hosts->pdata[i], store_dir(step->store));
        workers_discard(step->workers, dir, NULL);
    }
}

void gc_step(StepContext *step, Gc *gc)
{
    watch_disk(store_dir(step->store), gc);
    if (gc->disk_low)
        gc_drop_kept_builds(step);
    if (step->mode != SCHEDULE_FOREVER)
        return;

    g_autoptr(Child) ended = watched_take_ended(&gc->process);
    if (ended && ended->output->len)
        log_line("%s", ended->output->str);
    if (!gc->process.child && clock_steady_ms() >= gc->due_ms) {
        const char *words[] = {"gc", "--quiet", "--config", step->config->path, NULL};
        g_autoptr(GError) error = NULL;
        if (!watched_start(&gc->process, words, "", &error))
            log_line("cannot start gc: %s", error->message);
        gc->due_ms = clock_steady_ms() + CLAMP(step->config->retention.logs_ms, 1000, HOUR_MS);
    }
    if (!gc->process.child)
        step_again_by(step, gc->due_ms);
}
