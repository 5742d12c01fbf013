/* What earlier jobs on the same head leave for a narrowed one to run. */
#include "bot/planner/earlier.h"

#include "bot/planner/selection.h"

/* The place of the first whole job from start on, or past the last. */
static guint find_whole(const GPtrArray *earlier, guint start)
{
    for (; start < earlier->len; start++) {
        const Job *job = earlier->pdata[start];
        if (job->whole && job->state != STATE_CANCELLED)
            break;
    }
    return start;
}

static gboolean is_complete(const GPtrArray *earlier, guint start)
{
    guint place = find_whole(earlier, start);

    if (place == earlier->len)
        return FALSE;
    for (guint i = start; i < place; i++) {
        if (job_state_is_open(((const Job *)earlier->pdata[i])->state))
            return FALSE;
    }
    const Job *whole = earlier->pdata[place];
    return (whole->state == STATE_PASSED || whole->state == STATE_FAILED) &&
           whole->outcome == ENDED_DONE;
}

guint earlier_count(const JobSnapshot *snapshot)
{
    guint count = find_whole(snapshot->earlier, 0) + 1;
    return MIN(count, snapshot->earlier->len);
}

gboolean earlier_is_complete(const JobSnapshot *snapshot)
{
    return is_complete(snapshot->earlier, 0);
}

gint64 earlier_full_build(const JobSnapshot *snapshot)
{
    for (guint at = 0; is_complete(snapshot->earlier, at); at++) {
        at = find_whole(snapshot->earlier, at);
        const Job *whole = snapshot->earlier->pdata[at];
        if (!whole->only && !whole->failed_only)
            return whole->build_id;
    }
    return 0;
}

GPtrArray *earlier_plan(const JobSnapshot *snapshot)
{
    const Job *job = snapshot->job;
    const JobSpec *spec = snapshot->config->spec;
    g_autoptr(GPtrArray) plan = plan_whole(spec, job->only_suite, job->only_ranks);

    if (job->only) {
        plan_keep_matching(plan, spec, job->only, snapshot->earlier_results);
    } else if (job->failed_only && earlier_is_complete(snapshot)) {
        plan_keep_failed(plan, snapshot->earlier_failures);
        /* What failed was not a suite of ours: an import, or a job on Jenkins. */
        if (plan->len == 0)
            return plan_whole(spec, NULL, 0);
    }
    return g_steal_pointer(&plan);
}
