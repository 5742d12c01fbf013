/* What a build runs next. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* Adds the next suite run of a build that is ready and idle. FALSE where it needs no more,
 * now or later. */
gboolean suite_runs_plan_next(Decision *decision, const JobSnapshot *snapshot, const Build *build);
/* Whether its host ran the build and all tests as one. */
gboolean build_ran_whole_job(const Build *build);
