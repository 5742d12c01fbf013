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
    return job_has_whole_result(earlier->pdata[place]);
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

/* The place in whole after the last suite of plan in which an earlier failure still blocks. */
static guint suites_to_last_failure(const GPtrArray *whole, const GPtrArray *plan,
                                    const GPtrArray *failures)
{
    guint count = 0, index = 0;

    for (guint i = 0; i < failures->len; i++) {
        const Finding *failure = failures->pdata[i];
        if (failure->blocking && plan_find(plan, failure->suite, failure->ranks) &&
            g_ptr_array_find((GPtrArray *)whole, plan_find(whole, failure->suite, failure->ranks),
                             &index))
            count = MAX(count, index + 1);
    }
    return count;
}

/* A failure may come from what an earlier suite left, so a pass without that would prove nothing.
 */
static GPtrArray *with_suites_before(const JobSnapshot *snapshot, const GPtrArray *narrow)
{
    GPtrArray *plan =
        plan_whole(snapshot->config->spec, snapshot->job->only_suite, snapshot->job->only_ranks);
    guint count = suites_to_last_failure(plan, narrow, snapshot->earlier_failures);

    for (guint i = plan->len; i-- > (count ? count - 1 : 0);) {
        SuiteSelection *whole = plan->pdata[i];
        const SuiteSelection *kept = plan_find(narrow, whole->suite, whole->ranks);
        if (kept)
            g_ptr_array_insert(plan, (int)i + 1, selection_copy(kept));
        g_ptr_array_remove_index(plan, i);
    }
    return plan;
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
    return with_suites_before(snapshot, plan);
}

gboolean plan_is_whole(const GPtrArray *plan, const JobSpec *job)
{
    g_autoptr(GPtrArray) whole = plan_whole(job, NULL, 0);

    for (guint i = 0; i < whole->len; i++) {
        const SuiteSelection *suite = whole->pdata[i],
                             *planned = plan_find(plan, suite->suite, suite->ranks);
        if (!planned || selection_is_subset(planned))
            return FALSE;
    }
    return TRUE;
}
