/* Chooses the seeds. Once a seed has made a test fail, the retries and the base keep that seed:
 * without it they would pass, and a race would be taken for a flake. */
#include "bot/planner/shake.h"

static gint64 failing_seed(const Build *head, const SuiteSelection *selection)
{
    const SuiteTries *tries = tries_pick(head->results, selection->suite, selection->ranks);

    for (guint i = 0; tries && i < tries->records->len; i++) {
        const Evidence *evidence = ((const TestTries *)tries->records->pdata[i])->test->evidence;

        if (evidence && evidence->shake_seed)
            return g_ascii_strtoll(evidence->shake_seed, NULL, 10);
    }
    return 0;
}

int shake_extra_runs(const JobSnapshot *snapshot, const SuiteSelection *selection)
{
    if (!snapshot->job->shake)
        return 0;
    gboolean has_failed = failing_seed(snapshot_latest(snapshot, SIDE_HEAD), selection) != 0;
    return snapshot->job->shake + (has_failed ? snapshot->repo->retries : 0);
}

static gint64 choose_seed(const JobSnapshot *snapshot, const Action *action)
{
    const Job *job = snapshot->job;
    gint64 first = job_first_seed(job->id, job->shake_seed);
    int shaken_before = action->suite_run.number - 1 - job->repeat;

    if (action->build->side != SIDE_HEAD || shaken_before >= job->shake)
        return failing_seed(snapshot_latest(snapshot, SIDE_HEAD), action->selection);
    return shaken_before < 0 ? 0 : first + shaken_before;
}

void shake_set_seeds(Decision *decision, const JobSnapshot *snapshot)
{
    for (guint i = 0; snapshot->job->shake && i < decision->actions->len; i++) {
        Action *action = decision->actions->pdata[i];

        if (action->kind == ACTION_RUN_SUITE)
            action->selection->shake_seed = choose_seed(snapshot, action);
    }
}
