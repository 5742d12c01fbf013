/* Which results of the base serve for a head, and when the base must be built. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* Whether the job's failures are compared with a base at all. */
gboolean baseline_is_wanted(const JobSnapshot *snapshot);

/* The builds whose results serve for one suite, as SuiteEvidence describes them. Each is borrowed,
 * or NULL. */
typedef struct {
    Build *now;
    Build *stored;
    Build *latest;
} BaseBuilds;

BaseBuilds baseline_find(const JobSnapshot *snapshot, const Build *head, const char *suite,
                         int ranks);
/* Borrowed, or NULL: the newest build of the base on the head's host that says whether it builds.
 */
const Build *baseline_built(const JobSnapshot *snapshot, const Build *head);
/* Borrowed, or NULL: the job's own latest build of the base on that host, since this head. */
Build *baseline_own(const JobSnapshot *snapshot, const Build *head, const char *host);
/* How many tests passed in a build's first try of a suite; 0 where it has none, or build is NULL.
 */
guint baseline_passes(const Build *build, const char *suite, int ranks);

/* Sees to it that the base is run on the head's host. Returns BASE_PENDING; BASE_READY where it
 * has run all that it can; or BASE_UNAVAILABLE, and sets note, which the caller frees. */
BaseState baseline_seek(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                        char **note);
/* For a head that still runs: has the base built now, if a failure will need it and a slot is free.
 */
void baseline_start_early(Decision *decision, const JobSnapshot *snapshot, const Build *head);
