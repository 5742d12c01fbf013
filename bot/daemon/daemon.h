/* The daemon: the scheduler on the calling thread, and the forge on another. */
#pragma once

#include "bot/config/config.h"

typedef struct {
    gboolean until_idle;
    gboolean dry_run;
} DaemonOptions;

/* Serves until SIGTERM or SIGINT, or until idle. Jobs go on running on their hosts. */
gboolean daemon_serve(Config *config, DaemonOptions options, GError **error);
