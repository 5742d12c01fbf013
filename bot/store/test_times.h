/* How long tests take, for a job's snapshot. */
#pragma once

#include "bot/planner/snapshot.h"
#include "bot/store/store.h"

/* Fills the snapshot's times, for the longer tests that passed the head's first tries. */
void test_times_load(Store *store, JobSnapshot *snapshot, const Build *head);
