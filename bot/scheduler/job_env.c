/* The order in a job folder: what an attempt is told about its run. */
#include "bot/scheduler/internal.h"

#include "mpitally/util/files.h"

/* Well within the kernel's limit for one variable. */
#define MAX_FACT_BYTES 16384

static void add_fact(GPtrArray *env, const char *name, const char *value)
{
    if (!value)
        return;
    g_autofree char *start = g_strndup(value, MAX_FACT_BYTES);
    g_ptr_array_add(env, g_strconcat("MPITALLY_", name, "=", start, NULL));
}

static void add_number(GPtrArray *env, const char *name, gint64 value)
{
    g_ptr_array_add(env, g_strdup_printf("MPITALLY_%s=%" G_GINT64_FORMAT, name, value));
}

static GStrv facts(const Work *work, const AttemptRow *attempt, const HostSpec *host)
{
    const RunRow *run = work->run;
    GPtrArray *env = g_ptr_array_new();
    /* The base's results are shared, so nothing that a pull request's author wrote may reach it.
     * A Jenkins job cannot even fetch without the pull request's number. */
    gboolean shared = is(attempt->side, "base") && host->kind != HOST_JENKINS;

    add_fact(env, "SITE", work->scheduler->config->site);
    add_fact(env, "REPO", run->repo);
    add_number(env, "RUN", run->id);
    add_fact(env, "JOB", work->job->name);
    add_fact(env, "HOST", host->name);
    add_fact(env, "SIDE", attempt->side);
    add_fact(env, "COMMIT", attempt->commit);
    add_fact(env, "HEAD", shared ? attempt->commit : run->head);
    add_fact(env, "BASE", run->base);
    add_fact(env, "BASE_REF", run->branch);
    if (run->pr && !shared) {
        add_number(env, "PR", run->pr);
        add_fact(env, "HEAD_REF", run->head_ref);
        add_fact(env, "HEAD_CLONE", run->head_clone_url);
        add_fact(env, "PR_URL", run->url);
        add_fact(env, "PR_TITLE", run->title);
        add_fact(env, "PR_AUTHOR", run->author);
        add_fact(env, "REQUESTER", run->requester);
        add_fact(env, "COMMENT", run->comment);
    }

    g_autoptr(cJSON) custom = json_parse(work->job->variant, strlen(work->job->variant), NULL);
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, custom)
        g_ptr_array_add(env, g_strdup(cJSON_GetStringValue(value)));
    g_ptr_array_add(env, NULL);
    return (GStrv)g_ptr_array_free(env, FALSE);
}

gboolean order_write(Scheduler *scheduler, const char *dir, const char *name, const HostSpec *host,
                     const Work *work, const AttemptRow *attempt, GError **error)
{
    g_autofree char *state_id = store_meta_get(scheduler->store, "id");
    if (!store_check(scheduler->store, error))
        return FALSE;

    /* A state folder that was restored from a backup hands out its numbers again. */
    g_autofree char *id = g_strdup_printf("%s-%s-%04x", state_id, name, g_random_int() & 0xffff);
    g_autofree char *owner =
        work ? g_strjoin("\n", state_id, work->run->repo, work->job->name, NULL) : g_strdup(id);
    g_autofree char *cache_key = g_compute_checksum_for_string(G_CHECKSUM_MD5, owner, -1);
    g_auto(GStrv) secrets = config_hidden_paths(scheduler->config);
    g_auto(GStrv) env = work ? facts(work, attempt, host) : g_new0(char *, 1);
    const BuildRequest order = {.id = id,
                                .host = (HostSpec *)host,
                                .job = work ? work->config->spec : NULL,
                                .env = env,
                                .trusted = work && !*work->job->variant &&
                                           (!work->run->pr || is(attempt->side, "base")),
                                .cache_key = cache_key,
                                .state_dir = scheduler->config->state_dir,
                                .secrets = secrets};
    return files_make_dir(dir, error) && build_dir_create(dir, &order, error);
}
