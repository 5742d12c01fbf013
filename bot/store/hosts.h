/* The table hosts. */
#pragma once

#include "bot/model/build.h"
#include "bot/store/store.h"

HostState hosts_state(Store *store, const char *name);
/* Why it is unhealthy, which the caller frees; or NULL. */
char *hosts_reason(Store *store, const char *name);
int hosts_slots_in_use(Store *store, const char *name);

/* Marks it unhealthy until a probe, at probe_ms or later, finds it well. */
void hosts_set_unhealthy(Store *store, const char *name, const char *reason, gint64 now_ms,
                         gint64 probe_ms);
void hosts_set_healthy(Store *store, const char *name);
void hosts_set_drained(Store *store, const char *name, gboolean drained);
