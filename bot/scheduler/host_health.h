/* Probes unhealthy hosts when their time has come, and puts those that are well back to work. */
#pragma once

#include "bot/scheduler/context.h"

/* From a host's name to its probe. The caller frees the table. */
GHashTable *host_health_table_new(void);
gboolean host_health_step(StepContext *step, GHashTable *probes, GError **error);
