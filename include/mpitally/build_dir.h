/* A build folder: how the scheduler and a collector talk. One folder is one tree, built once on one
 * host. The scheduler writes a request and numbered suite runs; the collector answers each suite
 * run with a result. Every write is atomic and harmless to repeat, so either side can die at any
 * moment.
 *
 * The build needs no file: it reaches the host, runs its preflight, ships the tree and builds. */
#pragma once

#include "mpitally/build_origin.h"
#include "mpitally/spec.h"

/* The longest value of a variable. Linux starts no program that has one of 128 KiB. */
#define BUILD_ENV_MAX_BYTES 100000

/* Borrowed when given to build_dir_create; owned when it comes from build_dir_read_request. */
typedef struct {
    char *id; /* unique among all jobs of all sites: letters, digits and "-" */
    HostSpec *host;
    JobSpec *job; /* NULL: only see whether the host is fit for work */
    /* No tree and no build: the build runs setup and then tries the launcher with two ranks. */
    gboolean launcher_only;
    /* NAME=VALUE facts about the run: MPITALLY_SITE, _REPO, _RUN, _JOB, _HOST, _SIDE, _COMMIT (what
     * is built), _HEAD, _BASE, _BASE_REF, and for a pull request _PR, _HEAD_REF, _PR_URL,
     * _PR_TITLE, _PR_AUTHOR, _REQUESTER, _COMMENT, _HEAD_CLONE; then the values of a custom form.
     * The runner cuts them at BUILD_ENV_MAX_BYTES, and adds the matrix, MPITALLY_SOURCES, _CACHE,
     * _SUITE, _RANKS and _TEST. */
    GStrv env;
    gboolean trusted; /* may change the cache */
    char *cache_key;  /* names the cache: the same for a repository's job from run to run */
    char *state_dir;  /* hidden from the job; what outlives a job is kept in hosts/ there */
    GStrv secrets;    /* further paths on this machine that the job must not see */
    /* Builds with one key can stand in for each other. With it the build is kept, for max_age_ms,
     * and a kept one is used. The runner adds the host's settings, and the values of the variables
     * above that the scripts or the tree name. NULL: neither. */
    char *build_key;
    char *base_key; /* that of the build to start from, where none has build_key; or NULL */
    gint64 max_age_ms;
} BuildRequest;

typedef struct {
    const char *suite;
    int ranks; /* 0: no launcher */
    /* NULL, or only these tests, each by its selector or, unless for rerun, its id. One that is not
     * there is absent from the result. Where none is, that is the error "(no tests)"; or, with
     * tests_optional, the suite is finished and empty. */
    GStrv tests;
    gboolean tests_optional;
    /* Or NULL; only the tests whose test_id() or name fits this pattern (text_glob). Where none
     * does, the suite is finished and empty. Only rerun cannot list its tests: it is tried with the
     * pattern for a name, and failing that the whole suite runs. */
    const char *pattern;
    /* Both 0, or only this share of the tests, from 1 to shard_count. It may be empty. A test that
     * others need, such as a fixture, also shows in their shards if it fails there. */
    int shard, shard_count;
    /* NULL, or earlier times as GINT_TO_POINTER(ms) by test_id(). They divide the shards, which
     * must all get the same ones, and put the longest test of a parallel suite first. */
    GHashTable *times;
    /* NULL, or the ids of tests to report as skipped, without running them. */
    GStrv known_hangs;
    /* Above 0: first make the files be as the suite run of that number found them, whatever has
     * run since: the tree, the sources, the cache, and the job's own home and temporary folder.
     * Where that cannot be done, the result's suite says so in altered. */
    int reset_to;
    gint64 shake_seed; /* above 0: with the recorder's delays and unbuffered sends */
} SuiteRequest;

typedef enum {
    OUTCOME_DONE,         /* it ran, whatever its tests did */
    OUTCOME_BUILD_FAILED, /* the build: the code's fault as far as can be seen */
    OUTCOME_SITE_ERROR,   /* not the code's fault, but the host is fit for other jobs: a wrong
                          launcher, a Slurm job that was pre-empted, a lost agent */
    OUTCOME_HOST_ERROR,   /* the host is unfit: unreachable, out of disk, a failed preflight */
    OUTCOME_CANCELLED,    /* by build_dir_cancel, or by hand in Slurm or Jenkins */
} Outcome;

