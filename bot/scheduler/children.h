/* One of mpitally's own commands as a child, watched on the main context. */
#pragma once

#include "mpitally/util/backoff.h"
#include "mpitally/util/child.h"

/* All zero: there is none. It must not move while a child runs. */
typedef struct {
    Child *child;      /* from its start until watched_take_ended */
    gint64 started_ms; /* monotonic */
    Backoff backoff;   /* for whoever starts it again */
    guint exit_source;
    guint pipe_sources[CHILD_POLL_FDS];
} WatchedChild;

/* Starts mpitally with these words, which end in NULL, in a session of its own. With input, it
 * gets just that and dies with this process. Without, it sees the end of its input then. */
gboolean watched_start(WatchedChild *watched, const char *const *words, const char *input,
                       GError **error);
/* Sends it a line, if it runs. */
void watched_nudge(WatchedChild *watched);
/* Once it has ended, the child, which the caller frees; else NULL. */
Child *watched_take_ended(WatchedChild *watched);
/* Kills it, if it runs. It still has to be taken. */
void watched_kill(const WatchedChild *watched);
/* Kills it and forgets it, without waiting. */
void watched_clear(WatchedChild *watched);
