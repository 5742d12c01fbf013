/* Reading runs into the report's model. Nothing here writes. Call these inside one
 * store_begin_read, and trust nothing until store_commit has said that all went well. What they
 * return is the caller's to free. */
#pragma once

#include "bot/model/report.h"
#include "bot/store/store.h"

/* A run with its jobs, but no items; or NULL. */
Report *view_run(Store *store, gint64 run_id, ReportDepth depth);
/* Of gint64, newest first: every unfinished run and the latest limit runs. A repo_id of 0 is every
 * repository; a pr of 0 is every run. */
GArray *view_run_ids(Store *store, gint64 repo_id, gint64 pr, int limit);

/* Of ReportJob *, oldest first: the jobs of every pull request's runs and imports on a commit. */
GPtrArray *view_commit_jobs(Store *store, gint64 repo_id, const char *head, ReportDepth depth);
/* Of gint64, oldest first: the runs of that kind of subject on a commit. */
GArray *view_commit_runs(Store *store, gint64 repo_id, const char *head, Subject subject);
/* How long that job's last few whole runs took, or 0. */
gint64 view_usual_ms(Store *store, gint64 repo_id, const char *job);
/* The stored build of the base that a job was compared with, perhaps another run's; or NULL. */
Build *view_base_build(Store *store, const ReportJob *job);
/* Whether a try has that test, and it passed. */
gboolean view_test_passed(Store *store, gint64 suite_run_id, gint64 name_id);

typedef struct {
    gint64 number;
    gboolean open;
    char *title;
    char *author;
    char *url;
    char *head;
    char *base_ref;
} PullView;

/* NULL where the pull request was never seen. */
PullView *view_pull(Store *store, gint64 repo_id, gint64 number);
/* Of PullView *: the open pull requests whose head is that commit. */
GPtrArray *view_open_pulls_at(Store *store, gint64 repo_id, const char *head);
/* Of PullView *: the open pull requests of a milestone, whose name ignores case. */
GPtrArray *view_milestone(Store *store, gint64 repo_id, const char *milestone);
GStrv view_milestone_names(Store *store, gint64 repo_id);
/* The latest commit of a pull request, other than head, on which a job got a result; or NULL. */
char *view_previous_head(Store *store, gint64 repo_id, gint64 pr, const char *head);
/* The latest bisect of that head, or 0. */
gint64 view_bisect_id(Store *store, gint64 repo_id, gint64 pr, const char *head);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PullView, g_free)
