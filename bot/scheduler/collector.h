/* The collector of one build folder, started again whenever it dies. */
#pragma once

#include "bot/scheduler/children.h"
#include "bot/scheduler/context.h"

/* Whether it has spoken or ended since the last call, so that the folder may have a result. */
gboolean collector_has_news(WatchedChild *collector);
/* Keeps one running on dir until that has ended. Returns why that cannot be, which the caller
 * frees; else NULL. */
char *collector_keep(StepContext *step, WatchedChild *collector, const char *dir);
