/* A build runs each suite of its plan, and then retries. Retries go from the last suite to the
 * first, so that undoing one suite's files leaves what the suites before it made. */
#include "bot/planner/suite_runs.h"

#include <string.h>

typedef struct {
    int count;
    int first_step;
} Tried;

static Tried tried_so_far(const Build *build, const SuiteSelection *selection)
{
    Tried tried = {0};

    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (suite_run->purpose == PURPOSE_BUILD || suite_run->ranks != selection->ranks ||
            strcmp(suite_run->suite, selection->suite) != 0)
            continue;
        if (tried.count++ == 0)
            tried.first_step = suite_run->step;
    }
    return tried;
}

/* Takes alone: the tests to run apart from their suite, or NULL. */
static void run_suite(Decision *decision, const Build *build, const SuiteSelection *planned,
                      Purpose purpose, GStrv alone)
{
    Tried tried = tried_so_far(build, planned);
    SuiteSelection *selection = selection_copy(planned);
    SuiteRun *suite_run = decision_run_suite(decision, build, selection);

    if (alone)
        selection_set_tests(selection, alone);
    suite_run->purpose = purpose;
    suite_run->number = tried.count + 1;
    suite_run->alone = alone != NULL;
    suite_run->reset_to = tried.first_step;
}

gboolean build_ran_whole_job(const Build *build)
{
    return build->suite_runs->len &&
           ((const SuiteRun *)build->suite_runs->pdata[0])->purpose == PURPOSE_WHOLE_JOB;
}

gboolean suite_runs_plan_next(Decision *decision, const JobSnapshot *snapshot, const Build *build)
{
    static const Purpose first_purposes[] = {[SIDE_HEAD] = PURPOSE_FIRST_TRY,
                                             [SIDE_BASE] = PURPOSE_BASE,
                                             [SIDE_BISECT] = PURPOSE_BISECTION};
    const Triage triage = snapshot_triage(snapshot);
    int repeat = build->side == SIDE_BASE ? 1 : snapshot->job->repeat;

    if (build_ran_whole_job(build))
        return FALSE;
    for (guint i = 0; i < build->plan->len; i++) {
        if (tried_so_far(build, build->plan->pdata[i]).count < repeat) {
            run_suite(decision, build, build->plan->pdata[i], first_purposes[build->side], NULL);
            return TRUE;
        }
    }
    for (guint i = build->plan->len; i-- > 0;) {
        const SuiteSelection *selection = build->plan->pdata[i];
        const SuiteTries *tries = tries_pick(build->results, selection->suite, selection->ranks);
        gboolean can_run_alone = selection->can_run_alone && !selection_is_subset(selection);
        GStrv alone = NULL;
        if (tries && triage_retry(&triage, tries, can_run_alone, &alone) != RETRY_NOTHING) {
            run_suite(decision, build, selection, PURPOSE_RETRY, alone);
            return TRUE;
        }
    }
    return FALSE;
}
