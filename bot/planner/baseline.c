/* A result of the base serves only for the same job, sources, host and host's env, and only for
 * base_max_age. */
#include "bot/planner/baseline.h"

#include <string.h>

#include "bot/planner/placement.h"
#include "bot/planner/selection.h"
#include "bot/triage/rules.h"

gboolean baseline_is_wanted(const JobSnapshot *snapshot)
{
    return snapshot->run->base &&
           (snapshot->repo->compare_base || subject_policy(snapshot->run->subject)->must_compare);
}

static const SuiteRun *first_whole_try(const Build *build, const char *suite, int ranks)
{
    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (suite_run_is_of(suite_run, suite, ranks) && suite_run->has_tests && !suite_run->alone &&
            !(suite_run->selection && selection_is_subset(suite_run->selection)))
            return suite_run;
    }
    return NULL;
}

static gboolean ran_soundly(const Build *build, const char *suite, int ranks)
{
    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (suite_run_is_of(suite_run, suite, ranks) && suite_run->host_fault)
            return FALSE;
    }
    return build->outcome == ENDED_DONE && first_whole_try(build, suite, ranks);
}

static gboolean is_comparable(const JobSnapshot *snapshot, const Build *head, const Build *base)
{
    gint64 age_ms = snapshot->now_ms - base->ended_ms;

    return g_strcmp0(base->host, head->host) == 0 && base->environment &&
           g_strcmp0(base->environment, head->environment) == 0 &&
           ABS(age_ms) <= snapshot->repo->base_max_age_ms;
}

guint baseline_passes(const Build *build, const char *suite, int ranks)
{
    const SuiteRun *first = build ? first_whole_try(build, suite, ranks) : NULL;
    return first ? first->counts[TEST_PASSED] : 0;
}

Build *baseline_own(const JobSnapshot *snapshot, const Build *head, const char *host)
{
    for (guint i = snapshot->builds->len; i-- > 0;) {
        Build *build = snapshot->builds->pdata[i];
        if (build->side == SIDE_BASE && !build->is_for_timing && build->id > head->id &&
            g_strcmp0(build->wanted_host, host) == 0)
            return build;
    }
    return NULL;
}

BaseBuilds baseline_find(const JobSnapshot *snapshot, const Build *head, const char *suite,
                         int ranks)
{
    Build *own = baseline_own(snapshot, head, head->host);
    gint64 head_began =
        head->suite_runs->len ? ((const SuiteRun *)head->suite_runs->pdata[0])->id : G_MAXINT64;
    BaseBuilds found = {0};

    if (own && !build_outcome_is_lost(own->outcome) && tries_pick(own->results, suite, ranks) &&
        g_strcmp0(own->fingerprint, head->fingerprint) == 0 &&
        g_strcmp0(own->environment, head->environment) == 0)
        found.now = own;
    for (guint i = 0; i < snapshot->baselines->len && !found.stored; i++) {
        Build *build = snapshot->baselines->pdata[i];
        if ((own && build->id == own->id) || !is_comparable(snapshot, head, build) ||
            !ran_soundly(build, suite, ranks))
            continue;
        if (!found.now && first_whole_try(build, suite, ranks)->id > head_began)
            found.now = build;
        else
            found.stored = build;
    }
    for (guint i = 0; i < snapshot->branch_builds->len && !found.latest; i++) {
        if (ran_soundly(snapshot->branch_builds->pdata[i], suite, ranks))
            found.latest = snapshot->branch_builds->pdata[i];
    }
    return found;
}

/* A failure counts only for the runs that were there when it happened. */
const Build *baseline_built(const JobSnapshot *snapshot, const Build *head)
{
    for (guint i = 0; i < snapshot->baselines->len; i++) {
        const Build *build = snapshot->baselines->pdata[i];
        gboolean failed_now =
            build->outcome == ENDED_BUILD_FAILED && build->ended_ms >= snapshot->run->created_ms;
        if (is_comparable(snapshot, head, build) && (build->outcome == ENDED_DONE || failed_now))
            return build;
    }
    return NULL;
}

