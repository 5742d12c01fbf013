/* Keeps collectors running. */
#include "bot/scheduler/collector.h"

#include "mpitally/build_dir.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define MAX_FAILURES 9
#define FIRST_RETRY_MS 50
#define LONGEST_RETRY_MS 60000
/* A collector that lasted this long was not failing at its start. */
#define STARTED_WELL_MS 10000

gboolean collector_has_news(WatchedChild *collector)
{
    Child *child = collector->child;

    if (!child || child->output->len == 0)
        return child && child->ended;
    g_string_truncate(child->output, 0);
    return TRUE;
}

static gboolean failed_too_often(WatchedChild *collector, const char *dir)
{
    Backoff *backoff = &collector->backoff;

    /* A full disk is waited out. */
    if (!files_has_room(dir, 0))
        backoff->failures = MIN(backoff->failures, MAX_FAILURES - 2);
    backoff_fail_between(backoff, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    if (backoff->failures < MAX_FAILURES)
        return FALSE;
    *backoff = (Backoff){0};
    return TRUE;
}

char *collector_keep(StepContext *step, WatchedChild *collector, const char *dir)
{
    g_autoptr(Child) ended = watched_take_ended(collector);
    g_autoptr(GError) error = NULL;

    if (collector->child || build_dir_has_ended(dir))
        return NULL;
    if (ended && clock_steady_ms() - collector->started_ms > STARTED_WELL_MS)
        collector->backoff.failures = 0;
    if (ended && failed_too_often(collector, dir)) {
        g_autofree char *how = child_describe_exit(ended);
        return g_strdup_printf("the collector keeps failing (it %s); see the daemon's log", how);
    }
    if (backoff_wait_ms(&collector->backoff) == 0) {
        if (watched_start(collector, (const char *[]){"collect", dir, NULL}, NULL, &error))
            return NULL;
        if (failed_too_often(collector, dir))
            return g_strdup_printf("the collector keeps failing (%s)", error->message);
    }
    step_again_by(step, collector->backoff.due_ms);
    return NULL;
}
