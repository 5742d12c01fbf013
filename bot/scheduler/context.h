/* What every part of a step is given. It belongs to the main thread. */
#pragma once

#include "bot/scheduler/mode.h"
#include "bot/scheduler/workers.h"

typedef struct {
    Config *config;
    Store *store;
    Workers *workers;
    ScheduleMode mode;
    gint64 now_ms;
    gint64 due_ms;       /* monotonic: when the next step is due at the latest */
    gboolean changed;    /* this step committed something */
    GHashTable *owned;   /* the local runs in its charge: id to the descriptor of its lock */
    GHashTable *foreign; /* the ids of local runs in another process's charge */
} StepContext;

static inline gboolean step_is_in_charge(const StepContext *step, gint64 run_id)
{
    if (step->mode == SCHEDULE_OWN)
        return g_hash_table_contains(step->owned, GSIZE_TO_POINTER(run_id));
    return !g_hash_table_contains(step->foreign, GSIZE_TO_POINTER(run_id));
}

/* Has a step come no later than this monotonic time. */
static inline void step_again_by(StepContext *step, gint64 due_ms)
{
    step->due_ms = MIN(step->due_ms, due_ms);
}

/* Commits, and has the publisher and another step look at what changed. */
static inline gboolean step_commit(StepContext *step, GError **error)
{
    if (!store_commit(step->store, error))
        return FALSE;
    step->changed = TRUE;
    return TRUE;
}

/* For g_hash_table_foreach_remove: keeps only the keys of another table. */
static inline gboolean step_key_is_absent(gpointer key, G_GNUC_UNUSED gpointer value, gpointer keys)
{
    return !g_hash_table_contains(keys, key);
}
