/* Turns the results of head and base into findings, and findings into a job's state. */
#include "bot/planner/job_result.h"

#include <string.h>

#include "bot/planner/earlier.h"
#include "bot/planner/selection.h"
#include "bot/planner/suite_runs.h"

static GPtrArray *judge(const JobSnapshot *snapshot, const Build *head,
                        const Comparison *comparison)
{
    const Triage triage = snapshot_triage(snapshot);
    GPtrArray *findings = findings_new();

    for (guint i = 0; i < head->results->len; i++) {
        const SuiteTries *tries = head->results->pdata[i];
        const SuiteTries *known = tries_pick(comparison->results, tries->suite, tries->ranks);
        const SuiteSelection *selection = plan_find(head->plan, tries->suite, tries->ranks);
        triage_judge(&triage, tries, (Base){known ? BASE_READY : comparison->state, known},
                     selection && selection_is_subset(selection), findings);
    }
    return findings;
}

GPtrArray *job_result_so_far(const JobSnapshot *snapshot, const Build *head)
{
    g_auto(Comparison) pending = {.results = g_ptr_array_new(), .state = BASE_PENDING};
    return judge(snapshot, head, &pending);
}

static gboolean ran_everything(const JobSnapshot *snapshot, const Build *head)
{
    g_autoptr(GPtrArray) whole = plan_whole(snapshot->config->spec, NULL, 0);
    g_autofree char *wanted = plan_print(whole), *planned = plan_print(head->plan);

    return strcmp(planned, wanted) == 0;
}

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
        if (!tries_pick(head->results, selection->suite, selection->ranks))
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
        return "no test fits the pattern that was asked for";
    return NULL;
}

/* A build that was left on the word of its log is the one kind whose failures are dropped. */
static void judge_lost_builds(const JobSnapshot *snapshot, GPtrArray *findings)
{
    const Triage triage = snapshot_triage(snapshot);

    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if (build->side != SIDE_HEAD || !build_outcome_is_lost(build->outcome) ||
            build->outcome == ENDED_SUSPECT)
            continue;
        for (guint s = 0; s < build->results->len; s++)
            triage_judge_lost(&triage, build->results->pdata[s], build->host, findings);
    }
}

void job_result_of_tests(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                         const Comparison *comparison)
{
    const Triage triage = snapshot_triage(snapshot);

    decision->findings = judge(snapshot, head, comparison);
    if (comparison->state == BASE_PENDING) {
        decision->phase = g_strdup_printf("comparing with %s", triage.base_name);
        return;
    }
    const char *missing = find_missing_result(snapshot, head);
    judge_lost_builds(snapshot, decision->findings);
    decision->base_note = g_strdup(comparison->note);
    decision->whole |= !missing && ran_everything(snapshot, head);
    if (decision->whole) {
        triage_unused_rules(&triage, head->results, decision->findings);
    } else if (!missing && earlier_is_complete(snapshot)) {
        decision->whole = TRUE;
        plan_carry(head->plan, head->results, snapshot->earlier_failures, decision->findings);
    }
    if (findings_block(decision->findings))
        decision_finish(decision, STATE_FAILED, NULL);
    else
        decision_finish(decision, missing ? STATE_ERROR : STATE_PASSED, missing);
}

/* No rule and no verdict excuses a build: without one, nothing was tested. */
void job_result_of_build(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                         const Comparison *comparison)
{
    const char *base = snapshot_triage(snapshot).base_name;
    const SuiteRun *script = head->suite_runs->pdata[0];

    decision->findings = findings_new();
    Finding *finding =
        findings_add(decision->findings, FINDING_FAILURE, script->suite, 0, "", "(build)", NULL);
    finding->blocking = TRUE;
    finding->tries = finding->failures = 1;
    finding->suite_run_id = script->id;
    if (comparison->state == BASE_PENDING) {
        finding->note = g_strdup("");
        decision->phase = g_strdup_printf("building %s", base);
        return;
    }
    decision->base_note = g_strdup(comparison->note);
    if (comparison->state != BASE_READY) {
        finding->verdict = VERDICT_UNKNOWN;
        finding->note = g_strdup(comparison->note ? comparison->note : "not compared with a base");
    } else if (comparison->builds) {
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
