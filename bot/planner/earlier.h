/* A narrowed job rests on the same job in earlier runs on its head. */
#pragma once

#include "bot/planner/snapshot.h"

/* How many of them count: back to the latest whole one that was not cancelled. */
guint earlier_count(const JobSnapshot *snapshot);
/* Whether they have all ended, and rest on a whole job whose suites all ran. */
gboolean earlier_is_complete(const JobSnapshot *snapshot);
/* The latest of their builds that ran all of the job, and so knows its tests; or 0. */
gint64 earlier_full_build(const JobSnapshot *snapshot);
/* What the head is to run. The caller frees it. */
GPtrArray *earlier_plan(const JobSnapshot *snapshot);
/* Whether a plan runs all of a job after all. */
gboolean plan_is_whole(const GPtrArray *plan, const JobSpec *job);
