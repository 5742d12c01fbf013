/* The table builds. What these return is the caller's to free. */
#pragma once

#include "bot/model/build.h"
#include "bot/store/store.h"

/* NULL where there is no such build. */
Build *builds_load(Store *store, gint64 id);
/* The one that a suite run was on, with that one's step; or NULL. */
Build *builds_of_suite_run(Store *store, gint64 suite_run_id, int *step);
/* The rest are arrays of Build *. These two are oldest first. */
GPtrArray *builds_of_job(Store *store, gint64 job_id);
GPtrArray *builds_holding_slots(Store *store);
/* Newest first: the latest of a branch's own commit, with no pull request in it. */
GPtrArray *builds_baselines(Store *store, const char *commit, const char *fingerprint);
/* Those that have ended, of the jobs that wait for a slot. */
GPtrArray *builds_ended_of_waiting_jobs(Store *store);

/* A build that holds a slot or waits for one. */
typedef struct {
    Build *build;
    gint64 repo_id;
    gint64 pr;
    char *repo;
    char *job;
    char *kept_on; /* the host that last built its build_key, or else its base_key; or NULL */
} OpenBuild;

/* Of OpenBuild *, in the order of their runs' turns. */
GPtrArray *builds_open(Store *store);
gboolean builds_any_queued(Store *store);
/* Whether a branch's commit is being built under that key, or has built or failed to since then. */
gboolean builds_tried_since(Store *store, const char *commit, const char *key, gint64 since_ms);

/* Queues a build with the job_id, side, commit, fingerprint, wanted_host, plan and keys of wanted,
 * and returns its id. */
gint64 builds_add(Store *store, const Build *wanted, gboolean baseline);
void builds_set_host(Store *store, gint64 id, const char *host, const char *fingerprint,
                     const char *environment, gint64 now_ms);
void builds_set_origin(Store *store, gint64 id, BuildOrigin origin);
/* The one way to change a build's state. An illegal step fails the transaction. outcome goes with
 * the first of BUILD_RELEASING and BUILD_RELEASED; message may be NULL. The jobs that depend on the
 * build are planned again. */
void builds_set_state(Store *store, gint64 id, BuildState state, BuildOutcome outcome,
                      const char *message, gint64 now_ms);
/* Ends a build unless it has ended, and with it the suite run that is under way. */
void builds_release(Store *store, gint64 id, BuildOutcome outcome, const char *message,
                    gint64 now_ms);
