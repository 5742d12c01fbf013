/* Signals as something to poll for. */
#pragma once

#include <glib.h>

/* Catches SIGCHLD, SIGHUP, SIGINT, SIGTERM and SIGPIPE. Returns a descriptor that they make
 * readable. */
int signals_catch(void);
/* Whether that signal has come since it was last asked for. */
gboolean signals_take(int number);
