/* Loads what the planner needs of a job, and asks the planner which of the large parts those are.
 */
#include "bot/store/snapshot.h"

#include "bot/planner/baseline.h"
#include "bot/planner/build_key.h"
#include "bot/planner/earlier.h"
#include "bot/store/breaks.h"
#include "bot/store/builds.h"
#include "bot/store/findings.h"
#include "bot/store/hosts.h"
#include "bot/store/jobs.h"
#include "bot/store/past_builds.h"
#include "bot/store/results.h"
#include "bot/store/runs.h"
#include "bot/store/shards.h"
#include "bot/store/suite_runs.h"
#include "bot/store/test_times.h"

static void add_results(Store *store, gint64 build_id, const GPtrArray *suite_runs,
                        GPtrArray *results)
{
    for (guint i = 0; i < suite_runs->len; i++) {
        const SuiteRun *suite_run = suite_runs->pdata[i];
        if (suite_run->has_tests && !suite_run->has_been_joined &&
            suite_run->purpose != PURPOSE_TIMING)
            tries_add(results, build_id, suite_run, results_load(store, suite_run->id));
    }
}

GPtrArray *snapshot_load_results(Store *store, gint64 build_id)
{
    g_autoptr(GPtrArray) suite_runs = suite_runs_of(store, build_id);
    GPtrArray *results = tries_array_new();

    add_results(store, build_id, suite_runs, results);
    return results;
}

/* Takes builds, and puts it in place. */
static void set_builds(Store *store, GPtrArray **place, GPtrArray *builds)
{
    g_ptr_array_unref(*place);
    *place = builds;
    for (guint i = 0; i < builds->len; i++) {
        Build *build = builds->pdata[i];
        build->suite_runs = suite_runs_of(store, build->id);
        build->results = tries_array_new();
    }
}

static void add_baselines(Store *store, JobSnapshot *snapshot, const Build *head)
{
    if (!snapshot->run->base)
        return;
    if (baseline_is_wanted(snapshot))
        set_builds(store, &snapshot->baselines,
                   builds_baselines(store, snapshot->run->base, head->fingerprint));
    if (head->outcome != ENDED_DONE)
        return;
    set_builds(store, &snapshot->branch_builds,
               past_builds_of_branch(store, snapshot->run, snapshot->job));
    for (guint i = 0; i < head->results->len; i++) {
        const SuiteTries *tries = head->results->pdata[i];
        BaseBuilds found = baseline_find(snapshot, head, tries->suite, tries->ranks);
        Build *wanted[] = {found.now, found.stored, found.stored ? NULL : found.latest};
        for (guint b = 0; b < G_N_ELEMENTS(wanted); b++) {
            if (wanted[b] && wanted[b]->results->len == 0)
                add_results(store, wanted[b]->id, wanted[b]->suite_runs, wanted[b]->results);
        }
    }
}

static void add_earlier(Store *store, JobSnapshot *snapshot)
{
    g_ptr_array_unref(snapshot->earlier);
    snapshot->earlier = jobs_earlier(store, snapshot->run, snapshot->job);
    Job *found_it = jobs_load(store, breaks_found_by(store, snapshot->run->id));
    if (found_it)
        g_ptr_array_add(snapshot->earlier, found_it);
    findings_load_failures(store, snapshot->earlier, earlier_count(snapshot),
                           snapshot->earlier_failures);
    if (snapshot->job->only && snapshot->run->kind != RUN_BISECT) {
        g_autoptr(GPtrArray) suite_runs = suite_runs_of(store, earlier_full_build(snapshot));
        add_results(store, 0, suite_runs, snapshot->earlier_results);
    }
}

static gboolean keeps_builds(const JobSnapshot *snapshot)
{
    for (guint i = 0; i < snapshot->config->hosts->len; i++) {
        const HostSpec *host = snapshot->config->hosts->pdata[i];
        if (host->keep_builds_bytes == 0 || host_caps(host)->runs_whole_job)
            return FALSE;
    }
    return snapshot->repo->base_max_age_ms > 0;
}

static gboolean lacks_base_build(Store *store, const JobSnapshot *snapshot)
{
    g_autofree char *key =
        build_key_of_base(snapshot->run, snapshot->job, snapshot->config, SIDE_HEAD);

    if (!key || !keeps_builds(snapshot))
        return FALSE;
    return !builds_tried_since(store, snapshot->run->base, key,
                               snapshot->now_ms - snapshot->repo->base_max_age_ms);
}

JobSnapshot *snapshot_load(Store *store, const Config *config, gint64 job_id, gint64 now_ms)
{
    g_autoptr(Job) job = jobs_load(store, job_id);
    Run *run = job ? runs_load(store, job->run_id) : NULL;

    if (!run)
        return NULL;
    JobSnapshot *snapshot = snapshot_new(run, g_steal_pointer(&job));
    snapshot->now_ms = now_ms;
    snapshot->repo = config_find_repo(config, run->repo);
    snapshot->config = snapshot->repo ? repo_find_job(snapshot->repo, snapshot->job->name) : NULL;
    if (!snapshot->config)
        return snapshot;

    for (guint i = 0; i < snapshot->config->hosts->len; i++) {
        HostState state =
            hosts_state(store, ((const HostSpec *)snapshot->config->hosts->pdata[i])->name);
        g_array_append_val(snapshot->hosts, state);
    }
    if (!snapshot->job->whole)
        add_earlier(store, snapshot);
    set_builds(store, &snapshot->builds, builds_of_job(store, job_id));
    snapshot->lacks_base_build = !snapshot->builds->len && lacks_base_build(store, snapshot);
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);
    if (head && head->state == BUILD_READY && !subject_policy(run->subject)->is_baseline)
        past_builds_recent_failures(store, run, snapshot->job, snapshot->recent_failures);
    if (head && run->pr)
        past_builds_races(store, run, snapshot->job, snapshot->races);
    if (head && head->step < 0 && baseline_is_wanted(snapshot))
        test_times_load(store, snapshot, head);
    if (!snapshot_needs_results(snapshot))
        return snapshot;

    for (guint i = 0; i < snapshot->builds->len; i++) {
        Build *build = snapshot->builds->pdata[i];
        add_results(store, build->id, build->suite_runs, build->results);
    }
    if (head && head->host) {
        const HostSpec *host = config_find_host(config, head->host);
        snapshot->slot_is_free = host && hosts_slots_in_use(store, host->name) < host->slots &&
                                 !builds_any_queued(store);
        shards_trace_failures(store, head);
        past_builds_load(store, snapshot, head);
        add_baselines(store, snapshot, head);
    }
    return snapshot;
}
