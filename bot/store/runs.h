/* The table runs, for the scheduler. What these return is the caller's to free. */
#pragma once

#include "bot/model/run.h"
#include "bot/store/store.h"

/* NULL where there is no such run. */
Run *runs_load(Store *store, gint64 id);
/* Of Run *: unfinished runs that are to be cancelled or resolved. */
GPtrArray *runs_due(Store *store);
/* Of gint64: local runs that are unfinished or still hold a host. */
GArray *runs_open_local(Store *store);
/* Whether a run is unfinished or holds a host: that one or, with 0, any that is not local. */
gboolean runs_is_busy(Store *store, gint64 run_id);

/* Says that what the forge should show for this run's subject may have changed. */
void runs_touch(Store *store, gint64 run_id);
/* The same for the runs at the front of the queue, whose places have changed. */
void runs_touch_queue(Store *store);
/* Stores the checkout's answer. */
void runs_set_commits(Store *store, gint64 run_id, const cJSON *resolved);
/* Adds a line to the run's message. */
void runs_add_message(Store *store, gint64 run_id, const char *line);
/* Notes that it got a slot, for itself and the other runs of its pull request. */
void runs_take_turn(Store *store, gint64 run_id, gint64 now_ms);
/* The one way to change a run's state. An illegal step fails the transaction; staying is none. */
void runs_set_state(Store *store, gint64 run_id, JobState state, gint64 now_ms);
