/* The daemon: the scheduler on the calling thread; the forge, the web and Jenkins on others. */
#pragma once

#include "bot/config/config.h"

typedef struct {
    gboolean until_idle;
    gboolean dry_run;
} DaemonOptions;

/* Serves until SIGTERM or SIGINT, or until idle. Jobs go on running on their hosts. */
gboolean daemon_serve(Config *config, DaemonOptions options, GError **error);
