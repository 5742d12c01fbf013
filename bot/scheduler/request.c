/* Writes a build's request, with the facts about its run that its scripts get. */
#include "bot/scheduler/request.h"

#include <string.h>

#include "bot/planner/build_key.h"
#include "bot/store/jobs.h"
#include "bot/store/past_results.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"
#include "mpitally/util/files.h"

#define KNOWN_HANG_MS ((gint64)24 * 60 * 60 * 1000)

static void add_fact(GPtrArray *env, const char *name, const char *value)
{
    if (value)
        g_ptr_array_add(env, g_strconcat("MPITALLY_", name, "=", value, NULL));
}

static void add_number(GPtrArray *env, const char *name, gint64 value)
{
    g_ptr_array_add(env, g_strdup_printf("MPITALLY_%s=%" G_GINT64_FORMAT, name, value));
}

static GStrv facts(const Config *config, const BuildContext *context)
{
    const Run *run = context->run;
    const Build *build = context->build;
    GPtrArray *env = g_ptr_array_new();
    /* The base's results are shared, so nothing that a pull request's author wrote may reach it.
     * A host that fetches the code by itself cannot do without the pull request's number. */
    gboolean shared = build->side == SIDE_BASE && host_caps(context->host)->needs_tree;

    add_fact(env, "SITE", config->site);
    add_fact(env, "REPO", run->repo);
    add_number(env, "RUN", run->id);
    add_fact(env, "JOB", context->job->name);
    add_fact(env, "HOST", build->host);
    add_fact(env, "SIDE", side_name(build->side == SIDE_EXTRA ? SIDE_HEAD : build->side));
    add_fact(env, "COMMIT", build->commit);
    add_fact(env, "HEAD", shared ? build->commit : run->head);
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

    g_autoptr(cJSON) custom =
        json_parse(context->job->variant, strlen(context->job->variant), NULL);
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, custom)
        g_ptr_array_add(env, g_strdup(cJSON_GetStringValue(value)));
    g_ptr_array_add(env, NULL);
    return (GStrv)g_ptr_array_free(env, FALSE);
}

gboolean request_write(const StepContext *step, const BuildContext *context, GError **error)
{
    const Build *build = context->build;
    g_autofree char *state_id = store_meta_get(step->store, "id");

    if (!store_check(step->store, error))
        return FALSE;
    /* A state folder that was restored from a backup hands out its numbers again. */
    g_autofree char *id = g_strdup_printf("%s-%" G_GINT64_FORMAT "-%04x", state_id,
                                          build ? build->id : 0, g_random_int() & 0xffff);
    g_autofree char *owner =
        build ? g_strjoin("\n", state_id, context->run->repo, context->job->name, NULL)
              : g_strdup(id);
    g_autofree char *cache_key = g_compute_checksum_for_string(G_CHECKSUM_MD5, owner, -1);
    g_auto(GStrv) secrets = config_hidden_paths(step->config);
    g_auto(GStrv) env = build ? facts(step->config, context) : g_new0(char *, 1);
    gboolean trusted = build && !*context->job->variant &&
                       (build->side == SIDE_BASE || subject_policy(build->subject)->trusted);
    g_autofree char *key =
        build ? build_key(context->run, context->job, context->config, build->side, build->commit)
              : NULL;
    g_autofree char *base_key =
        build ? build_key_of_base(context->run, context->job, context->config, build->side) : NULL;
    const RepoConfig *repo = build ? config_find_repo(step->config, context->run->repo) : NULL;
    const BuildRequest request = {.id = id,
                                  .host = (HostSpec *)context->host,
                                  .job = build ? context->config->spec : NULL,
                                  .env = env,
                                  .trusted = trusted,
                                  .cache_key = cache_key,
                                  .state_dir = step->config->state_dir,
                                  .secrets = secrets,
                                  .build_key = key,
                                  .base_key = base_key,
                                  .max_age_ms = repo ? repo->base_max_age_ms : 0};
    return files_make_dir(context->dir, error) && build_dir_create(context->dir, &request, error);
}

/* A day after it last hung, a test is tried again. */
static GStrv known_hangs(Store *store, const RepoConfig *repo, const Job *job,
                         const SuiteRequest *request)
{
    g_autoptr(Suite) hangs =
        past_results_hangs(store, job->id, request->suite, request->ranks, KNOWN_HANG_MS);
    GPtrArray *ids = g_ptr_array_new();

    for (guint i = 0; i < hangs->tests->len; i++) {
        const Test *test = hangs->tests->pdata[i];
        if (repo_expects_failure(repo, job->name, request->suite, request->ranks, test))
            g_ptr_array_add(ids, test_id(test->group, test->name));
    }
    g_ptr_array_add(ids, NULL);
    return (GStrv)g_ptr_array_free(ids, FALSE);
}

/* Sets times and known_hangs, which the caller frees. */
static void add_past_results(const StepContext *step, const Build *build, SuiteRequest *request)
{
    g_autoptr(Run) run = runs_load(step->store, build->run_id);
    g_autoptr(Job) job = jobs_load(step->store, build->job_id);
    const RepoConfig *repo = run ? config_find_repo(step->config, run->repo) : NULL;
    const JobConfig *config = repo && job ? repo_find_job(repo, job->name) : NULL;
    const SuiteSpec *suite = config ? job_spec_suite(config->spec, request->suite) : NULL;

    if (request->shard_count > 1 || (suite && suite->parallel))
        request->times =
            past_results_times(step->store, build->job_id, request->suite, request->ranks);
    if (suite && suite->harness && !request->tests && !request->pattern)
        request->known_hangs = known_hangs(step->store, repo, job, request);
}

gboolean request_write_suite_run(const StepContext *step, const Build *build, const char *dir,
                                 GError **error)
{
    Store *store = step->store;
    int reset_to = 0;
    g_autoptr(SuiteSelection) selection =
        suite_runs_selection(store, build->id, build->step, &reset_to);

    if (!store_check(store, error))
        return FALSE;
    SuiteRequest request = {.suite = selection->suite,
                            .ranks = selection->ranks,
                            .tests = selection->tests[0] ? selection->tests : NULL,
                            .pattern = selection->pattern,
                            .tests_optional = selection->may_be_absent,
                            .shard = selection->shard,
                            .shard_count = selection->shard_count,
                            .shake_seed = selection->shake_seed,
                            .reset_to = reset_to};
    add_past_results(step, build, &request);
    G_GNUC_UNUSED g_autoptr(GHashTable) times = request.times;
    G_GNUC_UNUSED g_auto(GStrv) hangs = request.known_hangs;
    return store_check(store, error) && build_dir_add_suite(dir, build->step, &request, error);
}
