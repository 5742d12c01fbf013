/* Gathers each suite's evidence from a snapshot, and hands it to triage. */
#include "bot/planner/judge.h"

#include "bot/planner/baseline.h"
#include "bot/planner/earlier.h"
#include "bot/planner/selection.h"
#include "bot/triage/verdict.h"
#include "bot/triage/whole_job.h"

static const SuiteTries *results_in(const Build *build, const SuiteTries *like)
{
    return build ? tries_pick(build->results, like->suite, like->ranks) : NULL;
}

static SuiteEvidence evidence_for(const JobSnapshot *snapshot, const Build *head,
                                  const SuiteTries *tries, BaseState state)
{
    const SuiteSelection *selection = plan_find(head->plan, tries->suite, tries->ranks);
    const SuiteSpec *spec = job_spec_suite(snapshot->config->spec, tries->suite);
    BaseBuilds base = baseline_find(snapshot, head, tries->suite, tries->ranks);
    gboolean subset = selection && selection_is_subset(selection);
    gboolean reruns_failures = snapshot->job->failed_only && !snapshot->job->only;

    return (SuiteEvidence){.head = tries,
                           .subset = subset,
                           .each_alone = subset && (reruns_failures || tries->size == 1),
                           .by_pattern = subset && snapshot->job->only,
                           .can_run_alone = selection && selection->can_run_alone,
                           .lists_tests = selection && spec && spec->harness,
                           .base_state = state,
                           .now = results_in(base.now, tries),
                           .stored = results_in(base.stored, tries),
                           .latest = results_in(base.latest, tries),
                           .latest_commit = base.latest ? base.latest->commit : NULL};
}

/* The passes of the suites that a narrowed job did not run whole, as the base's branch had them. */
static guint passes_elsewhere(const JobSnapshot *snapshot, const Build *head)
{
    g_autoptr(GPtrArray) whole = plan_whole(snapshot->config->spec, NULL, 0);
    guint count = 0;

    for (guint i = 0; i < whole->len; i++) {
        const SuiteSelection *suite = whole->pdata[i];
        const SuiteSelection *ran = plan_find(head->plan, suite->suite, suite->ranks);
        if (!ran || selection_is_subset(ran))
            count +=
                baseline_passes(baseline_find(snapshot, head, suite->suite, suite->ranks).latest,
                                suite->suite, suite->ranks);
    }
    return count;
}

static gboolean must_rerun_whole(const SuiteTries *suite, const GPtrArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        if (finding->blocking && !finding->fails_alone && finding->ranks == suite->ranks &&
            g_str_equal(finding->suite, suite->suite))
            return TRUE;
    }
    return FALSE;
}

/* Also beside failures, since a rerun of just those would not show the loss. A suite that will be
 * run whole again is left until then: its failure may have cut it short. */
static void judge_lost_tests(const JobSnapshot *snapshot, const Build *head, const GArray *suites,
                             HeadJudgement *judgement)
{
    const Triage triage = snapshot_triage(snapshot);
    g_autoptr(GArray) counted = g_array_new(FALSE, FALSE, sizeof(SuiteEvidence));
    guint elsewhere = passes_elsewhere(snapshot, head);

    for (guint i = 0; i < suites->len; i++) {
        SuiteEvidence suite = g_array_index(suites, SuiteEvidence, i);
        if (!suite.subset && must_rerun_whole(suite.head, judgement->findings)) {
            suite.subset = TRUE;
            elsewhere += tries_passing(suite.head);
        }
        g_array_append_val(counted, suite);
    }
    whole_job_report_lost_tests(&triage, counted, elsewhere, judgement->findings,
                                (Need *)judgement->needs->data);
}

/* Whether a narrowed job may rest on the whole one before it for a test that passes. */
static gboolean has_pass_elsewhere(const JobSnapshot *snapshot, const Build *head,
                                   const GArray *suites)
{
    if (plan_is_whole(head->plan, snapshot->config->spec) || !earlier_is_complete(snapshot))
        return FALSE;
    /* Then that one has been through this rule. */
    if (!findings_block(snapshot->earlier_failures))
        return TRUE;
    for (guint i = 0; i < snapshot->earlier_results->len; i++) {
        if (tries_passing(snapshot->earlier_results->pdata[i]))
            return TRUE;
    }
    for (guint i = 0; i < suites->len; i++) {
        const SuiteTries *base = evidence_whole_base(&g_array_index(suites, SuiteEvidence, i));
        if (base && tries_passing(base))
            return TRUE;
    }
    return passes_elsewhere(snapshot, head) > 0;
}

static void judge_whole_job(const JobSnapshot *snapshot, const Build *head, const GArray *suites,
                            HeadJudgement *judgement)
{
    const Triage triage = snapshot_triage(snapshot);

    judge_lost_tests(snapshot, head, suites, judgement);
    if (!findings_block(judgement->findings) && !has_pass_elsewhere(snapshot, head, suites))
        whole_job_report_no_pass(&triage, suites, judgement->findings);
}

HeadJudgement judge_head(const JobSnapshot *snapshot, const Build *head, BaseState state)
{
    const Triage triage = snapshot_triage(snapshot);
    g_autoptr(GArray) suites = g_array_new(FALSE, FALSE, sizeof(SuiteEvidence));
    HeadJudgement judgement = {findings_new(), g_array_new(FALSE, FALSE, sizeof(Need))};
    BaseState first = state == BASE_PENDING ? BASE_READY : state;

    if (!baseline_is_wanted(snapshot))
        first = BASE_NONE;
    g_array_set_clear_func(judgement.needs, (GDestroyNotify)need_clear);
    for (guint i = 0; i < head->results->len; i++) {
        SuiteEvidence evidence = evidence_for(snapshot, head, head->results->pdata[i],
                                              head->outcome == ENDED_NOT ? BASE_PENDING : first);
        guint before = judgement.findings->len;
        Need need = verdict_judge_suite(&triage, &evidence, judgement.findings);
        if (state == BASE_PENDING && need_is_any(&need)) {
            g_ptr_array_set_size(judgement.findings, (int)before);
            evidence.base_state = BASE_PENDING;
            verdict_judge_suite(&triage, &evidence, judgement.findings);
        }
        g_array_append_val(judgement.needs, need);
        g_array_append_val(suites, evidence);
    }
    if (state != BASE_PENDING)
        judge_whole_job(snapshot, head, suites, &judgement);
    return judgement;
}

gboolean head_judgement_needs_base(const HeadJudgement *judgement)
{
    for (guint i = 0; i < judgement->needs->len; i++) {
        if (need_is_any(&g_array_index(judgement->needs, Need, i)))
            return TRUE;
    }
    return FALSE;
}

void head_judgement_clear(HeadJudgement *judgement)
{
    g_clear_pointer(&judgement->findings, g_ptr_array_unref);
    g_clear_pointer(&judgement->needs, g_array_unref);
}
