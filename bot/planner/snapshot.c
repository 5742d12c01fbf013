/* Simple questions about a job's snapshot. */
#include "bot/planner/snapshot.h"

JobSnapshot *snapshot_new(Run *run, Job *job)
{
    JobSnapshot *snapshot = g_new(JobSnapshot, 1);

    *snapshot =
        (JobSnapshot){.run = run,
                      .job = job,
                      .hosts = g_array_new(FALSE, TRUE, sizeof(HostState)),
                      .builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_free),
                      .baselines = g_ptr_array_new_with_free_func((GDestroyNotify)build_free),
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
        if (suite_run_has_failures(build->suite_runs->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

gboolean snapshot_needs_results(const JobSnapshot *snapshot)
{
    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if (build->outcome == ENDED_DONE || build_has_failures(build))
            return TRUE;
    }
    return FALSE;
}

Triage snapshot_triage(const JobSnapshot *snapshot)
{
    const Run *run = snapshot->run;

    return (Triage){.repo = snapshot->repo,
                    .job = snapshot->job->name,
                    .base_name = run->branch ? run->branch : "the base",
                    .is_baseline = subject_policy(run->subject)->is_baseline};
}

char *snapshot_fingerprint(const Run *run, const Job *job, const JobSpec *spec)
{
    g_autoptr(cJSON) all = job_spec_to_json(spec);

    json_add_string(all, "repo", run->repo);
    json_add_string(all, "variant", job->variant);
    for (guint i = 0; i < spec->sources->len; i++) {
        const SourceSpec *source = spec->sources->pdata[i];
        g_autofree char *key = g_strjoin(" ", source->clone, source->ref, NULL);
        json_add_string(all, key, json_string(json_get(run->resolved, "sources"), key));
    }
    g_autofree char *text = json_print(all);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, 24);
}
