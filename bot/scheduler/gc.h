/* Looks after the state's disk: says when it is full, and runs `mpitally gc` now and then. */
#pragma once

#include "bot/scheduler/children.h"
#include "bot/scheduler/context.h"

/* All zero at first. */
typedef struct {
    WatchedChild process;
    gint64 due_ms; /* monotonic */
    gboolean disk_low;
} Gc;

void gc_step(StepContext *step, Gc *gc);
/* Frees the room that kept builds take on the state's disk. */
void gc_drop_kept_builds(StepContext *step);
