/* Loads the model of one run. */
#include "bot/report/activity.h"
#include "bot/report/failure_groups.h"
#include "bot/report/headlines.h"
#include "bot/report/report.h"
#include "bot/store/view.h"
#include "mpitally/util/error.h"

Report *report_load(Store *store, const Config *config, gint64 run_id, ReportDepth depth,
                    GError **error)
{
    store_begin_read(store);
    g_autoptr(Report) report = view_run(store, run_id, depth);

    if (report)
        report->needs_repo = config && config->repos->len > 1;
    if (report && depth >= REPORT_FAILURES) {
        const RepoConfig *repo = config ? config_find_repo(config, report->repo) : NULL;
        headlines_choose(store, report->jobs);
        g_ptr_array_unref(report->items);
        report->items = failure_groups_of_jobs(store, repo, report->jobs);
        progress_refine(store, report, FALSE);
    }
    if (!store_commit(store, error))
        return NULL;
    if (!report)
        error_input(error, "there is no run %" G_GINT64_FORMAT "; \"mpitally status\" lists them",
                    run_id);
    return g_steal_pointer(&report);
}
