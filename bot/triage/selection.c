/* Plans: whole, narrowed, and what a narrowed one leaves standing. */
#include "bot/triage/selection.h"

#include <string.h>

#include "mpitally/util/text.h"

static void target_free(gpointer data)
{
    SuiteSelection *target = data;

    g_free(target->suite);
    g_strfreev(target->tests);
    g_free(target->pattern);
    g_free(target);
}

GPtrArray *plan_new(void)
{
    return g_ptr_array_new_with_free_func(target_free);
}

SuiteSelection *plan_add(GPtrArray *plan, const SuiteSpec *suite, int ranks)
{
    SuiteSelection *target = g_new(SuiteSelection, 1);

    *target = (SuiteSelection){.suite = g_strdup(suite->name),
                               .ranks = ranks,
                               .singles = !suite->run || suite->rerun,
                               .tests = g_new0(char *, 1)};
    g_ptr_array_add(plan, target);
    return target;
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

const SuiteSelection *plan_find(const GPtrArray *plan, const char *suite, int ranks)
{
    for (guint i = 0; i < plan->len; i++) {
        const SuiteSelection *target = plan->pdata[i];
        if (target->ranks == ranks && strcmp(target->suite, suite) == 0)
            return target;
    }
    return NULL;
}

gboolean target_is_subset(const SuiteSelection *target)
{
    return target->tests[0] || target->pattern;
}

/* Drops the target where there are no selectors, and leaves it whole where they cannot be used. */
static void narrow(GPtrArray *plan, guint index, GPtrArray *selectors, gboolean usable)
{
    SuiteSelection *target = plan->pdata[index];

    if (selectors->len == 0) {
        g_ptr_array_remove_index(plan, index);
    } else if (usable && target->singles && selectors->len <= TRIAGE_MAX_SINGLES) {
        g_ptr_array_add(selectors, NULL);
        g_strfreev(target->tests);
        target->tests = g_strdupv((GStrv)selectors->pdata);
    }
}

void plan_keep_failed(GPtrArray *plan, const GPtrArray *failures)
{
    for (guint t = plan->len; t-- > 0;) {
        const SuiteSelection *target = plan->pdata[t];
        g_autoptr(GPtrArray) selectors = g_ptr_array_new();
        gboolean separable = TRUE;

        for (guint i = 0; i < failures->len; i++) {
            const Finding *failure = failures->pdata[i];
            if (!failure->blocking || plan_find(plan, failure->suite, failure->ranks) != target)
                continue;
            g_ptr_array_add(selectors, failure->selector);
            separable &= failure->separable;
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
        SuiteSelection *target = plan->pdata[t];
        const SuiteTries *series = tries_pick(earlier, target->suite, target->ranks);
        g_autoptr(GPtrArray) selectors = g_ptr_array_new();
        gboolean separable = TRUE;

        if (!job_spec_suite(job, target->suite)->run) {
            target->pattern = g_strdup(pattern);
            continue;
        }
        for (guint i = 0; series && i < series->records->len; i++) {
            const TestTries *record = series->records->pdata[i];
            if (!plan_pattern_fits(pattern, record->test->group, record->test->name))
                continue;
            g_ptr_array_add(selectors, record_selector(record));
            separable &= !test_is_synthetic(record->test);
        }
        if (series && (selectors->len || (series->finished && !series->unnamed_passes)))
            narrow(plan, t, selectors, separable);
    }
}

static gboolean is_settled(const GPtrArray *plan, const GPtrArray *results, const Finding *failure)
{
    const SuiteSelection *target = plan_find(plan, failure->suite, failure->ranks);
    const SuiteTries *series = tries_pick(results, failure->suite, failure->ranks);
    g_autofree char *label = test_id(failure->group, failure->name);

    if (!series)
        return FALSE;
    if (!target || !target_is_subset(target))
        return TRUE;
    const TestTries *record = tries_find(series, label);
    return record && record_tries(record) > 0 && failure->separable;
}

/* Where both are there, the one that blocks is the one to keep. */
static gboolean displaces(GPtrArray *findings, guint own, const Finding *failure)
{
    for (guint i = 0; i < own; i++) {
        Finding *other = findings->pdata[i];
        if (other->ranks == failure->ranks && strcmp(other->name, failure->name) == 0 &&
            strcmp(other->group, failure->group) == 0 &&
            strcmp(other->suite, failure->suite) == 0 && strcmp(other->kind, "failure") == 0) {
            if (failure->blocking && !other->blocking) {
                other->blocking = TRUE;
                g_free(other->verdict);
                g_free(other->note);
                other->verdict = g_strdup(failure->verdict);
                other->note = g_strdup(failure->note);
            }
            return TRUE;
        }
    }
    return FALSE;
}

void plan_carry(const GPtrArray *plan, const GPtrArray *results, GPtrArray *earlier,
                GPtrArray *findings)
{
    guint own = findings->len;

    for (guint i = 0; i < earlier->len; i++) {
        Finding *failure = earlier->pdata[i];
        if (is_settled(plan, results, failure) || displaces(findings, own, failure))
            continue;
        failure->carried = TRUE;
        g_ptr_array_add(findings, failure);
        earlier->pdata[i] = NULL;
    }
}

char *plan_print(const GPtrArray *plan)
{
    g_autoptr(cJSON) json = cJSON_CreateArray();

    for (guint i = 0; i < plan->len; i++) {
        const SuiteSelection *target = plan->pdata[i];
        cJSON *item = cJSON_CreateObject();
        json_add_string(item, "suite", target->suite);
        json_add_int(item, "ranks", target->ranks);
        cJSON_AddBoolToObject(item, "singles", target->singles);
        json_add_strv(item, "tests", target->tests);
        json_add_string(item, "pattern", target->pattern);
        cJSON_AddItemToArray(json, item);
    }
    return json_print(json);
}

GPtrArray *plan_parse(const char *text)
{
    g_autoptr(cJSON) json = text ? json_parse(text, strlen(text), NULL) : NULL;
    GPtrArray *plan = plan_new();
    const cJSON *item = NULL;

    cJSON_ArrayForEach (item, json) {
        SuiteSelection *target = g_new(SuiteSelection, 1);
        *target = (SuiteSelection){.suite = g_strdup(json_string(item, "suite")),
                                   .ranks = json_int(item, "ranks", 0),
                                   .singles = json_bool(item, "singles"),
                                   .tests = json_strv(item, "tests"),
                                   .pattern = g_strdup(json_string(item, "pattern"))};
        g_ptr_array_add(plan, target);
    }
    return plan;
}
