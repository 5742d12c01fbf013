/* Checks a build out, hands it its suite runs, and releases it. The database moves first and the
 * folder follows, so whatever is done twice after a crash is harmless. */
#include "bot/scheduler/builds.h"

#include <errno.h>
#include <string.h>

#include "bot/scheduler/checkout.h"
#include "bot/scheduler/collector.h"
#include "bot/scheduler/gc.h"
#include "bot/scheduler/request.h"
#include "bot/store/builds.h"
#include "bot/store/jobs.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"
#include "bot/util/log.h"
#include "mpitally/util/files.h"

typedef struct {
    Checkout checkout;
    WatchedChild collector;
    gboolean folder_is_fresh;
    int written_step;
    gboolean told_to_end;
} BuildChildren;

static void build_children_free(gpointer data)
{
    BuildChildren *children = data;

    watched_clear(&children->checkout.process);
    watched_clear(&children->collector);
    g_free(children);
}

GHashTable *builds_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, build_children_free);
}

static gboolean release(StepContext *step, const Build *build, BuildOutcome outcome,
                        const char *message, GError **error)
{
    store_begin(step->store);
    builds_release(step->store, build->id, outcome, message, step->now_ms);
    return step_commit(step, error);
}

static gboolean start_building(StepContext *step, gint64 build_id, GError **error)
{
    const SuiteRun script = {.purpose = PURPOSE_BUILD, .suite = "build", .number = 1};

    store_begin(step->store);
    g_autoptr(Build) build = builds_load(step->store, build_id);
    /* A worker may have ended its job meanwhile. */
    if (build && build->state == BUILD_CHECKOUT) {
        builds_set_state(step->store, build_id, BUILD_BUILDING, ENDED_NOT, NULL, step->now_ms);
        suite_runs_add(step->store, build_id, &script, NULL);
    }
    return step_commit(step, error);
}

static cJSON *tree_request(const CheckoutRemote *remote, gconstpointer data)
{
    const BuildContext *context = data;
    const Run *run = context->run;
    g_autofree char *tree = build_dir_tree(context->dir);
    g_autofree char *sources = build_dir_sources(context->dir);
    gboolean merges = context->build->side == SIDE_BISECT && subject_policy(run->subject)->merges;

    /* A failure here is the checkout's to report. */
    files_make_dir(context->dir, NULL);
    return checkout_tree_request(remote, context->build->commit, merges ? run->base : NULL,
                                 context->config->spec->sources, json_get(run->resolved, "sources"),
                                 tree, sources);
}

static gboolean check_out(StepContext *step, BuildChildren *children, const Build *build,
                          const char *dir, GError **error)
{
    g_autoptr(Run) run = runs_load(step->store, build->run_id);
    g_autoptr(Job) job = jobs_load(step->store, build->job_id);

    if (!run || !job)
        return store_check(step->store, error);
    const RepoConfig *repo = config_find_repo(step->config, run->repo);
    const JobConfig *config = repo ? repo_find_job(repo, job->name) : NULL;
    const HostSpec *host = config_find_host(step->config, build->host);
    if (!host || !config)
        return release(step, build, ENDED_SITE_ERROR, "it is no longer in the configuration",
                       error);

    /* A database from a backup hands out numbers whose folders may still hold others' results. */
    if (!children->folder_is_fresh && !workers_discard(step->workers, dir, error))
        return FALSE;
    children->folder_is_fresh = TRUE;

    const BuildContext context = {run, job, config, build, host, dir};
    if (host_caps(host)->needs_tree) {
        g_autoptr(cJSON) answer =
            checkout_step(step, &children->checkout, run, tree_request, &context);
        if (!answer)
            return TRUE;
        gboolean code_fault = FALSE;
        g_autofree char *problem = checkout_problem(answer, run->branch, &code_fault);
        if (problem && (strstr(problem, g_strerror(ENOSPC)) || strstr(problem, g_strerror(EDQUOT))))
            gc_drop_kept_builds(step);
        if (problem)
            return release(step, build, code_fault ? ENDED_CONFLICT : ENDED_SITE_ERROR, problem,
                           error);
    }
    return request_write(step, &context, error) && start_building(step, build->id, error);
}

