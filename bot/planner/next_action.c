/* What a job needs next: a suite run, a build of the head or of the base, or its end. */
#include "bot/planner/baseline.h"
#include "bot/planner/bisection.h"
#include "bot/planner/earlier.h"
#include "bot/planner/job_result.h"
#include "bot/planner/placement.h"
#include "bot/planner/planner.h"
#include "bot/planner/suite_runs.h"

/* How often a job leaves a host on the word of a log alone. */
#define MAX_SUSPICIONS 2

/* A log can be made to say anything, so it marks no host as unhealthy. Returns the fault's kind. */
static const char *suspected_host_fault(const JobSnapshot *snapshot, const Build *build)
{
    const SuiteRun *last = build->suite_runs->pdata[build->suite_runs->len - 1];
    int suspicions = 0;

    if (!last->host_fault || !suite_run_has_failures(last))
        return NULL;
    for (guint i = 0; i < snapshot->builds->len; i++)
        suspicions += ((const Build *)snapshot->builds->pdata[i])->outcome == ENDED_SUSPECT;
    if (suspicions >= MAX_SUSPICIONS || !placement_can_move(snapshot, build))
        return NULL;
    return last->host_fault;
}

static void continue_build(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    if (build->state == BUILD_QUEUED && !placement_has_host(snapshot, build->side, build->commit))
        decision_release(decision, build, ENDED_CANCELLED, NULL);
    if (build->step >= 0 || (build->state != BUILD_READY && build->state != BUILD_FAILED))
        return;

    const char *fault = suspected_host_fault(snapshot, build);
    if (fault) {
        g_autofree char *message = g_strdup_printf("its log looks like a host's fault (%s)", fault);
        decision_release(decision, build, ENDED_SUSPECT, message);
    } else if (build->state == BUILD_FAILED) {
        decision_release(decision, build, ENDED_BUILD_FAILED, build->message);
    } else if (!suite_runs_plan_next(decision, snapshot, build)) {
        decision_release(decision, build, ENDED_DONE, NULL);
    }
}

static void start_head(Decision *decision, const JobSnapshot *snapshot)
{
    const char *commit = snapshot->run->merged;

    if (placement_has_host(snapshot, SIDE_HEAD, commit)) {
        decision_need_build(decision, SIDE_HEAD, commit, NULL, earlier_plan(snapshot));
        return;
    }
    g_autofree char *why = placement_explain(snapshot, SIDE_HEAD, commit);
    decision_finish(decision, STATE_ERROR, why);
}

static void follow_head(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    if (head->state == BUILD_QUEUED || !build_has_failures(head))
        return;
    decision->findings = job_result_so_far(snapshot, head);
    if (head->results->len == head->plan->len)
        decision->phase = g_strdup("retrying");
}

static void conclude_head(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                          gint64 now_ms)
{
    g_auto(Comparison) comparison = baseline_compare(decision, snapshot, head, now_ms);

    if (head->outcome == ENDED_BUILD_FAILED)
        job_result_of_build(decision, snapshot, head, &comparison);
    else
        job_result_of_tests(decision, snapshot, head, &comparison);
}

static void plan_job(Decision *decision, const JobSnapshot *snapshot, gint64 now_ms)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    if (!head || build_outcome_is_lost(head->outcome))
        start_head(decision, snapshot);
    else if (head->outcome == ENDED_NOT)
        follow_head(decision, snapshot, head);
    else if (head->outcome == ENDED_CONFLICT)
        decision_finish(decision, STATE_FAILED, head->message);
    else if (head->outcome == ENDED_CANCELLED)
        decision_finish(decision, STATE_CANCELLED, head->message);
    else
        conclude_head(decision, snapshot, head, now_ms);

    gboolean waits = !head || head->state == BUILD_QUEUED || build_outcome_is_lost(head->outcome);
    if (waits && snapshot->job->build_id)
        decision->phase = g_strdup("waiting for another host");
}

Decision *planner_next(const JobSnapshot *snapshot, gint64 now_ms)
{
    Decision *decision = decision_new();

    decision->whole = snapshot->job->whole;
    if (!snapshot->config) {
        decision_finish(decision, STATE_ERROR, "the job is no longer in the configuration");
        return decision;
    }
    for (guint i = 0; i < snapshot->builds->len; i++)
        continue_build(decision, snapshot, snapshot->builds->pdata[i]);
    if (decision_has(decision, ACTION_RELEASE_BUILD))
        return decision;
    if (snapshot->run->kind == RUN_BISECT)
        bisection_plan(decision, snapshot);
    else
        plan_job(decision, snapshot, now_ms);
    return decision;
}
