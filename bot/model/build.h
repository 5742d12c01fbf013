/* A build and its suite runs. bot/store/schema/11-builds.sql says what the fields mean. Everything
 * is owned. */
#pragma once

#include "bot/model/selection.h"
#include "bot/model/states.h"
#include "bot/model/subject.h"
#include "mpitally/build_origin.h"
#include "mpitally/result.h"

/* An extra build is of the head's commit too, for shards or for timing. */
typedef enum { SIDE_HEAD, SIDE_BASE, SIDE_BISECT, SIDE_EXTRA } Side;

typedef enum {
    PURPOSE_BUILD,     /* the build's own script, which has a result only where it failed */
    PURPOSE_WHOLE_JOB, /* build and tests in one, on a host that has no agent */
    PURPOSE_FIRST_TRY,
    PURPOSE_RETRY,
    PURPOSE_SAMPLE,
    PURPOSE_BASE,
    PURPOSE_SHARD,
    PURPOSE_BISECTION,
    PURPOSE_RECENT, /* the tests that failed lately, ahead of their suite */
    PURPOSE_TIMING, /* gives times, and no results for a verdict */
} Purpose;

typedef struct {
    gint64 id;
    int step;
    Purpose purpose;
    SuiteRunState state;
    char *suite;
    int ranks;
    int number;
    gboolean alone;
    SuiteSelection *selection; /* NULL for a build's script, and in state of schema 1 */
    int reset_to;
    gboolean has_tests;               /* a result with tests is stored, also where it was lost */
    gboolean has_provisional_failure; /* it runs, and a failure that no rule expects was seen */
    gboolean is_joined;               /* it stands for its shards */
    gboolean has_been_joined;         /* a shard of such a one */
    char *list_digest;
    char *host_fault;
    gint64 started_ms;
    gint64 duration_ms;
    guint counts[TEST_STATUS_COUNT];
} SuiteRun;

typedef struct {
    gint64 id;
    gint64 job_id;
    gint64 run_id;
    Subject subject; /* of that run */
    Side side;
    char *commit;
    char *fingerprint;
    char *host; /* NULL until it has a slot */
    char *wanted_host;
    char *environment;
    gboolean is_early;
    gboolean is_for_timing;
    GPtrArray *plan; /* of SuiteSelection * */
    BuildState state;
    BuildOutcome outcome;
    char *message;
    char *build_key; /* these two may be NULL */
    char *base_key;
    gboolean is_built;
    BuildOrigin origin; /* once it is */
    gint64 ended_ms;
    int step; /* of the suite run that is under way, or -1 */
    /* These two are NULL outside the planner's snapshots. */
    GPtrArray *suite_runs; /* of SuiteRun *, in order */
    GPtrArray *results;    /* its tests, tallied for triage */
} Build;

/* What has happened to a host. */
typedef struct {
    gboolean drained;
    gboolean unhealthy;
    gint64 unhealthy_ms; /* since when */
    gint64 probe_ms;
} HostState;

const char *side_name(Side side);
Side side_parse(const char *name);
const char *build_origin_name(BuildOrigin origin);
BuildOrigin build_origin_parse(const char *name);
const char *purpose_name(Purpose purpose);
Purpose purpose_parse(const char *name);

/* Whether it is a try of that suite: neither a shard of one, nor a timing. */
gboolean suite_run_is_of(const SuiteRun *suite_run, const char *suite, int ranks);
gboolean suite_run_has_failures(const SuiteRun *suite_run);
void suite_run_free(SuiteRun *suite_run);
/* Accepts NULL. */
void build_free(Build *build);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_free)
