/* Triggers a repository's notify job in Jenkins when a run ends. It has a thread and a connection
 * of its own, so a slow Jenkins holds up nothing else. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"

typedef struct TriggerThread TriggerThread;

/* Call it before any run can end. NULL with error set. */
TriggerThread *trigger_thread_start(Config *config, gboolean dry_run, gboolean until_idle,
                                    GError **error);
/* These two are for any thread, and never wait for Jenkins. */
void trigger_thread_reload(TriggerThread *sender, Config *config);
/* A run may have ended. */
void trigger_thread_wake(TriggerThread *sender);
/* Whether all is sent, but for what keeps failing; *stuck, which the caller frees, then says why.
 * store is the caller's own. With until_idle, the scheduler is woken when the answer may change. */
gboolean trigger_thread_is_idle(TriggerThread *sender, Store *store, char **stuck);
/* Waits for a request that is under way. Accepts NULL. */
void trigger_thread_free(TriggerThread *sender);
