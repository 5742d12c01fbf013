/* A run and its jobs. bot/store/schema/10-runs.sql says what the fields mean. Strings are owned. */
#pragma once

#include "bot/model/states.h"
#include "bot/model/subject.h"
#include "mpitally/util/json.h"

/* How a run came about. */
typedef enum { RUN_PULL, RUN_BISECT, RUN_IMPORT, RUN_WATCH, RUN_LOCAL, RUN_QUEUE } RunKind;

typedef struct {
    gint64 id;
    gint64 repo_id;
    char *repo;
    char *clone_url;
    RunKind kind;
    Subject subject;
    gint64 pr;
    char *branch;
    char *head;
    char *base;
    char *merged;
    cJSON *resolved; /* NULL until its commits are known */
    char *source_dir;
    char *requester;
    char *comment;
    char *cancel;
    gint64 created_ms;
    /* Of its pull request. */
    char *head_ref; /* for an entry of a merge queue, the queue's own branch */
    char *head_clone_url;
    char *url;
    char *title;
    char *author;
} Run;

typedef struct {
    gint64 id;
    gint64 run_id;
    char *name;
    char *only;
    char *only_suite;
    int only_ranks;
    gboolean failed_only;
    int repeat;
    int shake;
    gint64 shake_seed;
    char *variant;
    gboolean whole;
    JobState state;
    gint64 build_id;
    BuildOutcome outcome; /* of that build */
    gint64 revision;
    gboolean needs_planning;
} Job;

const char *run_kind_name(RunKind kind);
RunKind run_kind_parse(const char *name);
void run_free(Run *run);
void job_free(Job *job);
/* Whether it has ended with a result for each of its suites. */
gboolean job_has_whole_result(const Job *job);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* The seed of a job's first shaken suite run. Unless one was asked for, jobs' seeds lie far apart.
 */
static inline gint64 job_first_seed(gint64 job_id, gint64 asked_for)
{
    return asked_for ? asked_for : job_id * 1000;
}
