/* A job folder: how the scheduler and a collector talk. One folder is one tree, built once on one
 * host. The scheduler writes an order and numbered tasks; the collector answers each task with a
 * result. Every write is atomic and harmless to repeat, so either side can die at any moment.
 *
 * Task 0 needs no file: it reaches the host, runs its preflight, ships the tree and builds. */
#pragma once

#include "mpitally/spec.h"

/* Borrowed when given to job_create; owned when it comes from job_read_order. */
typedef struct {
    char *id; /* unique among all jobs of all sites: letters, digits and "-" */
    HostSpec *host;
    JobSpec *job; /* NULL: only see whether the host is fit for work */
    /* No tree and no build: task 0 runs setup and then tries the launcher with two ranks. */
    gboolean launcher_only;
    /* NAME=VALUE facts about the run: MPITALLY_SITE, _REPO, _RUN, _JOB, _HOST, _SIDE, _COMMIT (what
     * is built), _HEAD, _BASE, _BASE_REF, and for a pull request _PR, _HEAD_REF, _PR_URL,
     * _PR_TITLE, _PR_AUTHOR, _REQUESTER, _COMMENT, _HEAD_CLONE; then the values of a custom form.
     * The runner adds the matrix, MPITALLY_SOURCES, _CACHE, _SUITE, _RANKS and _TEST. */
    GStrv env;
    gboolean trusted; /* may change the cache */
    char *cache_key;  /* names the cache: the same for a repository's job from run to run */
    char *state_dir;  /* hidden from the job; what outlives a job is kept in hosts/ there */
    GStrv secrets;    /* further paths on this machine that the job must not see */
} JobOrder;

typedef struct {
    const char *suite;
    int ranks; /* 0: no launcher */
    /* NULL, or only these tests, each by its selector: programs, or one call of rerun for each. */
    GStrv tests;
    /* Or NULL; for programs, only those whose test_id() or name fits this pattern (text_glob).
     * Where none does, the suite is finished and empty. */
    const char *pattern;
    /* Above 0: first remove every file that was created since that task began, in the tree, the
     * sources, and the job's own home and temporary folder; and check out the tracked files that
     * were changed or deleted. Where that is not enough, the result's suite says so in altered. */
    int reset_to;
} JobTask;

typedef enum {
    TASK_DONE,         /* it ran, whatever its tests did */
    TASK_BUILD_FAILED, /* task 0: the code's fault as far as can be seen */
    TASK_SITE_ERROR,   /* not the code's fault, but the host is fit for other jobs: a wrong
                          launcher, a Slurm job that was pre-empted, a lost agent */
    TASK_HOST_ERROR,   /* the host is unfit: unreachable, out of disk, a failed preflight */
    TASK_CANCELLED,    /* by job_cancel, or by hand in Slurm or Jenkins */
} TaskOutcome;

/* After any outcome but TASK_DONE the collector takes no more tasks. */
typedef struct {
    TaskOutcome outcome;
    char *message; /* the cause, in a line, unless TASK_DONE */
    /* The tests of a task that ran. For TASK_BUILD_FAILED the one error "(build)" with its
     * evidence, and host_fault where the log looks like one. Else NULL. */
    Suite *suite;
    /* Task 0 on a host without an agent (Jenkins): suite holds the tests of the whole job, and no
     * further task is taken. */
    gboolean whole;
    gint64 started_ms; /* since the epoch, after any wait in a queue */
    gint64 duration_ms;
} TaskResult;

typedef struct {
    int task;
    char *phase; /* "waiting in Slurm's queue (Resources)", "building", "running py at 4 ranks" */
    guint counts[TEST_STATUS_COUNT]; /* of this task so far */
} JobProgress;

/* Where the checkout lays out the tree and the sources, before the collector first starts. */
char *job_tree_dir(const char *dir);
char *job_sources_dir(const char *dir);

gboolean job_create(const char *dir, const JobOrder *order, GError **error);
JobOrder *job_read_order(const char *dir, GError **error);
void job_order_free(JobOrder *order);

/* Numbers start at 1 and have no gaps. A task is added only after the result before it is there. */
gboolean job_add_task(const char *dir, int number, const JobTask *task, GError **error);
/* Returns a task that owns its fields, or NULL with error set. */
JobTask *job_read_task(const char *dir, int number, GError **error);
void job_task_free(JobTask *task);
/* NULL without an error while there is no result yet. */
TaskResult *job_read_result(const char *dir, int number, GError **error);
/* Frees the space of a result that is stored elsewhere. The task still counts as answered. */
void job_drop_result(const char *dir, int number);
void task_result_free(TaskResult *result);
/* NULL where there is none. */
JobProgress *job_read_progress(const char *dir);
void job_progress_free(JobProgress *progress);

/* No more tasks will come. The collector fetches the artifacts if asked to, leaves nothing on the
 * host, removes the tree, and ends. The logs stay. */
gboolean job_finish(const char *dir, gboolean keep_artifacts, GError **error);
/* The same at once, stopping whatever runs. */
gboolean job_cancel(const char *dir, GError **error);
/* Whether the collector has done that, and need never be started again. */
gboolean job_has_ended(const char *dir);

/* The collector's own regular file, which grows while the task runs and may not exist yet. log is
 * NULL or an Evidence's log. rank -1 is all output: the step's own and every rank's. */
char *job_log_path(const char *dir, int task, const char *log, int rank);
char *job_artifacts_dir(const char *dir);

/* The body of `mpitally collect DIR`. A byte on standard input says that the folder has news; at
 * the end of that input it returns at once, leaving the job to run. It writes a byte to standard
 * output after each result. A second collector on a folder waits for the first. FALSE, with error
 * set, only where it cannot record a result; it can then be started again. */
gboolean collector_run(const char *dir, GError **error);
/* Runs an order with no job or with launcher_only in dir, in this process, and cleans up. Returns
 * the result of task 0, or NULL with error set. With launcher_only, even a result that is
 * TASK_DONE has a message: what was tried. */
TaskResult *job_probe(const char *dir, const JobOrder *order, GError **error);
/* Whether bubblewrap works on this machine. The error names `sandbox: false`. */
gboolean sandbox_check(GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobOrder, job_order_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobTask, job_task_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskResult, task_result_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobProgress, job_progress_free)
