/* All that the planner knows of a job: the state at one moment. The store fills it. */
#pragma once

#include "bot/model/build.h"
#include "bot/model/run.h"
#include "bot/triage/triage.h"

/* How long a test that passed on the head takes. Its strings are owned. */
typedef struct {
    char *suite;
    int ranks;
    char *group;
    char *name;
    char *selector;
    gint64 suite_ms; /* the first try of its whole suite */
    gint64 usual_ms; /* without the change */
    /* These are of its first try, and of this job's timings. */
    gint64 head_fastest_ms, base_slowest_ms;
    int head_passes, base_passes;
} TestTimes;

typedef struct {
    gint64 now_ms;
    Run *run;
    Job *job;
    const RepoConfig *repo; /* borrowed; these two are NULL where no longer configured */
    const JobConfig *config;
    GArray *hosts;             /* of HostState: one for each of config's */
    GPtrArray *builds;         /* of Build *: the job's, oldest first */
    GPtrArray *baselines;      /* of Build *, newest first: any job's, of the base commit alone */
    GPtrArray *branch_builds;  /* likewise, of the base or its branch, on any host */
    gboolean slot_is_free;     /* on the head's host, and no build waits for one */
    gboolean lacks_base_build; /* an incremental job, whose base nobody has built or tried lately */
    GPtrArray *times;          /* of TestTimes *, longest first */
    GPtrArray *recent_failures; /* of Finding *: this job's in other runs, this subject's first */
    GPtrArray *races; /* of Finding *: those that block since this pull request's last whole job */
    /* For a job that is not whole: the same job in earlier runs on this head. */
    GPtrArray *earlier;          /* of Job *, newest first */
    GPtrArray *earlier_failures; /* of Finding *: those of the first earlier_count() */
    GPtrArray *earlier_results;  /* of SuiteTries *: those of earlier_full_build() */
} JobSnapshot;

/* Empty but valid. Takes run and job. */
JobSnapshot *snapshot_new(Run *run, Job *job);
void snapshot_free(JobSnapshot *snapshot);
/* Copies times, with the names of test. */
void snapshot_add_times(JobSnapshot *snapshot, const TestTimes *times, const Test *test);

/* Borrowed: the job's newest build on that side, or NULL. */
Build *snapshot_latest(const JobSnapshot *snapshot, Side side);
/* Whether planning needs the builds' results, or only their counts. */
gboolean snapshot_needs_results(const JobSnapshot *snapshot);
/* Valid as long as the snapshot. */
Triage snapshot_triage(const JobSnapshot *snapshot);
/* A digest of all that makes two results comparable. The caller frees it. */
char *snapshot_fingerprint(const Run *run, const Job *job, const JobSpec *spec);
/* Likewise, of what a host gives its jobs. */
char *snapshot_environment(const HostSpec *host);
/* Whether any of its suite runs has a failure. */
gboolean build_has_failures(const Build *build);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSnapshot, snapshot_free)
