/* Which state may follow which. */
#include "bot/model/states.h"

#include "bot/model/names.h"

DEFINE_NAMES(JobState, job_state, STATE_ERROR, "queued", "running", "passed", "failed", "error",
             "cancelled")
DEFINE_NAMES(BuildState, build_state, BUILD_RELEASED, "queued", "checkout", "building", "ready",
             "failed", "releasing", "released")
DEFINE_NAMES(BuildOutcome, build_outcome, ENDED_SITE_ERROR, NULL, "done", "build_failed",
             "conflict", "suspect", "site_error", "host_error", "cancelled", "restarted")
DEFINE_NAMES(SuiteRunState, suite_run_state, SUITE_RUN_LOST, "running", "done", "lost")

gboolean job_state_may_become(JobState from, JobState to)
{
    return job_state_is_open(from) && to > from;
}

gboolean build_state_may_become(BuildState from, BuildState to)
{
    static const guint next[] = {[BUILD_QUEUED] = 1 << BUILD_CHECKOUT | 1 << BUILD_RELEASED,
                                 [BUILD_CHECKOUT] = 1 << BUILD_BUILDING | 1 << BUILD_RELEASING,
                                 [BUILD_BUILDING] =
                                     1 << BUILD_READY | 1 << BUILD_FAILED | 1 << BUILD_RELEASING,
                                 [BUILD_READY] = 1 << BUILD_RELEASING,
                                 [BUILD_FAILED] = 1 << BUILD_RELEASING,
                                 [BUILD_RELEASING] = 1 << BUILD_RELEASED,
                                 [BUILD_RELEASED] = 0};

    return (next[from] >> to & 1) != 0;
}

gboolean suite_run_state_may_become(SuiteRunState from, SuiteRunState to)
{
    return from == SUITE_RUN_RUNNING && to != from;
}

gboolean job_state_is_open(JobState state)
{
    return state == STATE_QUEUED || state == STATE_RUNNING;
}

gboolean build_outcome_is_lost(BuildOutcome outcome)
{
    return outcome == ENDED_SITE_ERROR || outcome == ENDED_HOST_ERROR || outcome == ENDED_SUSPECT ||
           outcome == ENDED_RESTARTED;
}
