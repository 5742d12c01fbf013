/* The keys under which builds are kept. */
#include "bot/planner/build_key.h"

static gboolean is_of_branch(const Run *run, Side side)
{
    return side == SIDE_BASE || subject_policy(run->subject)->is_baseline;
}

char *build_key(const Run *run, const Job *job, const JobConfig *config, Side side,
                const char *commit)
{
    static const char *const not_of_the_build[] = {"suites", "artifacts",  "log_limit_bytes",
                                                   "record", "mpi_errors", NULL};
    const JobSpec *spec = config->spec;
    g_autoptr(cJSON) all = job_spec_to_json(spec);

    for (const char *const *name = not_of_the_build; *name; name++)
        cJSON_DeleteItemFromObjectCaseSensitive(all, *name);
    json_add_string(all, "repo", run->repo);
    json_add_string(all, "variant", job->variant);
    json_add_string(all, "commit", commit);
    for (guint i = 0; i < spec->sources->len; i++) {
        const SourceSpec *source = spec->sources->pdata[i];
        g_autofree char *name = g_strjoin(" ", source->clone, source->ref, NULL);
        json_add_string(all, name, json_string(json_get(run->resolved, "sources"), name));
    }
    /* What a pull request has built serves only that pull request. */
    if (!is_of_branch(run, side)) {
        json_add_string(all, "subject", subject_name(run->subject));
        json_add_int(all, "pr", run->pr);
        json_add_string(all, "base", side == SIDE_BISECT ? run->base : NULL);
        cJSON_AddBoolToObject(all, "incremental", config->incremental);
    }
    g_autofree char *text = json_print(all);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, 32);
}

/* A branch's own commit is always built clean, since all others are compared with it. */
char *build_key_of_base(const Run *run, const Job *job, const JobConfig *config, Side side)
{
    if (!config->incremental || !config->spec->build || !run->base || is_of_branch(run, side))
        return NULL;
    return build_key(run, job, config, SIDE_BASE, run->base);
}
