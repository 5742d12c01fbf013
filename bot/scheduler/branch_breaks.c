/* A failure is new if the branch's run before passed that test. Each gets a run of its own. */
#include "bot/scheduler/branch_breaks.h"

#include "bot/store/breaks.h"
#include "bot/store/requests.h"

#define MAX_BISECTIONS 5
#define MAX_LOOKUPS 100

static gboolean bisect(Store *store, const JobSnapshot *snapshot, const Finding *failure,
                       gint64 now_ms)
{
    const Run *run = snapshot->run;
    g_autofree char *good = breaks_last_good(store, run, snapshot->job, failure);
    g_autofree char *label = test_id(failure->group, failure->name);
    const JobRequest job = {.name = snapshot->job->name, .only = label};
    const RunRequest request = {.kind = RUN_BISECT,
                                .subject = SUBJECT_BRANCH,
                                .repo_id = run->repo_id,
                                .head = run->head,
                                .branch = run->branch,
                                .cause = "a new failure",
                                .jobs = &job,
                                .job_count = 1};

    if (good)
        breaks_add(store, snapshot->job, failure, good, requests_add(store, &request, now_ms));
    return good != NULL;
}

void branch_breaks_update(Store *store, const JobSnapshot *snapshot, const GPtrArray *findings,
                          gint64 now_ms)
{
    int lookups = 0, bisections = 0;

    breaks_drop_mended(store, snapshot->run, snapshot->job);
    for (guint i = 0; i < findings->len && lookups < MAX_LOOKUPS && bisections < MAX_BISECTIONS;
         i++) {
        const Finding *failure = findings->pdata[i];
        if (failure->verdict != VERDICT_UNKNOWN || failure->failures < failure->tries)
            continue;
        lookups++;
        bisections += bisect(store, snapshot, failure, now_ms);
    }
}
