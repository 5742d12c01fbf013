/* Each commit is merged into the base and tried as the head was, retries included, so a flake does
 * not mislead the bisection. For a race, a commit is good only after twice race_tries passes. */
#include "bot/planner/bisection.h"

#include "bot/planner/placement.h"
#include "bot/planner/selection.h"
#include "bot/triage/bisect.h"
#include "bot/triage/not_run.h"
#include "mpitally/util/text.h"

#define SUSPECTS_NAMED 10

static const Finding *pick_failure(const JobSnapshot *snapshot)
{
    const char *only = snapshot->job->only;

    for (guint i = 0; i < snapshot->earlier_failures->len; i++) {
        const Finding *failure = snapshot->earlier_failures->pdata[i];
        /* What is found only by comparing with the base shows in no commit's own results. */
        if (!failure->suite_run_id && !g_str_equal(failure->name, NOT_RUN_ALL_SKIPPED))
            continue;
        /* A branch has no base, against which a failure could be new. */
        if ((failure->verdict == VERDICT_NEW ||
             subject_policy(snapshot->run->subject)->is_baseline) &&
            (!only || plan_pattern_fits(only, failure->group, failure->name)))
            return failure;
    }
    return NULL;
}

static gboolean is_race(const Finding *failure)
{
    return failure->failures < failure->tries;
}

Need bisection_next_sample(const JobSnapshot *snapshot, const SuiteTries *tries,
                           gboolean can_run_alone)
{
    const Finding *failure = pick_failure(snapshot);
    g_autofree char *label = failure ? test_id(failure->group, failure->name) : NULL;
    const TestTries *record = label ? tries_find(tries, label) : NULL;
    Need need = {.is_sample = TRUE};

    if (!failure || !is_race(failure) || (record ? record->failures > 0 : !tries->unnamed_passes) ||
        tries->suite_tries + tries->alone_tries >= 2 * snapshot->repo->race_tries)
        return need;
    need_try(&need, record,
             record && can_run_alone && failure->fails_alone && test_tries_can_be_alone(record));
    return need;
}

static CommitMark mark_of(const Build *build, const Finding *failure)
{
    if (build_outcome_is_lost(build->outcome))
        return COMMIT_UNTRIED;
    if (failure->of_build && build->outcome == ENDED_BUILD_FAILED)
        return COMMIT_BAD;
    if (build->outcome != ENDED_DONE)
        return COMMIT_SKIPPED;
    if (failure->of_build)
        return COMMIT_GOOD;

    const SuiteTries *tries = tries_pick(build->results, failure->suite, failure->ranks);
    g_autofree char *label = test_id(failure->group, failure->name);
    const TestTries *record = tries ? tries_find(tries, label) : NULL;
    if (tries && g_str_equal(failure->name, NOT_RUN_ALL_SKIPPED))
        return tries_all_skipped(tries) ? COMMIT_BAD : COMMIT_GOOD;
    if (record && record->failures)
        return !record->passes || is_race(failure) ? COMMIT_BAD : COMMIT_GOOD;
    if (record)
        return COMMIT_GOOD;
    /* The test is not there yet, unless the suite never got as far. */
    return tries && tries->complete ? COMMIT_GOOD : COMMIT_SKIPPED;
}

static void finish(Decision *decision, const JobSnapshot *snapshot, JobState state,
                   const char *text)
{
    decision->run_message = g_strdup_printf("%s: %s", snapshot->job->name, text);
    decision_finish(decision, state, text);
}

static char *describe_suspects(const Finding *failure, const cJSON *commits, int first, int last)
{
    g_autofree char *label = test_id(failure->group, failure->name);
    GString *text = g_string_new(NULL);

    g_string_printf(text, first == last ? "%s first fails at" : "%s first fails at one of", label);
    for (int i = MAX(first, last + 1 - SUSPECTS_NAMED); i <= last; i++) {
        const cJSON *commit = cJSON_GetArrayItem(commits, i);
        g_autofree char *subject = text_line(json_string(commit, "subject"), -1, 72);
        g_string_append_printf(text, " %.10s (%s)%s", json_string(commit, "id"), subject,
                               i < last ? "," : "");
    }
    if (last - first >= SUSPECTS_NAMED)
        g_string_append_printf(text, " and %d before them", last + 1 - first - SUSPECTS_NAMED);
    if (first != last)
        g_string_append(text, "; only the last of them could be built and tested");
    return g_string_free(text, FALSE);
}

