/* Plans: whole, narrowed, and what a narrowed one leaves standing. */
#include "bot/planner/selection.h"

#include <string.h>

#include "mpitally/util/text.h"

void plan_add(GPtrArray *plan, const SuiteSpec *suite, int ranks)
{
    SuiteSelection *selection = selection_new(suite->name, ranks);

    selection->can_run_alone = suite_can_select(suite);
    g_ptr_array_add(plan, selection);
}

GPtrArray *plan_whole(const JobSpec *job, const char *suite, int ranks)
{
    GPtrArray *plan = plan_new();

    for (guint s = 0; s < job->suites->len; s++) {
        const SuiteSpec *spec = job->suites->pdata[s];
        if (suite && strcmp(suite, spec->name) != 0)
            continue;
        if (ranks && spec->ranks->len)
            plan_add(plan, spec, ranks);
        if (!ranks && !spec->ranks->len)
            plan_add(plan, spec, 0);
        for (guint r = 0; !ranks && r < spec->ranks->len; r++)
            plan_add(plan, spec, g_array_index(spec->ranks, int, r));
    }
    return plan;
}

gboolean plan_meets_rule(const GPtrArray *plan, const char *job, const KnownFailure *rule)
{
    for (guint i = 0; i < plan->len; i++) {
        const SuiteSelection *selection = plan->pdata[i];
        if (known_failure_applies(rule, job, selection->suite, selection->ranks))
            return TRUE;
    }
    return FALSE;
}

/* Drops the selection where there are no selectors, and leaves it whole where they cannot be used.
 */
static void narrow(GPtrArray *plan, guint index, GPtrArray *selectors, gboolean usable)
{
    SuiteSelection *selection = plan->pdata[index];

    if (selectors->len == 0) {
        g_ptr_array_remove_index(plan, index);
    } else if (usable && selection->can_run_alone && selectors->len <= TRIAGE_MAX_ALONE) {
        g_ptr_array_add(selectors, NULL);
        selection_set_tests(selection, g_strdupv((GStrv)selectors->pdata));
    }
}

/* Such a test ran in the retries too, so another that failed "alone" may have needed it to fail. */
static gboolean is_excused_beside(const Finding *other, const SuiteSelection *selection)
{
    return other->verdict == VERDICT_BASE && other->ranks == selection->ranks &&
           strcmp(other->suite, selection->suite) == 0;
}

void plan_keep_failed(GPtrArray *plan, const GPtrArray *failures)
{
    for (guint t = plan->len; t-- > 0;) {
        const SuiteSelection *selection = plan->pdata[t];
        g_autoptr(GPtrArray) selectors = g_ptr_array_new();
        gboolean separable = TRUE;

        for (guint i = 0; i < failures->len; i++) {
            const Finding *failure = failures->pdata[i];
            if (!failure->blocking || plan_find(plan, failure->suite, failure->ranks) != selection)
                continue;
            g_ptr_array_add(selectors, failure->selector);
            separable &= failure->fails_alone;
        }
        for (guint i = 0; selectors->len && i < failures->len; i++) {
            const Finding *other = failures->pdata[i];
            if (other->blocking || !is_excused_beside(other, selection))
                continue;
            g_ptr_array_add(selectors, other->selector);
            separable &= other->fails_alone;
        }
        narrow(plan, t, selectors, separable);
    }
}

gboolean plan_pattern_fits(const char *pattern, const char *group, const char *name)
{
    g_autofree char *label = test_id(group, name);
    /* Names such as test[a?] are typed as they are shown. */
    return strcmp(pattern, label) == 0 || text_glob(pattern, label) || text_glob(pattern, name);
}

void plan_keep_matching(GPtrArray *plan, const JobSpec *job, const char *pattern,
                        const GPtrArray *earlier)
{
    for (guint t = plan->len; t-- > 0;) {
        SuiteSelection *selection = plan->pdata[t];
        const SuiteTries *series = tries_pick(earlier, selection->suite, selection->ranks);
        g_autoptr(GPtrArray) selectors = g_ptr_array_new();
        gboolean separable = TRUE;

        const SuiteSpec *suite = job_spec_suite(job, selection->suite);
        /* With rerun, earlier results know more of the tests' names than the runner can. */
        if (suite_can_shard(suite) || (suite->rerun && !series && !strpbrk(pattern, "*?"))) {
            selection->pattern = g_strdup(pattern);
            continue;
        }
        for (guint i = 0; series && i < series->records->len; i++) {
            const TestTries *record = series->records->pdata[i];
            if (!plan_pattern_fits(pattern, record->test->group, record->test->name))
                continue;
            g_ptr_array_add(selectors, test_tries_selector(record));
            separable &= !test_is_synthetic(record->test);
        }
        if (series && (selectors->len || (series->finished && !series->unnamed_passes)))
            narrow(plan, t, selectors, separable);
    }
}

static gboolean has_run(const SuiteTries *series, const Finding *failure)
{
    g_autofree char *label = test_id(failure->group, failure->name);
    const TestTries *record = tries_find(series, label);

    return record && test_tries_count(record) > 0;
}

static gboolean is_settled(const GPtrArray *plan, const GPtrArray *results,
                           const GPtrArray *earlier, const Finding *failure)
{
    const SuiteSelection *selection = plan_find(plan, failure->suite, failure->ranks);
    const SuiteTries *series = tries_pick(results, failure->suite, failure->ranks);

    if (!series)
        return FALSE;
    if (!selection || !selection_is_subset(selection))
        return TRUE;
    if (!failure->fails_alone || !has_run(series, failure))
        return FALSE;
    for (guint i = 0; failure->blocking && i < earlier->len; i++) {
        if (is_excused_beside(earlier->pdata[i], selection) && !has_run(series, earlier->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

/* Where both are there, the one that blocks is the one to keep. */
static gboolean displaces(GPtrArray *findings, guint own, const Finding *failure)
{
    for (guint i = 0; i < own; i++) {
        Finding *other = findings->pdata[i];
        if (other->ranks == failure->ranks && strcmp(other->name, failure->name) == 0 &&
            strcmp(other->group, failure->group) == 0 &&
            strcmp(other->suite, failure->suite) == 0 && other->kind == FINDING_FAILURE) {
            other->fails_alone &= failure->fails_alone || !failure->blocking;
            if (failure->blocking && !other->blocking) {
                other->blocking = TRUE;
                g_free(other->note);
                other->verdict = failure->verdict;
                other->note = g_strdup(failure->note);
            }
            return TRUE;
        }
    }
    return FALSE;
}

void plan_carry(const GPtrArray *plan, const GPtrArray *results, const GPtrArray *earlier,
                GPtrArray *findings)
{
    guint own = findings->len;

    for (guint i = 0; i < earlier->len; i++) {
        const Finding *failure = earlier->pdata[i];
        if (is_settled(plan, results, earlier, failure) || displaces(findings, own, failure))
            continue;
        findings_add_copy(findings, failure)->carried = TRUE;
    }
}
