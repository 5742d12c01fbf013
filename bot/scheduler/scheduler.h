/* The engine behind `serve` and `run`: takes queued runs to their verdicts. It keeps nothing that
 * matters in memory, so a new one picks up wherever the last one stopped. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"

typedef struct Scheduler Scheduler;

typedef enum {
    SCHEDULE_FOREVER,    /* every run but local ones; waits out a forge that is down */
    SCHEDULE_UNTIL_IDLE, /* the same, but gives up on a fetch after a few tries */
    SCHEDULE_OWN,        /* only the run given to scheduler_own */
} ScheduleMode;

/* Borrows the store, and takes a reference to the configuration. */
Scheduler *scheduler_new(Config *config, Store *store, ScheduleMode mode);
/* Jobs go on running on their hosts. */
void scheduler_free(Scheduler *scheduler);
void scheduler_reload(Scheduler *scheduler, Config *config);
/* Takes charge of a local run; call it before the run is committed. When this process dies, the
 * next scheduler cancels that run. FALSE without an error where another process has it. */
gboolean scheduler_own(Scheduler *scheduler, gint64 run_id, GError **error);

/* Does all that is due. After an error, a later step tries again. */
gboolean scheduler_step(Scheduler *scheduler, gint64 now_ms, GError **error);
/* Sleeps until a step is due, one of fds is readable, or max_ms have passed. The caller's
 * descriptors must include one that SIGCHLD makes readable. */
void scheduler_wait(Scheduler *scheduler, const int *fds, int fd_count, gint64 max_ms);
/* Whether all of its runs have ended and left their hosts, and its last step changed nothing. */
gboolean scheduler_is_idle(Scheduler *scheduler);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)
