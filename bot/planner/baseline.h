/* The comparison with the base: which results of it serve, and when it must be built. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

typedef struct {
    GPtrArray *results; /* of SuiteTries *, borrowed: the base's suites that are known */
    BaseState state;    /* of the failing suites that are not; or of a build that failed */
    gboolean builds;    /* for a head that does not build, once state is BASE_READY */
    char *note;         /* why it is unavailable */
} Comparison;

/* Whether the job's failures are compared with a base at all. */
gboolean baseline_is_wanted(const JobSnapshot *snapshot);
/* Borrowed: the build whose results serve for this suite on the base; or NULL. */
Build *baseline_find(const JobSnapshot *snapshot, const char *suite, int ranks);
/* Takes what is known of the base for a head that has ended, and asks for what is lacking. */
Comparison baseline_compare(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                            gint64 now_ms);
void comparison_clear(Comparison *comparison);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)
