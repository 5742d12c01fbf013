/* The scheduler of `serve` and `run`: takes queued runs to their verdicts. It keeps nothing that
 * matters in memory, so a new one picks up wherever the last one stopped. */
#pragma once

#include "bot/config/config.h"
#include "bot/scheduler/mode.h"
#include "bot/store/store.h"

typedef struct Scheduler Scheduler;

/* Borrows the store, and takes a reference to the configuration. */
Scheduler *scheduler_new(Config *config, Store *store, ScheduleMode mode);
/* Jobs go on running on their hosts. It does not wait for a worker, so the process should end. */
void scheduler_free(Scheduler *scheduler);
void scheduler_reload(Scheduler *scheduler, Config *config);
/* Takes charge of a local run; call it before the run is committed. When this process dies, the
 * next scheduler cancels that run. FALSE without an error where another process has it. */
gboolean scheduler_own(Scheduler *scheduler, gint64 run_id, GError **error);

/* Does all that is due, and nothing that is slow. After an error, a later step tries again. */
gboolean scheduler_step(Scheduler *scheduler, gint64 now_ms, GError **error);
/* Sleeps until a step is due, the main context has an event, or max_ms have passed. */
void scheduler_wait(Scheduler *scheduler, gint64 max_ms);
/* Whether all of its runs have ended and left their hosts, and its last step changed nothing. */
gboolean scheduler_is_idle(Scheduler *scheduler);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)
