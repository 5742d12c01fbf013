/* Makes each build's folder and children follow its state in the database. */
#pragma once

#include "bot/scheduler/context.h"

/* From a build's id to what the main thread knows of it. The caller frees the table. */
GHashTable *builds_table_new(void);
/* look_at_all has every folder read, also where no collector has spoken. */
gboolean builds_step(StepContext *step, GHashTable *table, gboolean look_at_all, GError **error);
