/* Finds jobs and pull requests for `run`, `start` and `import`. */
#include "bot/cli/jobs.h"

#include <string.h>

#include "bot/store/view.h"
#include "mpitally/util/error.h"

#define MAX_REPEAT 100
#define MAX_SEED 999999999999999

static gboolean add_selected(const RepoConfig *repo, const char *branch, const char *word,
                             GPtrArray *jobs, GError **error)
{
    g_autoptr(GPtrArray) found = repo_select_jobs(repo, branch, word);

    for (guint i = 0; i < found->len; i++) {
        if (!g_ptr_array_find(jobs, found->pdata[i], NULL))
            g_ptr_array_add(jobs, found->pdata[i]);
    }
    if (found->len)
        return TRUE;
    if (repo_find_job(repo, word))
        return error_input(error, "the job \"%s\" is not for the branch %s", word, branch);
    const char *nearest = repo_nearest_job(repo, word);
    if (nearest)
        return error_input(error, "no job \"%s\" (did you mean \"%s\"?)", word, nearest);
    return error_input(error, "no job \"%s\"; \"mpitally check --offline\" lists them", word);
}

GArray *jobs_select(const RepoConfig *repo, const char *branch, char *const *words,
                    const JobRequest *like, GError **error)
{
    g_autoptr(GPtrArray) jobs = words[0] ? g_ptr_array_new() : repo_automatic_jobs(repo, branch);

    if (like->repeat < 1 || like->repeat > MAX_REPEAT) {
        error_input(error, "--repeat must be between 1 and %d", MAX_REPEAT);
        return NULL;
    }
    if (like->shake < 0 || like->shake > MAX_REPEAT) {
        error_input(error, "--shake must be between 0 and %d", MAX_REPEAT);
        return NULL;
    }
    if (like->shake_seed < 0 || like->shake_seed > MAX_SEED || (like->shake_seed && !like->shake)) {
        error_input(error,
                    "--shake-seed takes a positive number of up to 15 digits, and needs --shake");
        return NULL;
    }
    for (; *words; words++) {
        if (!add_selected(repo, branch, *words, jobs, error))
            return NULL;
    }
    if (jobs->len == 0) {
        error_input(error, "%s has no automatic job here; name one", repo->name);
        return NULL;
    }
    GArray *requests = g_array_new(FALSE, FALSE, sizeof(JobRequest));
    for (guint i = 0; i < jobs->len; i++) {
        JobRequest request = *like;
        request.name = ((const JobConfig *)jobs->pdata[i])->spec->name;
        g_array_append_val(requests, request);
    }
    return requests;
}

gboolean jobs_sha_is(const char *sha, const char *head)
{
    return strlen(sha) >= JOBS_SHORTEST_HASH && g_ascii_strncasecmp(head, sha, strlen(sha)) == 0;
}

gboolean jobs_find_pull(Store *store, const RepoConfig *repo, gint64 pr, char **head, char **base,
                        GError **error)
{
    if (pr <= 0)
        return error_input(error, "--pr must give a pull request's number");
    g_autoptr(PullView) pull = view_pull(store, store_repo_id(store, repo->name, FALSE), pr);
    if (pull && pull->head) {
        *head = g_strdup(pull->head);
        *base = g_strdup(pull->base_ref);
        return TRUE;
    }
    return store_check(store, error) &&
           error_input(error, "the daemon has seen no pull request #%" G_GINT64_FORMAT " in %s", pr,
                       repo->name);
}
