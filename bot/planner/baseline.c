/* Finds results of the base, waits for those that another job is making, or asks for a build. */
#include "bot/planner/baseline.h"

#include <string.h>

#include "bot/planner/placement.h"
#include "bot/planner/selection.h"

gboolean baseline_is_wanted(const JobSnapshot *snapshot)
{
    return snapshot->run->base &&
           (snapshot->repo->compare_base || subject_policy(snapshot->run->subject)->must_compare);
}

static gboolean ran_soundly(const Build *build, const char *suite, int ranks)
{
    gboolean ran = FALSE;

    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (suite_run->ranks != ranks || strcmp(suite_run->suite, suite) != 0)
            continue;
        if (suite_run->host_fault)
            return FALSE;
        ran = TRUE;
    }
    return ran;
}

Build *baseline_find(const JobSnapshot *snapshot, const char *suite, int ranks)
{
    for (guint i = 0; i < snapshot->baselines->len; i++) {
        Build *build = snapshot->baselines->pdata[i];
        if (build->outcome == ENDED_DONE && ran_soundly(build, suite, ranks))
            return build;
    }
    return NULL;
}

/* The newest that built; a failure counts only for the runs that were there when it happened. */
static const Build *find_built(const JobSnapshot *snapshot)
{
    for (guint i = 0; i < snapshot->baselines->len; i++) {
        const Build *build = snapshot->baselines->pdata[i];
        if (build->outcome == ENDED_DONE ||
            (build->outcome == ENDED_BUILD_FAILED && build->ended_ms >= snapshot->run->created_ms))
            return build;
    }
    return NULL;
}

/* A build that another process schedules may never end. */
static gboolean another_is_under_way(const JobSnapshot *snapshot)
{
    for (guint i = 0; i < snapshot->baselines->len; i++) {
        const Build *build = snapshot->baselines->pdata[i];
        if (build->outcome == ENDED_NOT && !subject_policy(build->subject)->has_own_owner)
            return !subject_policy(snapshot->run->subject)->has_own_owner;
    }
    return FALSE;
}

static void give_up(Comparison *comparison, char *note)
{
    comparison->state = BASE_UNAVAILABLE;
    comparison->note = note;
}

/* Sees to it that the base will be run with this plan, or says why it cannot be. */
static void seek(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                 GPtrArray *plan, Comparison *comparison)
{
    const char *base = snapshot->run->base, *name = snapshot_triage(snapshot).base_name;
    const Build *own = snapshot_latest(snapshot, SIDE_BASE), *built = find_built(snapshot);

    comparison->state = BASE_PENDING;
    if (own && own->outcome == ENDED_NOT)
        return;
    if ((built && built->outcome != ENDED_DONE) || (own && own->outcome == ENDED_BUILD_FAILED)) {
        give_up(comparison, g_strdup_printf("%s does not build", name));
    } else if (own && !build_outcome_is_lost(own->outcome)) {
        const char *why =
            own->message ? own->message : "it gave no sound result for the same suites";
        give_up(comparison, g_strdup_printf("%s could not be run: %s", name, why));
    } else if (another_is_under_way(snapshot)) {
        return;
    } else if (placement_has_host(snapshot, SIDE_BASE, base)) {
        decision_need_build(decision, SIDE_BASE, base, head->host, g_ptr_array_ref(plan));
    } else {
        g_autofree char *why = placement_explain(snapshot, SIDE_BASE, base);
        give_up(comparison, g_strdup_printf("%s could not be run: %s", name, why));
    }
}

Comparison baseline_compare(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                            G_GNUC_UNUSED gint64 now_ms)
{
    Comparison comparison = {.results = g_ptr_array_new()};
    g_autoptr(GPtrArray) plan = plan_new();
    const Build *built = find_built(snapshot);
    gboolean lacking = FALSE;

    if (!baseline_is_wanted(snapshot))
        return comparison;
    if (head->outcome == ENDED_BUILD_FAILED && built) {
        comparison.state = BASE_READY;
        comparison.builds = built->outcome == ENDED_DONE;
        return comparison;
    }
    for (guint i = 0; i < head->results->len; i++) {
        const SuiteTries *tries = head->results->pdata[i];
        const Build *base = baseline_find(snapshot, tries->suite, tries->ranks);
        const SuiteTries *known =
            base ? tries_pick(base->results, tries->suite, tries->ranks) : NULL;
        const SuiteSpec *spec = job_spec_suite(snapshot->config->spec, tries->suite);
        if (known)
            g_ptr_array_add(comparison.results, (gpointer)known);
        if (known || !tries_have_failure(tries))
            continue;
        lacking = TRUE;
        if (spec)
            plan_add(plan, spec, tries->ranks);
    }
    if (lacking)
        seek(decision, snapshot, head, plan, &comparison);
    return comparison;
}

void comparison_clear(Comparison *comparison)
{
    g_ptr_array_unref(comparison->results);
    g_free(comparison->note);
}
