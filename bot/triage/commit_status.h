/* Which of the many results on one commit stand for a pull request, and what they come to. Pure:
 * jobs in, states out. Everything in it that is not an array is borrowed from those jobs. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/report.h"
#include "bot/model/status.h"

/* The runs of one job name and variant. */
typedef struct {
    StatusState state;
    const ReportJob *decider; /* whose result the state is; never NULL */
    gboolean covered;         /* it was run or asked for in full, against the current base */
    gboolean stale;           /* the state is an error because it ran only against another base */
    GPtrArray *jobs;          /* of ReportJob *, oldest first */
} JobHistory;

typedef struct {
    gint64 pr;
    char *base_ref;       /* owned; or NULL */
    StatusState state;    /* of the site as a whole */
    gboolean unfinished;  /* something is queued or running */
    GPtrArray *histories; /* of JobHistory * */
    GPtrArray *current;   /* of ReportJob *: the results that stand, and narrowed ones after them */
    GPtrArray *earlier;   /* of ReportJob *: those that were replaced, oldest first */
    GPtrArray *missing;   /* of char *: the jobs that must still run before it can be a success */
} PullStatus;

/* jobs is of ReportJob *, oldest first; those of other pull requests are passed over. */
PullStatus *pull_status_new(const GPtrArray *jobs, const RepoConfig *repo, gint64 pr,
                            const char *base_ref);
void pull_status_free(PullStatus *pull_status);

/* Whether that job, or with NULL the site as a whole, is a success against that base. */
gboolean pull_status_vouches(const PullStatus *pull_status, const char *job, const char *base_ref);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PullStatus, pull_status_free)
