/* The one thing that the daemon's threads, and other processes, share besides the database. */
#pragma once

#include <glib.h>

typedef enum {
    WAKE_SCHEDULER, /* runs were asked for or cancelled, or a host was resumed */
    WAKE_PUBLISHER, /* there may be something to send */
    WAKE_POLLER,    /* the forge has news: poll now */
} Wake;

/* Wakes that part of the daemon on this state folder, from any thread or process. Never blocks, and
 * does nothing where no daemon runs. */
void wake_send(const char *state_dir, Wake wake);
/* Whether a daemon holds this state folder. */
gboolean wake_daemon_runs(const char *state_dir);

/* For the daemon: a descriptor that becomes readable on a wake, or -1 with error set. */
int wake_listen(const char *state_dir, Wake wake, GError **error);
/* Whether there was a wake; afterwards there is none. */
gboolean wake_take(int fd);
/* For the daemon: holds the state folder until the process ends. */
gboolean wake_claim(const char *state_dir, GError **error);
