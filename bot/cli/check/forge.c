/* Tries the forge and the repositories to clone. */
#include "bot/cli/check/checks.h"

#include <glib/gstdio.h>
#include <string.h>

#include "bot/forge/credentials.h"
#include "bot/forge/forge.h"
#include "mpitally/checkout.h"
#include "mpitally/util/child.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

static void relay(gboolean fine, const char *line, gpointer context)
{
    check_report(context, fine ? CHECK_OK : CHECK_FAILED, "forge", "%s", line);
}

static cJSON *ask_child(const cJSON *request, gint64 timeout_ms, GError **error)
{
    g_autofree char *text = json_print(request);
    g_autoptr(Child) child = child_start(
        (const char *[]){"mpitally", "checkout", NULL},
        CHILD_SELF | CHILD_PIPE_INPUT | CHILD_PIPE_OUTPUT | CHILD_DIES_WITH_PARENT, error);

    if (!child)
        return NULL;
    g_string_append(child->unsent, text);
    child->input_is_whole = TRUE;
    if (!child_wait(child, timeout_ms)) {
        g_autofree char *limit = text_duration(timeout_ms);
        error_service(error, "no answer within %s; behind a firewall, set forge.proxy", limit);
        return NULL;
    }
    cJSON *answer = json_parse(child->output->str, child->output->len, NULL);
    g_autofree char *how = child_describe_exit(child);
    if (!answer)
        error_service(error, "the checkout %s", how);
    return answer;
}

/* Returns the list of branches, or NULL. */
static cJSON *try_clone(CheckContext *context, const RepoConfig *repo, const char *clone)
{
    const ForgeConfig *forge = &context->config->forge;
    g_autofree char *token_url = credentials_git_url(forge);
    g_autofree char *token = credentials_git_token(forge, repo->name);
    const CheckoutRemote remote = {.clone = clone,
                                   .token_url = token_url,
                                   .token = token,
                                   .proxy = forge->proxy,
                                   .ca_file = forge->ca_file};
    g_autoptr(cJSON) request = checkout_list_request(&remote);
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) answer = ask_child(request, context->timeout_ms, &error);

    if (!answer) {
        check_report(context, CHECK_FAILED, "clone", "%s: %s", clone, error->message);
        return NULL;
    }
    if (json_string(answer, "error")) {
        check_report(
            context, CHECK_FAILED, "clone", "%s; check clone%s", json_string(answer, "error"),
            json_bool(answer, "transient") ? ", and behind a firewall set forge.proxy" : "");
        return NULL;
    }
    int count = cJSON_GetArraySize(json_get(answer, "branches"));
    check_report(context, CHECK_OK, "clone", "%s has %d branch%s", clone, count,
                 count == 1 ? "" : "es");
    return g_steal_pointer(&answer);
}

/* Where GitHub and Gitea keep a repository. */
static char *usual_clone(const ForgeConfig *forge, const RepoConfig *repo)
{
    gboolean own =
        g_str_has_suffix(forge->url, "/api/v1") || g_str_has_suffix(forge->url, "/api/v3");
    g_autofree char *server = own ? g_strndup(forge->url, strlen(forge->url) - strlen("/api/v1"))
                                  : credentials_git_url(forge);

    return g_strconcat(server, g_str_has_suffix(server, "/") ? "" : "/", repo->name, ".git", NULL);
}

static void try_repo(CheckContext *context, const RepoConfig *repo, GHashTable *tried)
{
    g_autofree char *clone =
        repo->clone ? g_strdup(repo->clone) : usual_clone(&context->config->forge, repo);
    g_autoptr(cJSON) listed = try_clone(context, repo, clone);

    for (guint i = 0; listed && i < repo->watch->len; i++) {
        const Watch *watch = repo->watch->pdata[i];
        if (!json_get(json_get(listed, "branches"), watch->branch))
            check_report(context, CHECK_WARNING, "clone",
                         "%s has no branch %s, which is under watch", clone, watch->branch);
    }
    for (guint i = 0; i < repo->jobs->len; i++) {
        const GPtrArray *sources = ((const JobConfig *)repo->jobs->pdata[i])->spec->sources;
        for (guint j = 0; j < sources->len; j++) {
            const SourceSpec *source = sources->pdata[j];
            if (g_hash_table_add(tried, source->clone))
                cJSON_Delete(try_clone(context, repo, source->clone));
        }
    }
}

void check_forge_access(CheckContext *context)
{
    Config *config = context->config;
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) secrets = config_secret_paths(config);

    forge_verify_access(config, relay, context);
    for (char **path = secrets; *path; path++) {
        GStatBuf status;
        if (strcmp(*path, config->path) != 0 && g_stat(*path, &status) == 0 &&
            status.st_mode & S_IROTH)
            check_report(context, CHECK_WARNING, "secret", "anyone may read %s; chmod 600 it",
                         *path);
    }
    for (guint i = 0; i < config->repos->len; i++)
        try_repo(context, config->repos->pdata[i], tried);
}
