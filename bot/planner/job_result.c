/* Turns the results of head and base into findings, and findings into a job's state. */
#include "bot/planner/job_result.h"

#include "bot/planner/baseline.h"
#include "bot/planner/earlier.h"
#include "bot/planner/host_fault.h"
#include "bot/planner/judge.h"
#include "bot/planner/selection.h"
#include "bot/planner/slower.h"
#include "bot/planner/suite_runs.h"
#include "bot/triage/rules.h"

static gboolean matched_anything(const Build *head, const char *pattern)
{
    for (guint s = 0; s < head->results->len; s++) {
        const SuiteTries *tries = head->results->pdata[s];
        for (guint i = 0; i < tries->records->len; i++) {
            const TestTries *record = tries->records->pdata[i];
            if (record->failures ||
                plan_pattern_fits(pattern, record->test->group, record->test->name))
                return TRUE;
        }
        if (tries->unnamed_passes)
            return TRUE;
    }
    return FALSE;
}

/* The last check against a false green: every suite of the plan has a result, and one that is not
 * good has a failure to show for it. */
static const char *find_missing_result(const JobSnapshot *snapshot, const Build *head)
{
    for (guint i = 0; i < head->plan->len && !build_ran_whole_job(head); i++) {
        const SuiteSelection *selection = head->plan->pdata[i];
        const SuiteTries *tries = tries_pick(head->results, selection->suite, selection->ranks);
        if (!tries || !tries->suite_tries)
            return "a suite gave no result";
    }
    for (guint i = 0; i < head->results->len; i++) {
        const SuiteTries *tries = head->results->pdata[i];
        const SuiteSelection *selection = plan_find(head->plan, tries->suite, tries->ranks);
        /* A pattern may fit nothing here, and a Jenkins job may be only a build. */
        gboolean rightly_empty =
            tries->finished && !tries->size && (!selection || selection->pattern);
        if (!tries->ok && !tries_have_failure(tries) && !rightly_empty)
            return "a suite did not end well, and named no failure";
    }
    if (snapshot->job->only && !matched_anything(head, snapshot->job->only))
        return "no test matches the pattern that was asked for";
    return NULL;
}

/* Sets the findings. FALSE while the base has more to run. */
static gboolean compare(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    g_auto(HeadJudgement) judgement = judge_head(snapshot, head, BASE_READY);
    const Build *own = baseline_own(snapshot, head, head->host);
    /* One that has begun its suites goes on to its end, so that its results can be stored. */
    gboolean is_running = own && own->outcome == ENDED_NOT && own->suite_runs->len > 1;
    BaseState state = BASE_READY;

    if (is_running || head_judgement_needs_base(&judgement))
        state = baseline_seek(decision, snapshot, head, &decision->base_note);
    if (state != BASE_READY) {
        head_judgement_clear(&judgement);
        judgement = judge_head(snapshot, head, state);
    }
    decision->findings = g_steal_pointer(&judgement.findings);
    return state != BASE_PENDING;
}

void job_result_of_tests(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    const Triage triage = snapshot_triage(snapshot);

    if (!compare(decision, snapshot, head) ||
        !host_fault_judge_lost(decision, snapshot, head, decision->findings)) {
        decision->phase = g_strdup_printf("comparing with %s", triage.base_name);
        return;
    }
    if (!findings_block(decision->findings) && !slower_confirm(decision, snapshot, head)) {
        decision->phase = g_strdup("timing the tests that were slow");
        return;
    }
    const char *missing = find_missing_result(snapshot, head);
    decision->whole |= !missing && plan_is_whole(head->plan, snapshot->config->spec);
    if (decision->whole) {
        rules_report_unused(&triage, head->results, decision->findings);
    } else if (!missing && earlier_is_complete(snapshot)) {
        decision->whole = TRUE;
        plan_carry(head->plan, head->results, snapshot->earlier_failures, decision->findings);
    }
    if (findings_block(decision->findings))
        decision_finish(decision, STATE_FAILED, missing);
    else
        decision_finish(decision, missing ? STATE_ERROR : STATE_PASSED, missing);
}

/* No rule and no verdict excuses a build: without one, nothing was tested. */
void job_result_of_build(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    const char *base = snapshot_triage(snapshot).base_name;
    const SuiteRun *script = head->suite_runs->pdata[0];
    const Build *built = baseline_is_wanted(snapshot) ? baseline_built(snapshot, head) : NULL;

    decision->findings = findings_new();
    Finding *finding =
        findings_add(decision->findings, FINDING_FAILURE, script->suite, 0, "", "(build)", NULL);
    finding->blocking = TRUE;
    finding->tries = finding->failures = 1;
    finding->suite_run_id = script->id;
    if (baseline_is_wanted(snapshot) && !built &&
        baseline_seek(decision, snapshot, head, &decision->base_note) == BASE_PENDING) {
        finding->note = g_strdup("");
        decision->phase = g_strdup_printf("building %s", base);
        return;
    }
    if (!built) {
        finding->verdict = VERDICT_UNKNOWN;
        finding->note =
            g_strdup(decision->base_note ? decision->base_note : "not compared with a base");
    } else if (built->outcome == ENDED_DONE) {
        finding->verdict = VERDICT_NEW;
        finding->note = g_strdup_printf("%s builds", base);
    } else {
        finding->verdict = VERDICT_BASE;
        finding->note = g_strdup_printf("%s does not build either", base);
    }
    if (finding->verdict == VERDICT_BASE)
        decision_finish(decision, STATE_ERROR, finding->note);
    else
        decision_finish(decision, STATE_FAILED, NULL);
}

JobState job_result_of_run(const Run *run, const GPtrArray *jobs)
{
    gboolean seen[STATE_CANCELLED + 1] = {FALSE};

    for (guint i = 0; i < jobs->len; i++)
        seen[((const Job *)jobs->pdata[i])->state] = TRUE;
    if (seen[STATE_QUEUED] || seen[STATE_RUNNING])
        return STATE_RUNNING;
    /* One job that was cancelled on its host does not hide another's failure. */
    if (seen[STATE_CANCELLED] && (run->cancel || !seen[STATE_FAILED]))
        return STATE_CANCELLED;
    if (seen[STATE_FAILED])
        return STATE_FAILED;
    return seen[STATE_ERROR] || !seen[STATE_PASSED] ? STATE_ERROR : STATE_PASSED;
}
