/* The states of runs, jobs, builds and suite runs, and the steps between them. The names are those
 * of the database and of the JSON; docs/internals/state-machines.md has the diagram. */
#pragma once

#include <glib.h>

/* Of a job, and of a run. */
typedef enum {
    STATE_QUEUED,
    STATE_RUNNING,
    STATE_PASSED,
    STATE_FAILED, /* through the code */
    STATE_ERROR,  /* through a host or the site */
    STATE_CANCELLED,
} JobState;

/* A build holds a slot of its host in every state but the first and the last. */
typedef enum {
    BUILD_QUEUED,
    BUILD_CHECKOUT,
    BUILD_BUILDING,
    BUILD_READY, /* for suite runs, one at a time */
    BUILD_FAILED,
    BUILD_RELEASING, /* its host is being cleaned */
    BUILD_RELEASED,
} BuildState;

/* Why a build was released. */
typedef enum {
    ENDED_NOT,
    ENDED_DONE,
    ENDED_BUILD_FAILED,
    ENDED_CONFLICT,
    ENDED_SUSPECT, /* its log looked like a host's fault, so the job moved */
    ENDED_SITE_ERROR,
    ENDED_HOST_ERROR,
    ENDED_CANCELLED,
    ENDED_RESTARTED, /* it was under way when the state was upgraded */
} BuildOutcome;

typedef enum { SUITE_RUN_RUNNING, SUITE_RUN_DONE, SUITE_RUN_LOST } SuiteRunState;

gboolean job_state_may_become(JobState from, JobState to);
gboolean build_state_may_become(BuildState from, BuildState to);
gboolean suite_run_state_may_become(SuiteRunState from, SuiteRunState to);

/* Queued or running. */
gboolean job_state_is_open(JobState state);
/* Whether it ended through its host and not through the code, so that another may be made. */
gboolean build_outcome_is_lost(BuildOutcome outcome);

/* Static. ENDED_NOT is NULL. */
const char *job_state_name(JobState state);
const char *build_state_name(BuildState state);
const char *build_outcome_name(BuildOutcome outcome);
const char *suite_run_state_name(SuiteRunState state);
/* A word that this version does not know is an error or a loss, never a pass. */
JobState job_state_parse(const char *name);
BuildState build_state_parse(const char *name);
BuildOutcome build_outcome_parse(const char *name);
SuiteRunState suite_run_state_parse(const char *name);
