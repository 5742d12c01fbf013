/* `shake=N`: N more suite runs, each with the recorder's delays from a seed of its own. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* How many runs of a suite the head gets for that, beyond its usual ones. */
int shake_extra_runs(const JobSnapshot *snapshot, const SuiteSelection *selection);
/* Gives the suite runs of a decision their seeds. */
void shake_set_seeds(Decision *decision, const JobSnapshot *snapshot);
