/* The first try of a suite with `shards`, spread over the head's build and extra builds of it. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* For a head that has a host: asks for its extra builds, once. */
void shards_need_builds(Decision *decision, const JobSnapshot *snapshot, const Build *head);
/* For an idle head whose next suite is this: runs a shard, waits for the others, or joins them all
 * into the suite's first try. FALSE where the suite must run whole. */
gboolean shards_plan_head(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                          const SuiteSelection *selection);
/* Whether a shard is left that an extra build could take. */
gboolean shards_are_left(const Decision *decision, const JobSnapshot *snapshot, const Build *extra);
/* Has an idle extra build take one. FALSE where none is left. */
gboolean shards_plan_extra(Decision *decision, const JobSnapshot *snapshot, const Build *extra);
