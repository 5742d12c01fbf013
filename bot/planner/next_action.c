/* What a job needs next: a suite run, a build of the head or of the base, or its end. */
#include "bot/planner/baseline.h"
#include "bot/planner/bisection.h"
#include "bot/planner/earlier.h"
#include "bot/planner/host_fault.h"
#include "bot/planner/job_result.h"
#include "bot/planner/judge.h"
#include "bot/planner/placement.h"
#include "bot/planner/planner.h"
#include "bot/planner/shake.h"
#include "bot/planner/shards.h"
#include "bot/planner/suite_runs.h"

static void continue_build(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);
    /* It would hold a slot that the next head may need. */
    gboolean lost_its_head = build->is_early && build->outcome == ENDED_NOT &&
                             (head->id > build->id || build_outcome_is_lost(head->outcome));
    gboolean has_no_host =
        build->state == BUILD_QUEUED &&
        !placement_has_host(snapshot, build->side, build->commit, build->wanted_host);

    if (lost_its_head || has_no_host) {
        decision_release(decision, build, ENDED_CANCELLED, NULL);
        return;
    }
    gboolean is_unfinished = build->state < BUILD_READY;
    if (build->side == SIDE_EXTRA && !build->is_for_timing && is_unfinished &&
        !shards_are_left(decision, snapshot, build))
        decision_release(decision, build, ENDED_CANCELLED, "no shard was left for it");
    if (build->step >= 0 || (build->state != BUILD_READY && build->state != BUILD_FAILED))
        return;

    gboolean is_only_to_keep = build->side == SIDE_BASE && !head;
    const char *fault = host_fault_suspected(snapshot, build);
    if (fault) {
        g_autofree char *message = g_strdup_printf("its log looks like a host's fault (%s)", fault);
        decision_release(decision, build, ENDED_SUSPECT, message);
    } else if (build->state == BUILD_FAILED) {
        decision_release(decision, build, ENDED_BUILD_FAILED, build->message);
    } else if (is_only_to_keep || !suite_runs_plan_next(decision, snapshot, build)) {
        decision_release(decision, build, ENDED_DONE, NULL);
    }
}

/* An incremental job has the base built first, once. Returns whether the head must wait for that.
 */
static gboolean build_base_first(Decision *decision, const JobSnapshot *snapshot)
{
    const Build *own = snapshot_latest(snapshot, SIDE_BASE);
    const char *base = snapshot->run->base;

    if (own && own->outcome != ENDED_NOT)
        return FALSE;
    if (!own) {
        if (!snapshot->lacks_base_build || !placement_has_host(snapshot, SIDE_BASE, base, NULL))
            return FALSE;
        decision_need_build(decision, SIDE_BASE, base, NULL, plan_new());
    }
    decision->phase = g_strdup_printf("building %s", snapshot_triage(snapshot).base_name);
    return TRUE;
}

static void start_head(Decision *decision, const JobSnapshot *snapshot)
{
    const char *commit = snapshot->run->merged;

    if (placement_has_host(snapshot, SIDE_HEAD, commit, NULL)) {
        decision_need_build(decision, SIDE_HEAD, commit, NULL, earlier_plan(snapshot));
        return;
    }
    g_autofree char *why = placement_explain(snapshot, SIDE_HEAD, commit);
    decision_finish(decision, STATE_ERROR, why);
}

static gboolean is_retrying(const Decision *decision, const Build *head)
{
    const SuiteRun *latest = head->suite_runs->pdata[head->suite_runs->len - 1];

    for (guint i = 0; i < decision->actions->len; i++) {
        const Action *action = decision->actions->pdata[i];
        if (action->kind == ACTION_RUN_SUITE && action->build == head)
            latest = &action->suite_run;
    }
    return latest->purpose == PURPOSE_RETRY || latest->purpose == PURPOSE_SAMPLE;
}

static void follow_head(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    if (head->state == BUILD_QUEUED)
        return;
    shards_need_builds(decision, snapshot, head);
    if (!build_has_failures(head))
        return;
    g_auto(HeadJudgement) so_far = judge_head(snapshot, head, BASE_PENDING);
    decision->findings = g_steal_pointer(&so_far.findings);
    baseline_start_early(decision, snapshot, head);
    if (is_retrying(decision, head))
        decision->phase = g_strdup("retrying");
}

static void plan_job(Decision *decision, const JobSnapshot *snapshot)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    if (!head && build_base_first(decision, snapshot))
        return;
    if (!head || build_outcome_is_lost(head->outcome))
        start_head(decision, snapshot);
    else if (head->outcome == ENDED_NOT)
        follow_head(decision, snapshot, head);
    else if (head->outcome == ENDED_CONFLICT)
        decision_finish(decision, STATE_FAILED, head->message);
    else if (head->outcome == ENDED_CANCELLED)
        decision_finish(decision, STATE_CANCELLED, head->message);
    else if (head->outcome == ENDED_BUILD_FAILED)
        job_result_of_build(decision, snapshot, head);
    else
        job_result_of_tests(decision, snapshot, head);

    gboolean waits = !head || head->state == BUILD_QUEUED || build_outcome_is_lost(head->outcome);
    if (waits && snapshot->job->build_id)
        decision->phase = g_strdup("waiting for another host");
}

Decision *planner_next(const JobSnapshot *snapshot)
{
    Decision *decision = decision_new();

    decision->whole = snapshot->job->whole;
    if (!snapshot->config) {
        decision_finish(decision, STATE_ERROR, "the job is no longer in the configuration");
        return decision;
    }
    for (guint i = 0; i < snapshot->builds->len; i++)
        continue_build(decision, snapshot, snapshot->builds->pdata[i]);
    shake_set_seeds(decision, snapshot);
    if (decision_has(decision, ACTION_RELEASE_BUILD) || decision_has(decision, ACTION_JOIN_SHARDS))
        return decision;
    if (snapshot->run->kind == RUN_BISECT)
        bisection_plan(decision, snapshot);
    else
        plan_job(decision, snapshot);
    return decision;
}
