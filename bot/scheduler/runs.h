/* A run as a whole: resolving its commits, and cancelling it. */
#pragma once

#include "bot/scheduler/context.h"

/* From a run's id to its checkout. The caller frees the table. */
GHashTable *runs_table_new(void);
gboolean runs_step(StepContext *step, GHashTable *checkouts, GError **error);
