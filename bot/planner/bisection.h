/* A bisection: which commit of a pull request, or of a watched branch, brought a new failure. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* Asks for the next commit's build, or ends the job with the answer. */
void bisection_plan(Decision *decision, const JobSnapshot *snapshot);
/* The further tries of the last suite that a commit needs, where the failure is a race. */
Need bisection_next_sample(const JobSnapshot *snapshot, const SuiteTries *tries,
                           gboolean can_run_alone);
