/* What the main thread waits for, on GLib's default main context. */
#pragma once

#include <glib.h>

/* From now on SIGHUP, SIGINT and SIGTERM end a wait, and not the process. */
void events_catch_signals(void);
/* Whether that signal has come since the last call. */
gboolean events_take_signal(int number);
/* Has a descriptor from wake_listen end waits too. */
void events_watch_wakes(int fd);
/* Sleeps until something happens on the context, for that long at most. */
void events_wait(gint64 max_ms);
