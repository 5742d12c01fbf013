/* The one model of a run, which the terminal, Markdown, JSON, JUnit and HTML all render.
 * Everything is owned by the Report unless it is said to be borrowed. Strings are NULL and times
 * are 0 where unknown; arrays are never NULL. Text is as it was stored: escape it on its way out.
 */
#pragma once

#include "bot/model/build.h"
#include "bot/model/finding.h"
#include "bot/model/run.h"

/* Each includes those before it. */
typedef enum {
    REPORT_COUNTS,   /* jobs, suites and findings, without evidence */
    REPORT_FAILURES, /* the items, and evidence for a job's first 500 of each verdict */
    REPORT_TESTS,    /* every test, with all evidence */
} ReportDepth;

typedef struct ReportJob ReportJob;

/* A suite at one rank count: its first try, with the failures of later tries laid over it. */
typedef struct {
    char *name;
    int ranks;           /* 0: no launcher */
    gint64 suite_run_id; /* 0 where it has only failures carried from an earlier run */
    gint64 started_ms;
    gint64 duration_ms;
    guint counts[TEST_STATUS_COUNT]; /* of the whole suite, at any depth */
    Suite *results;                  /* the failures alone, below REPORT_TESTS */
    GHashTable *failures;            /* from a Test of results to its ReportFinding; borrowed */
} ReportSuite;

/* A failure, or another thing that triage has to say. */
typedef struct {
    const ReportJob *job;
    FindingKind kind;
    char *suite;
    int ranks;
    gint64 name_id;
    char *label; /* test_id(), or a rule's pattern */
    char *note;  /* plain text, perhaps empty: "passes on main" */
    char *file;  /* of a diagnosis, from REPORT_FAILURES on; or NULL */
    int line;
    /* The rest is for failures only. */
    Test *test; /* the failing result, borrowed from its suite */
    Verdict verdict;
    gboolean blocking;
    int tries;
    int failures;
    char *signature;
    gboolean carried;    /* a narrowed run did not rerun it */
    gint64 suite_run_id; /* where the failing result is, */
    gint64 run_id;       /* and the run whose logs have it */
    Suite *reruns;       /* its failures on other tries; NULL below REPORT_TESTS */
} ReportFinding;

/* A failure that was seen in a suite which still runs. */
typedef struct {
    char *suite;
    int ranks;
    char *label;
    char *message; /* one line */
    char *file;
    int line;
} ProvisionalFailure;

struct ReportJob {
    gint64 id;
    gint64 run_id;
    gint64 pr;
    char *branch; /* of its run, as are the next five */
    char *base;
    char *head;      /* NULL for a working tree */
    gboolean merges; /* what is built is head merged into base */
    char *clone_url; /* as the forge has it */
    gboolean imported;
    char *name;
    GStrv variant; /* NAME=VALUE from a custom form; never NULL */
    char *only;
    char *only_suite;
    int only_ranks;
    gboolean failed_only;
    int repeat;
    int shake;
    gboolean whole;
    JobState state;
    char *phase;             /* the scheduler's word: "retrying" */
    char *activity;          /* the same with what the collector says; or NULL */
    gboolean waits_for_slot; /* it has a build that waits for one, and none at work */
    /* Of the suite that runs, after progress_refine. */
    guint tests_done, tests_planned;
    GStrv running;          /* or NULL */
    GPtrArray *provisional; /* of ProvisionalFailure *: none is among failures */
    char *message;
    char *base_note;
    gint64 build_id; /* whose results count */
    char *host;      /* of that build */
    gint64 started_ms;
    gint64 ended_ms;
    gboolean blocked; /* it has a failure that blocks */
    /* The latest bot:override that covers any of its findings; or 0 and NULL. */
    gint64 override_id;
    char *override_by;
    char *override_reason;
    int queue_place;     /* from 1 while it is queued; else 0 */
    GPtrArray *builds;   /* of Build *, oldest first */
    GPtrArray *suites;   /* of ReportSuite * */
    GPtrArray *failures; /* of ReportFinding *, those that block first */
    GPtrArray *remarks;  /* of ReportFinding *: the other kinds */
    guint counts[TEST_STATUS_COUNT];
};

/* Failures that are told as one: those that share a signature, or one test's in several places. */
typedef struct {
    Verdict verdict;
    gboolean urgent;     /* it blocks, or still may */
    GPtrArray *findings; /* of ReportFinding *, borrowed; never empty */
    GPtrArray *labels;   /* of char *, borrowed: its tests, each once */
    GPtrArray *jobs;     /* of char *, borrowed: its jobs' names, each once */
    char *only_with;     /* matrix values without which it passes: "mpich"; or NULL */
    int only_ranks;      /* the one rank count at which it fails, where it passes at others; or 0 */
} ReportItem;

typedef struct {
    gint64 id;
    gint64 repo_id;
    char *repo;
    gboolean needs_repo; /* the site has others, so a command line must name it */
    RunKind kind;
    Subject subject;
    gint64 pr;
    char *title; /* of the pull request, as is url */
    char *url;
    char *branch;
    char *head;
    char *base;
    char *merged;
    char *source_dir;
    char *requester;
    char *cause;
    JobState state;
    char *message;
    gint64 created_ms;
    gint64 started_ms;
    gint64 ended_ms;
    GPtrArray *jobs;  /* of ReportJob * */
    GPtrArray *items; /* of ReportItem *, the urgent ones first */
} Report;

/* Empty but valid. The free functions accept NULL. */
Report *report_new(void);
void report_free(Report *report);
ReportJob *report_job_new(void);
void report_job_free(ReportJob *job);
void report_finding_free(ReportFinding *finding);
void report_item_free(ReportItem *item);

/* Borrowed: the most that is known of what an unfinished job is doing, or NULL. */
const char *report_job_phase(const ReportJob *job);
/* A collector's line, after the job's own phase where that says more. The caller frees it. */
char *report_job_activity_new(const ReportJob *job, const char *line);
/* Borrowed, or NULL. */
ReportSuite *report_job_suite(const ReportJob *job, const char *name, int ranks);
/* Appends an empty suite, which is borrowed. */
ReportSuite *report_job_add_suite(ReportJob *job, const char *name, int ranks);
/* Borrowed; with nothing set where the test has none. */
const Evidence *report_evidence(const Test *test);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* A bisection is listed at the commit that fails, where "passed" would read as that commit's
 * result. state is the run's, or that of one of its jobs. */
static inline gboolean report_is_bisected(const Report *run, JobState state)
{
    return run->kind == RUN_BISECT && state == STATE_PASSED;
}
