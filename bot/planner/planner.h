/* The planner: a job's snapshot, with the time, in, its next actions out. It has no effect, and
 * reads nothing else, so planning again gives the same answer. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* The decision borrows from the snapshot. After one that releases a build or joins shards, plan
 * again. */
Decision *planner_next(const JobSnapshot *snapshot);
