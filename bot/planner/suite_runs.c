/* The head runs each suite of its plan, then retries and samples. The base runs what the head's
 * verdicts need of it. Suites share a tree, so none runs before those that precede it. */
#include "bot/planner/suite_runs.h"

#include "bot/planner/baseline.h"
#include "bot/planner/bisection.h"
#include "bot/planner/host_fault.h"
#include "bot/planner/judge.h"
#include "bot/planner/shake.h"
#include "bot/planner/shards.h"
#include "bot/planner/slower.h"
#include "bot/triage/intermittent.h"
#include "bot/triage/retry.h"

/* So many of the tests that failed lately run ahead of their suite. */
#define MAX_RECENT 5

typedef struct {
    int count;
    int whole;
    int first_step;
} Tried;

static Tried tried_so_far(const Build *build, const SuiteSelection *selection)
{
    Tried tried = {0};

    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (i == 0 || suite_run->ranks != selection->ranks ||
            !g_str_equal(suite_run->suite, selection->suite))
            continue;
        tried.first_step = tried.first_step ? tried.first_step : suite_run->step;
        if (!suite_run_is_of(suite_run, selection->suite, selection->ranks) ||
            suite_run->purpose == PURPOSE_RECENT)
            continue;
        tried.whole += !suite_run->alone;
        tried.count++;
    }
    return tried;
}

/* need may be NULL, for the whole selection. Returns TRUE. */
static gboolean run_suite(Decision *decision, const Build *build, guint index, Purpose purpose,
                          const Need *need)
{
    Tried tried = tried_so_far(build, build->plan->pdata[index]);
    SuiteSelection *selection = selection_copy(build->plan->pdata[index]);
    SuiteRun *suite_run = decision_run_suite(decision, build, selection);

    suite_run->purpose = need && need->is_sample ? PURPOSE_SAMPLE : purpose;
    suite_run->number = purpose == PURPOSE_RECENT ? 0 : tried.count + 1;
    suite_run->alone = need && !need->suite;
    suite_run->reset_to = tried.first_step;
    if (suite_run->alone) {
        GStrv tests = g_new0(char *, need->alone->len + 1);
        for (guint i = 0; i < need->alone->len; i++)
            tests[i] = g_strdup(need->alone->pdata[i]);
        selection_set_tests(selection, tests);
        selection->may_be_absent = build->side != SIDE_HEAD || purpose == PURPOSE_RECENT;
    }
    return TRUE;
}

gboolean build_ran_whole_job(const Build *build)
{
    return build->suite_runs->len &&
           ((const SuiteRun *)build->suite_runs->pdata[0])->purpose == PURPOSE_WHOLE_JOB;
}

static Alone how_alone(const JobSnapshot *snapshot, const SuiteSelection *selection)
{
    const SuiteSpec *suite = job_spec_suite(snapshot->config->spec, selection->suite);

    if (!selection->can_run_alone || selection_is_subset(selection))
        return ALONE_NEVER;
    return suite && suite->harness && !suite->parallel ? ALONE_AS_IN_SUITE : ALONE_POSSIBLE;
}

static gboolean retry(Decision *decision, const JobSnapshot *snapshot, const Build *build,
                      guint index)
{
    const Triage triage = snapshot_triage(snapshot);
    const SuiteSelection *selection = build->plan->pdata[index];
    const SuiteTries *tries = tries_pick(build->results, selection->suite, selection->ranks);
    Alone alone = how_alone(snapshot, selection);

    if (!tries || !tries->suite_tries)
        return FALSE;
    g_auto(Need) need = retry_next(&triage, tries, alone != ALONE_NEVER);
    if (!need_is_any(&need) && build->side == SIDE_HEAD)
        need = intermittent_next_sample(&triage, tries, alone);
    if (!need_is_any(&need) && build->side == SIDE_BISECT)
        need = bisection_next_sample(snapshot, tries, alone != ALONE_NEVER);
    return need_is_any(&need) && run_suite(decision, build, index, PURPOSE_RETRY, &need);
}

/* Only a harness runs a test by itself just as it would in its suite. */
static gboolean run_recent_failures(Decision *decision, const JobSnapshot *snapshot,
                                    const Build *head, guint index)
{
    const SuiteSelection *selection = head->plan->pdata[index];
    const SuiteSpec *suite = job_spec_suite(snapshot->config->spec, selection->suite);
    g_auto(Need) need = {.alone = g_ptr_array_new()};

    if (!suite || !suite->harness || selection_is_subset(selection) ||
        tried_so_far(head, selection).first_step)
        return FALSE;
    for (guint i = 0; i < snapshot->recent_failures->len && need.alone->len < MAX_RECENT; i++) {
        const Finding *failure = snapshot->recent_failures->pdata[i];
        if (failure->blocking && failure->fails_alone &&
            plan_find(head->plan, failure->suite, failure->ranks) == selection)
            g_ptr_array_add(need.alone, failure->selector);
    }
    return need.alone->len && run_suite(decision, head, index, PURPOSE_RECENT, &need);
}

