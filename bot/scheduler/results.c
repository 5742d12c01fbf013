/* A result is read outside any transaction, and its tests are stored in short ones. The suite run
 * counts as running until the last of those, so doing it all again after a kill is harmless. */
#include "bot/scheduler/results.h"

#include "bot/scheduler/progress.h"
#include "bot/store/builds.h"
#include "bot/store/hosts.h"
#include "bot/store/jobs.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"

#define LONGEST_LOCK_MS 50

void results_finish(Store *store, const Config *config, const Build *build, gint64 suite_run_id,
                    const CollectorResult *result, gint64 now_ms)
{
    static const BuildOutcome losses[] = {[OUTCOME_SITE_ERROR] = ENDED_SITE_ERROR,
                                          [OUTCOME_HOST_ERROR] = ENDED_HOST_ERROR,
                                          [OUTCOME_CANCELLED] = ENDED_CANCELLED};
    BuildOutcome loss = losses[result->outcome];

    suite_runs_set_result(store, suite_run_id, result->suite, result->started_ms,
                          result->duration_ms);
    suite_runs_set_list(store, suite_run_id, result->list_digest);
    if (result->whole)
        suite_runs_set_whole_job(store, suite_run_id, "jenkins");
    if (loss == ENDED_HOST_ERROR)
        hosts_set_unhealthy(store, build->host, result->message, now_ms,
                            now_ms + config->host_retry_ms);
    if (loss != ENDED_NOT) {
        builds_release(store, build->id, loss, result->message, now_ms);
        return;
    }
    suite_runs_set_state(store, suite_run_id, SUITE_RUN_DONE);
    jobs_touch(store, build->job_id);
    if (build->state == BUILD_BUILDING) {
        hosts_set_healthy(store, build->host);
        if (result->outcome == OUTCOME_DONE)
            builds_set_origin(store, build->id, result->origin);
        builds_set_state(store, build->id,
                         result->outcome == OUTCOME_DONE ? BUILD_READY : BUILD_FAILED, ENDED_NOT,
                         result->outcome == OUTCOME_DONE ? NULL : result->message, now_ms);
    }
}

static gboolean store_result(Store *store, const Config *config, const Build *build,
                             const CollectorResult *result, GError **error)
{
    guint count = result->suite ? result->suite->tests->len : 0;

    for (guint next = 0;; store_let_others_write()) {
        store_begin(store);
        gint64 id = suite_runs_under_way(store, build->id);
        gint64 until_ms = clock_steady_ms() + LONGEST_LOCK_MS;
        while (id && next < count && clock_steady_ms() < until_ms)
            results_add(store, id, result->suite->tests->pdata[next++]);
        if (id && next == count)
            results_finish(store, config, build, id, result, clock_now_ms());
        if (!store_commit(store, error))
            return FALSE;
        /* Without an id, the build was cancelled meanwhile. */
        if (!id || next == count)
            return TRUE;
    }
}

/* NULL while there is none. A folder that can give none is a result too. */
static CollectorResult *read_result(const char *dir, int step)
{
    g_autoptr(GError) unreadable = NULL;
    /* Asked first: a collector leaves its last result before it ends. */
    gboolean ended = build_dir_has_ended(dir);
    CollectorResult *result = build_dir_read_result(dir, step, &unreadable);

    if (result || !(unreadable || ended || !g_file_test(dir, G_FILE_TEST_IS_DIR)))
        return result;
    result = g_new0(CollectorResult, 1);
    result->outcome = OUTCOME_SITE_ERROR;
    result->message = g_strdup(unreadable ? unreadable->message : "the job ended without a result");
    return result;
}

gboolean results_store_new(Store *store, const Config *config, gint64 job_id, GError **error)
{
    g_autoptr(Job) job = jobs_load(store, job_id);
    g_autoptr(GPtrArray) builds = builds_of_job(store, job_id);

    if (!store_check(store, error))
        return FALSE;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
        g_autoptr(CollectorResult) result = build->step >= 0 ? read_result(dir, build->step) : NULL;
        if (!result && build->step >= 0 && !progress_take(store, config, job, build, error))
            return FALSE;
        if (!result)
            continue;
        if (!store_result(store, config, build, result, error))
            return FALSE;
        if (result->message)
            log_line("run %" G_GINT64_FORMAT ": %s on %s: %s", build->run_id, job->name,
                     build->host, result->message);
        build_dir_drop_result(dir, build->step);
    }
    return TRUE;
}
