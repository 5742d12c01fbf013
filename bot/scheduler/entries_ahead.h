/* What the entries ahead in a merge queue say about a failure that the base branch excuses. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"
#include "bot/store/store.h"

/* Amends a decision to pass an entry's job: the job fails instead, or its end is put off. */
void entries_ahead_review(Store *store, const JobSnapshot *snapshot, Decision *decision);
