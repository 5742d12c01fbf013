/* Simple questions about a job's snapshot. */
#include "bot/planner/snapshot.h"

static void times_free(gpointer data)
{
    TestTimes *times = data;

    g_free(times->suite);
    g_free(times->group);
    g_free(times->name);
    g_free(times->selector);
    g_free(times);
}

void snapshot_add_times(JobSnapshot *snapshot, const TestTimes *times, const Test *test)
{
    TestTimes *copy = g_new(TestTimes, 1);
    const char *selector = test->evidence ? test->evidence->selector : NULL;

    *copy = *times;
    copy->suite = g_strdup(times->suite);
    copy->group = g_strdup(test->group);
    copy->name = g_strdup(test->name);
    copy->selector = selector ? g_strdup(selector) : test_id(test->group, test->name);
    g_ptr_array_add(snapshot->times, copy);
}

JobSnapshot *snapshot_new(Run *run, Job *job)
{
    JobSnapshot *snapshot = g_new(JobSnapshot, 1);

    *snapshot =
        (JobSnapshot){.run = run,
                      .job = job,
                      .hosts = g_array_new(FALSE, TRUE, sizeof(HostState)),
                      .builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_free),
                      .baselines = g_ptr_array_new_with_free_func((GDestroyNotify)build_free),
                      .branch_builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_free),
                      .times = g_ptr_array_new_with_free_func(times_free),
                      .recent_failures = findings_new(),
                      .races = findings_new(),
                      .earlier = g_ptr_array_new_with_free_func((GDestroyNotify)job_free),
                      .earlier_failures = findings_new(),
                      .earlier_results = tries_array_new()};
    return snapshot;
}

void snapshot_free(JobSnapshot *snapshot)
{
    g_ptr_array_unref(snapshot->earlier_results);
    g_ptr_array_unref(snapshot->earlier_failures);
    g_ptr_array_unref(snapshot->earlier);
    g_ptr_array_unref(snapshot->recent_failures);
    g_ptr_array_unref(snapshot->races);
    g_ptr_array_unref(snapshot->times);
    g_ptr_array_unref(snapshot->branch_builds);
    g_ptr_array_unref(snapshot->baselines);
    g_ptr_array_unref(snapshot->builds);
    g_array_unref(snapshot->hosts);
    job_free(snapshot->job);
    run_free(snapshot->run);
    g_free(snapshot);
}

Build *snapshot_latest(const JobSnapshot *snapshot, Side side)
{
    for (guint i = snapshot->builds->len; i-- > 0;) {
        Build *build = snapshot->builds->pdata[i];
        if (build->side == side)
            return build;
    }
    return NULL;
}

gboolean build_has_failures(const Build *build)
{
    for (guint i = 0; i < build->suite_runs->len; i++) {
        const SuiteRun *suite_run = build->suite_runs->pdata[i];
        if (suite_run_has_failures(suite_run) ||
            (suite_run->state == SUITE_RUN_RUNNING && suite_run->has_provisional_failure))
            return TRUE;
    }
    return FALSE;
}

gboolean snapshot_needs_results(const JobSnapshot *snapshot)
{
    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if ((build->outcome == ENDED_DONE && build->side != SIDE_EXTRA) ||
            build_has_failures(build))
            return TRUE;
    }
    return snapshot->races->len > 0;
}

static gint64 time_sampled_ms(const JobSnapshot *snapshot)
{
    gint64 sum = 0;

    for (guint b = 0; b < snapshot->builds->len; b++) {
        const GPtrArray *suite_runs = ((const Build *)snapshot->builds->pdata[b])->suite_runs;
        for (guint i = 0; i < suite_runs->len; i++) {
            const SuiteRun *suite_run = suite_runs->pdata[i];
            sum += suite_run->purpose == PURPOSE_SAMPLE ? MAX(suite_run->duration_ms, 1) : 0;
        }
    }
    return sum;
}

Triage snapshot_triage(const JobSnapshot *snapshot)
{
    const Run *run = snapshot->run;
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    return (Triage){.repo = snapshot->repo,
                    .job = snapshot->job->name,
                    .base_name = run->branch ? run->branch : "the base",
                    .is_baseline = subject_policy(run->subject)->is_baseline,
                    .commits = {run->merged, run->head, run->base},
                    .host = head ? head->host : NULL,
                    .sampled_ms = time_sampled_ms(snapshot),
                    .races = snapshot->races};
}

static char *digest_of(const cJSON *json)
{
    g_autofree char *text = json_print(json);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, 24);
}

char *snapshot_fingerprint(const Run *run, const Job *job, const JobSpec *spec)
{
    g_autoptr(cJSON) all = job_spec_to_json(spec);

    json_add_string(all, "repo", run->repo);
    json_add_string(all, "variant", job->variant);
    if (job->shake)
        cJSON_AddTrueToObject(all, "shake");
    for (guint i = 0; i < spec->sources->len; i++) {
        const SourceSpec *source = spec->sources->pdata[i];
        g_autofree char *key = g_strjoin(" ", source->clone, source->ref, NULL);
        json_add_string(all, key, json_string(json_get(run->resolved, "sources"), key));
    }
    return digest_of(all);
}

char *snapshot_environment(const HostSpec *host)
{
    g_autoptr(cJSON) all = host_spec_to_json(host);

    cJSON_DeleteItemFromObjectCaseSensitive(all, "slots");
    cJSON_DeleteItemFromObjectCaseSensitive(all, "labels");
    return digest_of(all);
}
