/* A log that looks like a host's fault. It can be made to say anything, so it moves the job but
 * excuses nothing: what failed is dropped only if the host also fails without the pull request. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* Borrowed, or NULL: the kind of fault for which an idle build should be left for another host. */
const char *host_fault_suspected(const JobSnapshot *snapshot, const Build *build);
/* Borrowed, or NULL: the suite run for which the job left this host. */
const SuiteRun *host_fault_left_at(const JobSnapshot *snapshot, const char *host);
/* Appends the failures of the heads that were lost or left. FALSE where the base must first be
 * tried on such a host, which it then asks for. */
gboolean host_fault_judge_lost(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                               GPtrArray *findings);
