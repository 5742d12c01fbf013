/* Failures that are seen while a suite runs are provisional: they are shown, and the first has the
 * job planned again, but no verdict rests on them. */
#include "bot/scheduler/progress.h"

#include "bot/report/activity.h"
#include "bot/store/jobs.h"
#include "bot/store/progress.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"

static void drop_expected(Suite *failures, const RepoConfig *repo, const Job *job,
                          const SuiteSelection *selection)
{
    for (guint i = failures->tests->len; i-- > 0;) {
        if (repo_expects_failure(repo, job->name, selection->suite, selection->ranks,
                                 failures->tests->pdata[i]))
            g_ptr_array_remove_index(failures->tests, i);
    }
}

/* Borrowed, or NULL: those that may be the head's fault. */
static const Suite *failures_to_show(Store *store, const Config *config, const Job *job,
                                     const Build *build, Suite *failures)
{
    int reset_to;

    if (!failures || build->side == SIDE_BASE || build->side == SIDE_BISECT ||
        build->is_for_timing || build->step == 0)
        return NULL;
    g_autoptr(Run) run = runs_load(store, job->run_id);
    const RepoConfig *repo = run ? config_find_repo(config, run->repo) : NULL;
    g_autoptr(SuiteSelection) selection =
        suite_runs_selection(store, build->id, build->step, &reset_to);
    if (repo && selection->suite)
        drop_expected(failures, repo, job, selection);
    return failures;
}

gboolean progress_take(Store *store, const Config *config, const Job *job, const Build *build,
                       GError **error)
{
    g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
    g_autoptr(BuildProgress) progress = build_dir_read_progress(dir);
    gboolean is_first = FALSE;

    if (!progress || progress->number != build->step)
        return TRUE;
    g_autofree char *line = activity_line(progress, TRUE);
    store_begin(store);
    const Suite *failures = failures_to_show(store, config, job, build, progress->failures);
    if (progress_store(store, suite_runs_under_way(store, build->id), line, failures, &is_first))
        runs_touch(store, job->run_id);
    if (is_first)
        jobs_touch(store, job->id);
    return store_commit(store, error);
}