static gboolean follow(StepContext *step, BuildChildren *children, const Build *build,
                       const char *dir, GError **error)
{
    if (collector_has_news(&children->collector))
        workers_update_job(step->workers, build->job_id);
    /* Where the folder is gone, the job's update says so. */
    if (build->step > children->written_step && g_file_test(dir, G_FILE_TEST_IS_DIR)) {
        if (!request_write_suite_run(step, build, dir, error))
            return FALSE;
        children->written_step = build->step;
        children->collector.backoff.failures = 0;
        watched_nudge(&children->collector);
    }
    g_autofree char *problem = collector_keep(step, &children->collector, dir);
    return !problem || release(step, build, ENDED_SITE_ERROR, problem, error);
}

static gboolean tell_to_end(StepContext *step, const Build *build, const char *dir, GError **error)
{
    if (build->outcome == ENDED_CANCELLED || build->outcome == ENDED_RESTARTED)
        return build_dir_cancel(dir, error);
    gboolean failed =
        build->outcome != ENDED_DONE || suite_runs_have_failures(step->store, build->id);
    return store_check(step->store, error) && build_dir_finish(dir, failed, error);
}

static gboolean mark_released(StepContext *step, const Build *build, GError **error)
{
    store_begin(step->store);
    builds_set_state(step->store, build->id, BUILD_RELEASED, ENDED_NOT, NULL, step->now_ms);
    return step_commit(step, error);
}

static gboolean clean_up(StepContext *step, BuildChildren *children, const Build *build,
                         const char *dir, GError **error)
{
    /* A checkout must stop before its files can go. */
    watched_kill(&children->checkout.process);
    child_free(watched_take_ended(&children->checkout.process));
    if (children->checkout.process.child)
        return TRUE;

    if (!children->told_to_end && !build_dir_has_ended(dir)) {
        g_autoptr(BuildRequest) request = build_dir_read_request(dir, NULL);
        if (!request)
            return workers_discard(step->workers, dir, error) && mark_released(step, build, error);
        if (!tell_to_end(step, build, dir, error))
            return FALSE;
        children->told_to_end = TRUE;
        watched_nudge(&children->collector);
    }
    g_autofree char *problem = collector_keep(step, &children->collector, dir);
    if (problem)
        log_line("run %" G_GINT64_FORMAT ": %s is not cleaned up: %s", build->run_id, build->host,
                 problem);
    else if (children->collector.child || !build_dir_has_ended(dir))
        return TRUE;
    return mark_released(step, build, error);
}

static gboolean advance(StepContext *step, BuildChildren *children, const Build *build,
                        GError **error)
{
    g_autofree char *dir = store_build_dir(step->store, build->run_id, build->id);

    if (build->state == BUILD_CHECKOUT)
        return check_out(step, children, build, dir, error);
    if (build->state == BUILD_RELEASING)
        return clean_up(step, children, build, dir, error);
    return follow(step, children, build, dir, error);
}

gboolean builds_step(StepContext *step, GHashTable *table, gboolean look_at_all, GError **error)
{
    g_autoptr(GPtrArray) builds = builds_holding_slots(step->store);
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    gboolean fine = TRUE;

    if (!store_check(step->store, error))
        return FALSE;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        gpointer key = GSIZE_TO_POINTER(build->id);
        BuildChildren *children = g_hash_table_lookup(table, key);
        if (!step_is_in_charge(step, build->run_id))
            continue;
        if (build->step >= 0 && (look_at_all || !children))
            workers_update_job(step->workers, build->job_id);
        if (!children) {
            children = g_new0(BuildChildren, 1);
            g_hash_table_insert(table, key, children);
        }
        g_hash_table_add(open, key);
        fine &= advance(step, children, build, fine ? error : NULL);
    }
    g_hash_table_foreach_remove(table, step_key_is_absent, open);
    return fine;
}
