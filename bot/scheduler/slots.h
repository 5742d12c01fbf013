/* Gives queued builds the hosts that the planner chooses. */
#pragma once

#include "bot/scheduler/context.h"

gboolean slots_step(StepContext *step, GError **error);
