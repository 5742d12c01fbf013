/* Loads the model of one run. */
#include "bot/report/items.h"
#include "bot/report/progress.h"
#include "bot/report/report.h"
#include "bot/store/view.h"
#include "mpitally/error.h"

static void refine_phases(Store *store, Report *report)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        ReportJob *job = report->jobs->pdata[i];
        char *phase = progress_phase(store, job, FALSE);
        if (phase) {
            g_free(job->phase);
            job->phase = phase;
        }
    }
}

Report *report_load(Store *store, const Config *config, gint64 run_id, ReportDepth depth,
                    GError **error)
{
    store_begin_read(store);
    g_autoptr(Report) report = view_run(store, run_id, depth);

    if (report && depth >= REPORT_FAILURES) {
        const RepoConfig *repo = config ? config_find_repo(config, report->repo) : NULL;
        g_ptr_array_unref(report->items);
        report->items = items_of_jobs(store, repo, report->jobs);
        refine_phases(store, report);
    }
    if (!store_commit(store, error))
        return NULL;
    if (!report)
        error_input(error, "there is no run %" G_GINT64_FORMAT "; \"mpitally status\" lists them",
                    run_id);
    return g_steal_pointer(&report);
}