/* The failure's suite, after those before it. */
static GPtrArray *plan_up_to(const JobSpec *job, const Finding *failure)
{
    GPtrArray *plan = plan_whole(job, NULL, 0);
    guint index = 0;

    if (!g_ptr_array_find(plan, plan_find(plan, failure->suite, failure->ranks), &index)) {
        g_ptr_array_set_size(plan, 0);
        return plan;
    }
    g_ptr_array_set_size(plan, (int)index + 1);
    if (failure->fails_alone && job_spec_suite(job, failure->suite)->harness)
        selection_set_tests(plan->pdata[index], g_strdupv((char *[]){failure->selector, NULL}));
    ((SuiteSelection *)plan->pdata[index])->may_be_absent = TRUE;
    return plan;
}

static void try_commit(Decision *decision, const JobSnapshot *snapshot, const Finding *failure,
                       const char *commit)
{
    if (!placement_has_host(snapshot, SIDE_BISECT, commit, NULL)) {
        g_autofree char *why = placement_explain(snapshot, SIDE_BISECT, commit);
        finish(decision, snapshot, STATE_ERROR, why);
        return;
    }
    decision_need_build(decision, SIDE_BISECT, commit, NULL,
                        plan_up_to(snapshot->config->spec, failure));
    decision->phase = g_strdup_printf("trying %.7s", commit);
}

static CommitMark mark_of_commit(const JobSnapshot *snapshot, const Finding *failure,
                                 const char *commit)
{
    CommitMark mark = COMMIT_UNTRIED;

    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if (g_strcmp0(commit, build->commit) == 0)
            mark = mark_of(build, failure);
    }
    return mark;
}

/* Where no commit has passed, the host may have changed, or the test may not work by itself. */
static gboolean doubts_base(Decision *decision, const JobSnapshot *snapshot, const Finding *failure)
{
    const char *base = snapshot->run->base;
    CommitMark mark = mark_of_commit(snapshot, failure, base);

    if (mark == COMMIT_UNTRIED)
        try_commit(decision, snapshot, failure, base);
    if (mark != COMMIT_BAD)
        return mark == COMMIT_UNTRIED;
    g_autofree char *label = test_id(failure->group, failure->name);
    g_autofree char *text = g_strdup_printf(
        "%s now fails at %.10s too, before these commits, so none is named", label, base);
    finish(decision, snapshot, STATE_PASSED, text);
    return TRUE;
}

void bisection_plan(Decision *decision, const JobSnapshot *snapshot)
{
    const Build *latest = snapshot_latest(snapshot, SIDE_BISECT);
    const Finding *failure = pick_failure(snapshot);
    const cJSON *commits = json_get(snapshot->run->resolved, "commits");
    int count = cJSON_GetArraySize(commits), first = 0, last = 0;

    if (latest && latest->outcome == ENDED_NOT) {
        decision->phase = g_strdup_printf("trying %.7s", latest->commit);
        return;
    }
    if (!failure && subject_policy(snapshot->run->subject)->is_baseline) {
        finish(decision, snapshot, STATE_CANCELLED, "the branch no longer fails that test");
        return;
    }
    if (!failure || count == 0) {
        finish(decision, snapshot, STATE_ERROR,
               failure ? "it adds no commit to the base"
                       : "no new failure of a test or build to bisect");
        return;
    }
    g_autofree CommitMark *marks = g_new0(CommitMark, count);
    for (int i = 0; i < count; i++)
        marks[i] =
            mark_of_commit(snapshot, failure, json_string(cJSON_GetArrayItem(commits, i), "id"));
    int next = triage_bisect(marks, count, &first, &last);
    if (next >= 0) {
        try_commit(decision, snapshot, failure,
                   json_string(cJSON_GetArrayItem(commits, next), "id"));
        return;
    }
    /* The verdict has compared a pull request's only commit with the base. */
    gboolean is_compared = count == 1 && !subject_policy(snapshot->run->subject)->is_baseline;
    if (first == 0 && !is_compared && doubts_base(decision, snapshot, failure))
        return;
    const cJSON *culprit = cJSON_GetArrayItem(commits, last);
    g_autofree char *subject = text_line(json_string(culprit, "subject"), -1, 60);
    decision->broken_since = g_strdup_printf("%.10s (%s)%s", json_string(culprit, "id"), subject,
                                             first == last ? "" : " or shortly before");
    g_autofree char *answer = describe_suspects(failure, commits, first, last);
    finish(decision, snapshot, STATE_PASSED, answer);
}
