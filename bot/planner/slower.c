/* A test that took longer than usual is timed again on the head, then twice on the base, and then
 * twice more on the head, all on one host. The head's best time must be clearly over the base's
 * worst. A load that comes and goes cannot do that, and each step ends it for a test that fails it.
 */
#include "bot/planner/slower.h"

#include "bot/planner/placement.h"
#include "bot/planner/selection.h"

#define SLOWER_FACTOR 1.5
#define TIMINGS 2

typedef enum { AFTER_FIRST_TRY, AFTER_HEAD, AFTER_BASE, AFTER_HEAD_AGAIN } TimingStage;

static gboolean is_slower(const TestTimes *times, TimingStage stage)
{
    static const int head_passes[] = {1, 2, 2, 2 + TIMINGS};
    gint64 before_ms = stage >= AFTER_BASE ? times->base_slowest_ms : times->usual_ms;

    if (times->head_passes < head_passes[stage] ||
        (stage >= AFTER_BASE && times->base_passes < TIMINGS))
        return FALSE;
    return times->head_fastest_ms >= before_ms + SLOWER_LEAST_MS &&
           (double)times->head_fastest_ms >= (double)before_ms * SLOWER_FACTOR;
}

/* A suite whose tests cannot run alone is timed whole, if that fits race_budget. */
static GPtrArray *plan_for(const JobSnapshot *snapshot, const Build *head, TimingStage stage)
{
    GPtrArray *plan = plan_new();

    for (guint s = 0; s < head->plan->len; s++) {
        const SuiteSelection *suite = head->plan->pdata[s];
        g_autoptr(GPtrArray) tests = g_ptr_array_new();
        for (guint i = 0; i < snapshot->times->len && tests->len < TRIAGE_MAX_ALONE; i++) {
            const TestTimes *times = snapshot->times->pdata[i];
            gboolean fits = (suite->can_run_alone ? times->head_fastest_ms : times->suite_ms) *
                                (1 + 2 * TIMINGS) <=
                            snapshot->repo->race_budget_ms;
            if (plan_find(head->plan, times->suite, times->ranks) == suite && fits &&
                is_slower(times, stage))
                g_ptr_array_add(tests, times->selector);
        }
        if (tests->len == 0)
            continue;
        SuiteSelection *selection = selection_copy(suite);
        g_ptr_array_add(tests, NULL);
        if (suite->can_run_alone)
            selection_set_tests(selection, g_strdupv((GStrv)tests->pdata));
        selection->may_be_absent = TRUE;
        g_ptr_array_add(plan, selection);
    }
    return plan;
}

static gboolean time_once_more(Decision *decision, const Build *build,
                               const SuiteSelection *selection, int wanted)
{
    int count = 0, first_step = 0;

    for (guint i = build->suite_runs->len; i-- > 1;) {
        const SuiteRun *earlier = build->suite_runs->pdata[i];
        if (earlier->ranks != selection->ranks || !g_str_equal(earlier->suite, selection->suite))
            continue;
        count += earlier->purpose == PURPOSE_TIMING;
        first_step = earlier->step;
    }
    if (count >= wanted)
        return FALSE;
    SuiteRun *suite_run = decision_run_suite(decision, build, selection_copy(selection));
    suite_run->purpose = PURPOSE_TIMING;
    suite_run->alone = selection->can_run_alone;
    suite_run->reset_to = first_step;
    return TRUE;
}

gboolean slower_plan_next(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    g_autoptr(GPtrArray) plan = build->is_for_timing ? g_ptr_array_ref(build->plan)
                                                     : plan_for(snapshot, build, AFTER_FIRST_TRY);

    for (guint i = 0; i < plan->len; i++) {
        if (time_once_more(decision, build, plan->pdata[i], build->is_for_timing ? TIMINGS : 1))
            return TRUE;
    }
    return FALSE;
}

/* Whether that side's timing is under way, or is asked for now. */
static gboolean is_awaited(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                           Side side, TimingStage stage)
{
    const char *commit = side == SIDE_BASE ? snapshot->run->base : head->commit;

    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if (build->is_for_timing && build->side == side)
            return build->outcome == ENDED_NOT;
    }
    g_autoptr(GPtrArray) plan = plan_for(snapshot, head, stage);
    if (plan->len == 0 || !placement_has_host(snapshot, side, commit, head->host))
        return FALSE;
    decision_need_build(decision, side, commit, head->host, g_steal_pointer(&plan))->is_for_timing =
        TRUE;
    return TRUE;
}

gboolean slower_confirm(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    if (is_awaited(decision, snapshot, head, SIDE_BASE, AFTER_HEAD) ||
        is_awaited(decision, snapshot, head, SIDE_EXTRA, AFTER_BASE))
        return FALSE;
    for (guint i = 0; i < snapshot->times->len; i++) {
        const TestTimes *times = snapshot->times->pdata[i];
        if (is_slower(times, AFTER_HEAD_AGAIN))
            findings_add(decision->findings, FINDING_SLOWER, times->suite, times->ranks,
                         times->group, times->name,
                         g_strdup_printf("%.1f s here, %.1f s on %s",
                                         (double)times->head_fastest_ms / 1000,
                                         (double)times->base_slowest_ms / 1000,
                                         snapshot_triage(snapshot).base_name));
    }
    return TRUE;
}