/* After any outcome but OUTCOME_DONE the collector takes no more suite runs. */
typedef struct {
    Outcome outcome;
    char *message; /* the cause, in a line, unless OUTCOME_DONE */
    /* The tests of a suite run that ran. For OUTCOME_BUILD_FAILED the one error "(build)" with its
     * evidence, and host_fault where the log looks like one. After a site's or a host's error in
     * mid-suite, the tests that had ended by then, as an unfinished suite. Else NULL. */
    Suite *suite;
    /* The build on a host without an agent (Jenkins): suite holds the tests of the whole job, and
     * no further suite run is taken. */
    gboolean whole;
    BuildOrigin origin; /* of the build */
    gint64 started_ms;  /* since the epoch, after any wait in a queue */
    gint64 duration_ms;
    /* Of all the tests that were listed, chosen or not; equal in shards that saw the same. NULL and
     * 0 where no list was made. */
    char *list_digest;
    int list_count;
} CollectorResult;

typedef struct {
    int number;
    char *phase; /* "waiting in Slurm's queue (Resources)", "building", "running py at 4 ranks" */
    guint counts[TEST_STATUS_COUNT]; /* of this suite run so far */
    guint planned;                   /* how many tests are to run; 0 where that is not known */
    GStrv running;                   /* the ids of some tests that run now; never NULL once read */
    /* NULL, or the first failures, each with evidence but without output. They are provisional:
     * only the result says what failed. */
    Suite *failures;
} BuildProgress;

/* Where the checkout checks out the tree and the sources, before the collector first starts. */
char *build_dir_tree(const char *dir);
char *build_dir_sources(const char *dir);

gboolean build_dir_create(const char *dir, const BuildRequest *request, GError **error);
BuildRequest *build_dir_read_request(const char *dir, GError **error);
void build_request_free(BuildRequest *request);

/* Numbers start at 1 and have no gaps. A suite run is added only after the result before it is
 * there. */
gboolean build_dir_add_suite(const char *dir, int number, const SuiteRequest *suite_run,
                             GError **error);
/* Returns a suite run that owns its fields, or NULL with error set. */
SuiteRequest *build_dir_read_suite(const char *dir, int number, GError **error);
void suite_request_free(SuiteRequest *suite_run);
/* NULL without an error while there is no result yet. */
CollectorResult *build_dir_read_result(const char *dir, int number, GError **error);
/* Frees the space of a result that is stored elsewhere. The suite run still counts as answered. */
void build_dir_drop_result(const char *dir, int number);
void collector_result_free(CollectorResult *result);
/* NULL where there is none. */
BuildProgress *build_dir_read_progress(const char *dir);
/* How many tests have a result. */
guint build_progress_done(const BuildProgress *progress);
void build_progress_free(BuildProgress *progress);

/* No more suite runs will come. The collector fetches the artifacts if asked to, leaves nothing on
 * the host, removes the tree, and ends. The logs stay. */
gboolean build_dir_finish(const char *dir, gboolean keep_artifacts, GError **error);
/* The same at once, stopping whatever runs. */
gboolean build_dir_cancel(const char *dir, GError **error);
/* Whether the collector has done that, and need never be started again. */
gboolean build_dir_has_ended(const char *dir);

/* The collector's own regular file, which grows while the suite run runs and may not exist yet. log
 * is NULL or an Evidence's log. rank -1 is all output: the step's own and every rank's. */
char *build_dir_log_path(const char *dir, int number, const char *log, int rank);
char *build_dir_artifacts(const char *dir);

/* The body of `mpitally collect DIR`. A byte on standard input says that the folder has news; at
 * the end of that input it returns at once, leaving the job to run. It writes a byte to standard
 * output after each result. A second collector on a folder waits for the first. FALSE, with error
 * set, only where it cannot record a result; it can then be started again. */
gboolean collector_run(const char *dir, GError **error);
/* Runs a request with no job or with launcher_only in dir, in this process, and cleans up. Returns
 * the result of the build, or NULL with error set. With launcher_only, even a result that is
 * OUTCOME_DONE has a message: what was tried. */
CollectorResult *collector_probe(const char *dir, const BuildRequest *request, GError **error);

typedef enum { KEPT_BUILDS_EXPIRED, KEPT_BUILDS_ALL } KeptBuildsWhich;

/* Removes kept builds that no job is using, and adds their paths to removed, which frees them. It
 * may wait minutes for another machine. */
gboolean kept_builds_remove(const HostSpec *host, const char *state_dir, KeptBuildsWhich which,
                            gboolean dry_run, GPtrArray *removed, GError **error);
/* The folder in which a host without a workdir keeps builds on the state's disk. It may be removed
 * at any time. The caller frees the path. */
char *kept_builds_in_state(const HostSpec *host, const char *state_dir);

/* Whether bubblewrap works on this machine. The error names `sandbox: false`. */
gboolean sandbox_check(GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildRequest, build_request_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuiteRequest, suite_request_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CollectorResult, collector_result_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildProgress, build_progress_free)
