/* Asking for runs and stopping them. Call these inside the transaction that records the reason, and
 * wake the scheduler after the commit. */
#pragma once

#include "bot/model/run.h"
#include "bot/store/store.h"

/* All borrowed. */
typedef struct {
    const char *name;
    const char *only; /* a pattern for tests, or NULL */
    int repeat;       /* 0 means 1 */
    int shake;
    gint64 shake_seed;    /* or 0 */
    gboolean failed_only; /* only the suites and tests that failed last time on this head */
    GStrv custom;         /* NAME=VALUE from a custom form, or NULL */
    const char *suite;    /* of a local run: only this suite, or NULL */
    int ranks;            /* likewise: only this rank count, or 0 */
} JobRequest;

typedef struct {
    RunKind kind;
    Subject subject;
    gint64 repo_id;
    gint64 pr;              /* 0 for watch and local runs */
    const char *head;       /* the approved commit; NULL for a local run */
    const char *branch;     /* the base; for watch, the branch that is tested; or NULL */
    const char *source_dir; /* of a local run */
    const char *requester;  /* or NULL */
    const char *cause;      /* for people: "push", "bot:retest" */
    const char *comment;    /* the text that asked, or NULL */
    const JobRequest *jobs; /* a bisect takes one of requests_failed_jobs, and perhaps only */
    guint job_count;
} RunRequest;

/* Queues a run of the jobs that are not already queued or running in the same way for that pull
 * request, head and base. Returns its id, or that of the run that it joined when none is left. */
gint64 requests_add(Store *store, const RunRequest *request, gint64 now_ms);
/* Cancels a pull request's unfinished runs, but for those of keep_head (which may be NULL) and of
 * the merge queue, which end with their entries. reason is for people. Returns how many. */
int requests_cancel_pull(Store *store, gint64 repo_id, gint64 pr, const char *keep_head,
                         const char *reason);
/* FALSE where that run does not exist or has ended. */
gboolean requests_cancel_run(Store *store, gint64 run_id, const char *reason);

/* These return job names, which the caller frees. Custom forms are left out. */
/* Every job that was asked for on this pull request: in full on that head or, with NULL, at all. */
GStrv requests_asked_jobs(Store *store, gint64 repo_id, gint64 pr, const char *head);
/* The jobs whose latest result on that head is not a pass; with only_new, those that have a failure
 * with the verdict "new". */
GStrv requests_failed_jobs(Store *store, gint64 repo_id, gint64 pr, const char *head,
                           gboolean only_new);
/* Gives job the shake and the seeds of the latest shaken job of its name that failed on that head,
 * unless the whole job has run since. */
void requests_find_shake(Store *store, gint64 repo_id, gint64 pr, const char *head,
                         JobRequest *job);
/* Whether a watched branch should be tested now: at a tip that it was not tested at or, with
 * every_ms, once that long has passed since its last run. */
gboolean requests_watch_due(Store *store, gint64 repo_id, const char *branch, const char *tip,
                            gint64 every_ms, gint64 now_ms);
