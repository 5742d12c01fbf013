/* A run's jobs are planned only once a checkout has named its head, its base and their merge. */
#include "bot/scheduler/runs.h"

#include "bot/forge/forge.h"
#include "bot/scheduler/actions.h"
#include "bot/scheduler/checkout.h"
#include "bot/store/jobs.h"
#include "bot/store/runs.h"

#define MAX_FETCHES 4

static void checkout_free(gpointer checkout)
{
    watched_clear(&((Checkout *)checkout)->process);
    g_free(checkout);
}

GHashTable *runs_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, checkout_free);
}

static void stop_run(StepContext *step, const Run *run, JobState state, const char *message)
{
    const RepoConfig *repo = config_find_repo(step->config, run->repo);
    g_autoptr(GPtrArray) jobs = jobs_of_run(step->store, run->id);

    runs_add_message(step->store, run->id, message);
    for (guint i = 0; i < jobs->len; i++)
        actions_finish_job(step->store, repo, jobs->pdata[i], state, message, step->now_ms);
}

typedef struct {
    const StepContext *step;
    const Run *run;
} ResolveArgs;

static cJSON *resolve_request(const CheckoutRemote *remote, gconstpointer data)
{
    const ResolveArgs *args = data;
    const Run *run = args->run;
    const Config *config = args->step->config;
    const RepoConfig *repo = config_find_repo(config, run->repo);
    g_autoptr(GPtrArray) jobs = jobs_of_run(args->step->store, run->id);
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autofree char *ref = NULL;

    for (guint j = 0; j < jobs->len; j++) {
        const JobConfig *job = repo_find_job(repo, ((const Job *)jobs->pdata[j])->name);
        for (guint s = 0; job && s < job->spec->sources->len; s++)
            g_ptr_array_add(sources, job->spec->sources->pdata[s]);
    }
    if (run->subject == SUBJECT_BRANCH)
        ref = g_strconcat("refs/heads/", run->branch, NULL);
    else if (run->subject == SUBJECT_PULL)
        ref = forge_pull_ref(&config->forge, run->pr, run->head_ref);
    else if (run->subject == SUBJECT_QUEUE_ENTRY)
        ref = g_strconcat("refs/heads/", run->head_ref, NULL);

    /* An entry is compared with its base branch, and not with the entry ahead: that one's failures
     * must not be excused, nor its code be trusted as a base's is. */
    const SubjectPolicy *policy = subject_policy(run->subject);
    cJSON *request = checkout_resolve_request(remote, ref, run->head,
                                              policy->is_baseline ? NULL : run->branch, sources);
    if (policy->is_baseline && run->base)
        checkout_request_since(request, run->base);
    if (!policy->merges)
        checkout_request_no_merge(request);
    return request;
}

static void record_commits(StepContext *step, const Run *run, const cJSON *answer)
{
    gboolean code_fault = FALSE;
    g_autofree char *problem = checkout_problem(answer, run->branch, &code_fault);

    runs_set_commits(step->store, run->id, answer);
    if (problem || !json_string(answer, "commit"))
        stop_run(step, run, code_fault ? STATE_FAILED : STATE_ERROR,
                 problem ? problem : "the checkout named no commit");
}

/* fetching holds the repositories that a checkout is under way for. */
static cJSON *resolve(StepContext *step, GHashTable *checkouts, GHashTable *fetching,
                      const Run *run)
{
    gpointer repo = GSIZE_TO_POINTER(run->repo_id);
    Checkout *checkout = g_hash_table_lookup(checkouts, GSIZE_TO_POINTER(run->id));

    if (!checkout) {
        checkout = g_new0(Checkout, 1);
        g_hash_table_insert(checkouts, GSIZE_TO_POINTER(run->id), checkout);
    }
    /* Fetches into one mirror would only take turns, with their deadlines running. */
    gboolean must_wait =
        g_hash_table_contains(fetching, repo) || g_hash_table_size(fetching) >= MAX_FETCHES;
    if (!checkout->process.child && must_wait)
        return NULL;
    cJSON *answer = checkout_step(step, checkout, run, resolve_request, &(ResolveArgs){step, run});
    if (checkout->process.child)
        g_hash_table_add(fetching, repo);
    return answer;
}

gboolean runs_step(StepContext *step, GHashTable *checkouts, GError **error)
{
    g_autoptr(GPtrArray) runs = runs_due(step->store);
    g_autoptr(GHashTable) fetching = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        if (!step_is_in_charge(step, run->id))
            continue;
        g_autoptr(cJSON) answer = run->cancel ? NULL : resolve(step, checkouts, fetching, run);
        if (!answer && !run->cancel)
            continue;
        g_hash_table_remove(checkouts, GSIZE_TO_POINTER(run->id));
        store_begin(step->store);
        if (answer)
            record_commits(step, run, answer);
        else
            stop_run(step, run, STATE_CANCELLED, run->cancel);
        if (!step_commit(step, error))
            return FALSE;
    }
    return store_check(step->store, error);
}