static gboolean first_try(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                          guint index)
{
    const SuiteSelection *selection = head->plan->pdata[index];

    if (run_recent_failures(decision, snapshot, head, index))
        return TRUE;
    if (shards_plan_head(decision, snapshot, head, selection))
        return TRUE;
    return run_suite(decision, head, index, PURPOSE_FIRST_TRY, NULL);
}

static gboolean next_of_plan(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    Purpose purpose = build->side == SIDE_HEAD ? PURPOSE_FIRST_TRY : PURPOSE_BISECTION;

    for (guint i = 0; i < build->plan->len; i++) {
        int count = tried_so_far(build, build->plan->pdata[i]).count;
        if (count == 0 && build->side == SIDE_HEAD)
            return first_try(decision, snapshot, build, i);
        if (count < snapshot->job->repeat + shake_extra_runs(snapshot, build->plan->pdata[i]))
            return run_suite(decision, build, i, purpose, NULL);
    }
    /* A bisection asks only about its last suite. */
    guint first = build->side == SIDE_BISECT && build->plan->len ? build->plan->len - 1 : 0;
    for (guint i = build->plan->len; i-- > first;) {
        if (retry(decision, snapshot, build, i))
            return TRUE;
    }
    return FALSE;
}

/* Runs one suite of the base; or first, a suite before it, so that it finds the files it should. */
static gboolean run_in_order(Decision *decision, const Build *build, guint index, const Need *need)
{
    const SuiteRun *last = build->suite_runs->pdata[build->suite_runs->len - 1];

    if (index == 0 || tried_so_far(build, build->plan->pdata[index]).count)
        return run_suite(decision, build, index, PURPOSE_BASE, need);
    const SuiteSelection *before = build->plan->pdata[index - 1];
    if (suite_run_is_of(last, before->suite, before->ranks) && !last->alone)
        return run_suite(decision, build, index, PURPOSE_BASE, need);
    return run_in_order(decision, build, index - 1, NULL);
}

static const Need *need_of(const HeadJudgement *judgement, const Build *head,
                           const SuiteSelection *selection)
{
    const SuiteTries *tries = tries_pick(head->results, selection->suite, selection->ranks);
    guint index = 0;

    if (!g_ptr_array_find(head->results, tries, &index))
        return NULL;
    const Need *need = &g_array_index(judgement->needs, Need, index);
    return need_is_any(need) ? need : NULL;
}

static gboolean next_for_comparison(Decision *decision, const JobSnapshot *snapshot,
                                    const Build *build, const Build *head)
{
    g_auto(HeadJudgement) judgement = judge_head(snapshot, head, BASE_READY);
    /* A test that never shows up there must not keep the base running. */
    int most = 3 * snapshot->repo->race_tries + 2 * snapshot->repo->retries + 8;

    for (guint i = build->plan->len; i-- > 0;) {
        const SuiteSelection *selection = build->plan->pdata[i];
        const Need *need = need_of(&judgement, head, selection);
        Tried tried = tried_so_far(build, selection);
        gboolean fruitless =
            need && need->suite && !need->is_sample && tried.whole > snapshot->repo->retries + 7;
        if (need && tried.count < most && !fruitless)
            return run_in_order(decision, build, i, need);
        /* The first result of this base serves other pull requests too, so it gets its retries. */
        const SuiteTries *tries = tries_pick(head->results, selection->suite, selection->ranks);
        if (tries && tries_have_failure(tries) && tried.count <= snapshot->repo->retries + 1 &&
            !baseline_find(snapshot, head, selection->suite, selection->ranks).stored &&
            retry(decision, snapshot, build, i))
            return TRUE;
    }
    return FALSE;
}

static gboolean next_for_host_fault(Decision *decision, const Build *build, const SuiteRun *left_at)
{
    for (guint i = 0; left_at && i < build->plan->len; i++) {
        const SuiteSelection *selection = build->plan->pdata[i];
        if (left_at->step > 0 &&
            plan_find(build->plan, left_at->suite, left_at->ranks) == selection &&
            !tried_so_far(build, selection).count)
            return run_in_order(decision, build, i, NULL);
    }
    return FALSE;
}

gboolean suite_runs_plan_next(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    if (build_ran_whole_job(build))
        return FALSE;
    if (build->is_for_timing)
        return slower_plan_next(decision, snapshot, build);
    if (build->side == SIDE_EXTRA)
        return shards_plan_extra(decision, snapshot, build);
    if (build->side != SIDE_BASE)
        return next_of_plan(decision, snapshot, build) ||
               slower_plan_next(decision, snapshot, build);
    /* One that was built early waits for the head. */
    if (head->outcome == ENDED_NOT)
        return TRUE;
    if (g_strcmp0(build->host, head->host) != 0)
        return next_for_host_fault(decision, build, host_fault_left_at(snapshot, build->host));
    return head->outcome == ENDED_DONE && next_for_comparison(decision, snapshot, build, head);
}