/* Not one that another process schedules, or that waits for its own head: those may never end. */
static gboolean another_is_under_way(const JobSnapshot *snapshot, const Build *head)
{
    for (guint i = 0; !subject_policy(head->subject)->has_own_owner && i < snapshot->baselines->len;
         i++) {
        const Build *build = snapshot->baselines->pdata[i];
        if (build->outcome == ENDED_NOT && !build->is_early &&
            !subject_policy(build->subject)->has_own_owner &&
            g_strcmp0(build->host ? build->host : build->wanted_host, head->host) == 0)
            return TRUE;
    }
    return FALSE;
}

BaseState baseline_seek(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                        char **note)
{
    const char *base = snapshot->run->base, *name = snapshot_triage(snapshot).base_name;
    const Build *own = baseline_own(snapshot, head, head->host),
                *built = baseline_built(snapshot, head);

    if (own && own->outcome == ENDED_NOT)
        return BASE_PENDING;
    if (own && own->outcome == ENDED_DONE)
        return BASE_READY;
    if ((built && built->outcome != ENDED_DONE) || (own && own->outcome == ENDED_BUILD_FAILED)) {
        *note = g_strdup_printf("%s does not build", name);
        return BASE_UNAVAILABLE;
    }
    if (!own && another_is_under_way(snapshot, head))
        return BASE_PENDING;
    if ((!own || build_outcome_is_lost(own->outcome)) &&
        placement_has_host(snapshot, SIDE_BASE, base, head->host)) {
        decision_need_build(decision, SIDE_BASE, base, head->host,
                            plan_whole(snapshot->config->spec, NULL, 0));
        return BASE_PENDING;
    }
    *note = g_strdup_printf("%s could not be run on %s: %s", name, head->host,
                            own && own->message ? own->message : "it is drained");
    return BASE_UNAVAILABLE;
}

/* A stored pass already decides a failure that persists. */
static gboolean will_need_base(const JobSnapshot *snapshot, const Build *head,
                               const SuiteRun *suite_run)
{
    const Triage triage = snapshot_triage(snapshot);
    const SuiteTries *tries = tries_pick(head->results, suite_run->suite, suite_run->ranks);
    BaseBuilds known = baseline_find(snapshot, head, suite_run->suite, suite_run->ranks);
    const Build *stored = known.now ? known.now : known.stored;
    gboolean unexpected =
        suite_run->state == SUITE_RUN_RUNNING && suite_run->has_provisional_failure;

    if (stored &&
        !suite_run_has_failures(first_whole_try(stored, suite_run->suite, suite_run->ranks)))
        return FALSE;
    for (guint i = 0; tries && i < tries->records->len && !unexpected; i++) {
        const TestTries *record = tries->records->pdata[i];
        unexpected = record->failures && !rules_find(&triage, tries, record->test);
    }
    return unexpected;
}

void baseline_start_early(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    if (!baseline_is_wanted(snapshot) || baseline_own(snapshot, head, head->host) ||
        !snapshot->slot_is_free)
        return;
    /* An incremental build has the folder in which alone the base's kept build serves. */
    if (head->base_key && head->origin != ORIGIN_FRESH)
        return;
    /* Another job's build of it may be kept, or its results may serve. */
    for (guint i = 0; i < snapshot->baselines->len; i++) {
        if (((const Build *)snapshot->baselines->pdata[i])->outcome == ENDED_NOT)
            return;
    }
    for (guint i = 0; i < head->suite_runs->len; i++) {
        const SuiteRun *suite_run = head->suite_runs->pdata[i];
        if (suite_run->number > 1 || !will_need_base(snapshot, head, suite_run))
            continue;
        decision_need_build(decision, SIDE_BASE, snapshot->run->base, head->host,
                            plan_whole(snapshot->config->spec, NULL, 0))
            ->is_early = TRUE;
        return;
    }
}
