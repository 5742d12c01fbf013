/* A bisection: which of a pull request's commits brought a job's first new failure. Each commit is
 * merged into the base and tried as the head was, retries included, so a flake does not mislead it.
 */
#include "bot/scheduler/internal.h"

#include "mpitally/util/text.h"

#define SUSPECTS_NAMED 10

static const Finding *pick_failure(const Work *work, const GPtrArray *failures)
{
    for (guint i = 0; i < failures->len; i++) {
        const Finding *failure = failures->pdata[i];
        if (is(failure->verdict, "new") &&
            (!work->job->only || plan_pattern_fits(work->job->only, failure->group, failure->name)))
            return failure;
    }
    return NULL;
}

static CommitMark mark_of(const Work *work, const AttemptRow *attempt, const Finding *failure)
{
    if (is(failure->suite, "build") && is(attempt->outcome, "build_failed"))
        return COMMIT_BAD;
    if (!is(attempt->outcome, "done"))
        return attempt_was_unlucky(attempt) ? COMMIT_UNTRIED : COMMIT_SKIPPED;
    if (is(failure->suite, "build"))
        return COMMIT_GOOD;

    g_autoptr(SuiteTries) series =
        ledger_series(work->store, attempt->id, failure->suite, failure->ranks);
    g_autofree char *label = test_id(failure->group, failure->name);
    const TestTries *record = series ? tries_find(series, label) : NULL;
    if (record)
        return record->failures && !record->passes ? COMMIT_BAD : COMMIT_GOOD;
    /* The test is not there yet, unless the suite never got as far. */
    return series && series->finished ? COMMIT_GOOD : COMMIT_SKIPPED;
}

static void tell(const Work *work, const char *state, const char *text)
{
    g_autofree char *line = g_strdup_printf("%s: %s", work->job->name, text);

    schedule_tell_run(work->store, work->run->id, line);
    work_end(work, state, text);
}

static void answer(const Work *work, const Finding *failure, const cJSON *commits, int first,
                   int last)
{
    g_autofree char *label = test_id(failure->group, failure->name);
    g_autoptr(GString) text = g_string_new(NULL);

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
    tell(work, "passed", text->str);
}

static void try_commit(const Work *work, const GPtrArray *attempts, const Finding *failure,
                       const char *commit)
{
    const SuiteSpec *suite = job_spec_suite(work->config->spec, failure->suite);
    g_autoptr(GPtrArray) plan = plan_new();
    g_autofree char *phase = g_strdup_printf("trying %.7s", commit);

    if (!placement_has_host(work, attempts, "bisect", commit, NULL)) {
        g_autofree char *why = placement_explain(work, attempts, "bisect", commit);
        tell(work, "error", why);
        return;
    }
    if (suite)
        plan_add(plan, suite, failure->ranks);
    work_request(work, "bisect", commit, plan);
    schedule_set_phase(work->store, work->job, phase);
}

void bisect_decide(const Work *work, const GPtrArray *attempts)
{
    if (attempts->len && !((const AttemptRow *)attempts->pdata[attempts->len - 1])->outcome)
        return;

    g_autoptr(GPtrArray) earlier = schedule_earlier_jobs(work->store, work->run, work->job);
    g_autoptr(GPtrArray) failures = ledger_failures(work->store, earlier);
    const Finding *failure = pick_failure(work, failures);
    const cJSON *commits = json_get(work->run->pin, "commits");
    int count = cJSON_GetArraySize(commits), first = 0, last = 0;

    if (!failure || count == 0) {
        tell(work, "error", failure ? "it adds no commit to the base" : "no new failure to bisect");
        return;
    }
    g_autofree CommitMark *marks = g_new0(CommitMark, count);
    for (int i = 0; i < count; i++) {
        const char *commit = json_string(cJSON_GetArrayItem(commits, i), "id");
        for (guint a = 0; a < attempts->len; a++) {
            if (is(commit, ((const AttemptRow *)attempts->pdata[a])->commit))
                marks[i] = mark_of(work, attempts->pdata[a], failure);
        }
    }
    int next = triage_bisect(marks, count, &first, &last);
    if (next < 0)
        answer(work, failure, commits, first, last);
    else
        try_commit(work, attempts, failure, json_string(cJSON_GetArrayItem(commits, next), "id"));
}
