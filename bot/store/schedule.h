/* The scheduler's view of runs, jobs and attempts. schema/10-runs.sql says what the fields mean.
 * Rows and arrays of rows are the caller's to free. A change touches the run's pull request. */
#pragma once

#include "bot/store/requests.h"
#include "mpitally/util/json.h"

typedef struct {
    gint64 id;
    gint64 repo_id;
    char *repo;
    char *clone_url;
    RunKind kind;
    gint64 pr;
    char *branch;
    char *head;
    char *base;
    char *merged;
    cJSON *pin; /* NULL until it is pinned */
    char *source_dir;
    char *requester;
    char *comment;
    char *cancel;
    gint64 created_ms;
    /* Of its pull request. */
    char *head_ref;
    char *head_clone_url;
    char *url;
    char *title;
    char *author;
} RunRow;

typedef struct {
    gint64 id;
    gint64 run_id;
    char *name;
    char *only;
    char *only_suite;
    int only_ranks;
    gboolean failed_only;
    int repeat;
    char *variant;
    gboolean whole;
    char *state;
    gint64 attempt_id;
    char *next;
    char *next_commit;
    char *next_plan;
} JobRow;

typedef struct {
    gint64 id;
    gint64 job_id;
    gint64 run_id;
    char *side;
    char *commit;
    char *fingerprint;
    char *host;
    char *plan;
    char *task;
    int task_number;
    char *stage;
    char *outcome;
    char *message;
} AttemptRow;

/* A slot that an attempt holds, or that a job waits for. */
typedef struct {
    gint64 job_id;
    gint64 run_id;
    gint64 party; /* equal for the runs of one pull request; else a run's own */
    char *host;   /* of a slot that is held */
    char *repo;   /* these two of a job that waits */
    char *job;
} Claim;

void run_row_free(RunRow *run);
void job_row_free(JobRow *job);
void attempt_row_free(AttemptRow *attempt);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunRow, run_row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobRow, job_row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AttemptRow, attempt_row_free)

/* NULL where there is no such row. */
RunRow *schedule_run(Store *store, gint64 id);
JobRow *schedule_job(Store *store, gint64 id);
AttemptRow *schedule_attempt(Store *store, gint64 id);
/* Of RunRow *: unfinished runs that are to be cancelled or pinned. */
GPtrArray *schedule_runs_due(Store *store);
/* Of RunRow *: local runs that are unfinished or still hold a host. */
GPtrArray *schedule_local_runs(Store *store);
/* The id of the newest local run, or 0. */
gint64 schedule_last_local_run(Store *store);
/* Of JobRow *. */
GPtrArray *schedule_jobs_of(Store *store, gint64 run_id);
/* Of JobRow *: those in pinned runs that are to be decided about. */
GPtrArray *schedule_jobs_to_decide(Store *store);
/* Of Claim *: the slots in use; and the jobs that need one, in the order of their turn. */
GPtrArray *schedule_slots_held(Store *store);
GPtrArray *schedule_slots_wanted(Store *store);
/* A quick look: FALSE where no job needs one. */
gboolean schedule_wants_slots(Store *store);
/* Of JobRow *, newest first: the earlier jobs of this name and variant on the same pull request,
 * head and base, back to the latest whole one that was not cancelled. */
GPtrArray *schedule_earlier_jobs(Store *store, const RunRow *run, const JobRow *job);
/* Of gint64, oldest first: the attempts that are not closed. */
GArray *schedule_open_attempts(Store *store);
/* Of AttemptRow *, oldest first. */
GPtrArray *schedule_attempts_of(Store *store, gint64 job_id);
/* Whether a run is unfinished or holds a host: that one or, with 0, any that is not local. */
gboolean schedule_is_busy(Store *store, gint64 run_id);

void schedule_pin_run(Store *store, gint64 run_id, const char *head, const char *base,
                      const char *merged, const char *pin);
/* Adds a line to the run's message. */
void schedule_tell_run(Store *store, gint64 run_id, const char *line);
/* Ends the run if its jobs have all ended. Returns its state then, which the caller frees; else
 * NULL. */
char *schedule_end_run(Store *store, gint64 run_id, gint64 now_ms);

void schedule_set_next(Store *store, gint64 job_id, const char *next, const char *commit,
                       const char *plan);
void schedule_set_phase(Store *store, const JobRow *job, const char *phase);
void schedule_end_job(Store *store, const JobRow *job, const char *state, const char *message,
                      gint64 now_ms);
void schedule_describe_job(Store *store, const JobRow *job, gboolean whole, const char *base_note);

/* Starts the attempt that job needs, and returns its id; or 0 where it no longer needs it. */
gint64 schedule_add_attempt(Store *store, const JobRow *job, const char *host,
                            const char *fingerprint, gboolean baseline, gint64 now_ms);
/* Has the pull requests at the front of the queue show their new places. */
void schedule_touch_queue(Store *store);
void schedule_set_stage(Store *store, gint64 attempt_id, const char *stage);
/* These two have the jobs that depend on the attempt decided again. */
void schedule_set_task(Store *store, const AttemptRow *attempt, const char *task);
void schedule_end_attempt(Store *store, const AttemptRow *attempt, const char *outcome,
                          const char *message, gint64 now_ms);

typedef struct {
    gboolean drained;
    gboolean benched;
    gint64 probe_ms;
} HostState;

HostState schedule_host(Store *store, const char *name);
/* A NULL reason puts the host back to work. */
void schedule_bench_host(Store *store, const char *name, const char *reason, gint64 now_ms,
                         gint64 probe_ms);
