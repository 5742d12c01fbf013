/* What other builds of a job have shown, for its snapshot. */
#pragma once

#include "bot/planner/snapshot.h"
#include "bot/store/store.h"

/* Gives the head's failing tests their histories. */
void past_builds_load(Store *store, const JobSnapshot *snapshot, const Build *head);
/* Appends, as Finding *, the failures of the latest jobs of this name that failed. */
void past_builds_recent_failures(Store *store, const Run *run, const Job *job, GPtrArray *failures);
/* Likewise, the races in its pull request's earlier jobs, back to the latest whole result. */
void past_builds_races(Store *store, const Run *run, const Job *job, GPtrArray *races);
/* Of Build *, which the caller frees: the job's latest finished builds of the run's base commit,
 * and then of its branch. */
GPtrArray *past_builds_of_branch(Store *store, const Run *run, const Job *job);
