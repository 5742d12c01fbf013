/* Tries a site's access to its forge, by reading only, and says how to mend what is wrong. */
#include "bot/forge/github_like.h"

#include <string.h>

#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

typedef struct {
    Forge *forge;
    ForgeCheckReport report;
    gpointer data;
    gboolean fine;
    GStrv scopes; /* of a classic token, or NULL */
} AccessCheck;

G_GNUC_PRINTF(3, 4)
static gboolean report_line(AccessCheck *check, gboolean fine, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_line(text, -1, 2000);
    check->report(fine, line, check->data);
    check->fine &= fine;
    return fine;
}

static void check_folder(AccessCheck *check, const RepoConfig *repo)
{
    g_autoptr(GError) error = NULL;

    if (check->forge->ops->try_folder(repo, &error))
        report_line(check, TRUE, "%s: the embedded forge reads %s", repo->name, repo->clone);
    else
        report_line(check, FALSE, "%s: %s", repo->name, error->message);
}

static gboolean check_login(AccessCheck *check)
{
    Forge *forge = check->forge;
    const char *url = forge->config->forge.url;
    g_autoptr(GError) error = NULL;
    const ForgeUser *self = forge_self(forge, &error);

    if (!self && forge->rest->status == 0)
        return report_line(check, FALSE,
                           "%s; check forge.url, and behind a firewall set forge.proxy",
                           error->message);
    if (!self && forge->rest->status != 401 && forge->rest->status != 403)
        return report_line(check, FALSE,
                           "%s; is forge.url the API's address? It ends in /api/v3 on GitHub "
                           "Enterprise Server, and in /api/v1 on Gitea",
                           error->message);
    if (!self)
        return report_line(check, FALSE, "%s", error->message);

    g_autofree char *user_url = rest_url(forge, NULL, "/user");
    g_autoptr(RestReply) reply =
        forge->rest->app_logins ? NULL : rest_send(forge, &(RestRequest){.url = user_url}, NULL);
    if (reply && reply->scopes)
        check->scopes = g_strsplit_set(reply->scopes, ", ", -1);
    return report_line(check, TRUE, "%s knows us as %s", url, self->login);
}

static gboolean has_scope(const AccessCheck *check, const char *scope)
{
    return !check->scopes || g_strv_contains((const char *const *)check->scopes, scope);
}

static gboolean app_may(AccessCheck *check, const char *repo, const char *name, const char *level)
{
    const char *has = app_permission(check->forge->rest->app_logins, repo, name);

    return (has && (g_str_equal(has, level) || g_str_equal(has, "write"))) ||
           report_line(check, FALSE,
                       "%s: the App lacks the permission %s: %s; grant it in the App's "
                       "settings, and accept that for the installation",
                       repo, name, level);
}

static void check_app_rights(AccessCheck *check, const char *repo)
{
    gboolean fine = app_may(check, repo, "pull_requests", "write");

    fine &= app_may(check, repo, "statuses", "write");
    fine &= app_may(check, repo, "contents", "read");
    if (fine)
        report_line(check, TRUE, "%s: the App may comment and set statuses%s", repo,
                    forge_takes_checks(check->forge, repo)
                        ? " and check runs"
                        : "; with the permission checks: write it would add check runs");
}

/* GitHub reports the account's rights, even where a fine-grained token cannot use them. */
static gboolean token_reaches(AccessCheck *check, const char *repo, const char *owner)
{
    Forge *forge = check->forge;
    const char *login = forge->self.login;
    ForgePermission permission = FORGE_NO_ACCESS;
    g_autoptr(GError) error = NULL;
    gboolean member = FALSE;

    if (!g_str_has_prefix(forge->rest->token, "github_pat_") || !owner)
        return TRUE;
    if (g_ascii_strcasecmp(owner, login) != 0 &&
        forge_is_member(forge, repo, owner, NULL, login, &member, NULL) && !member)
        return report_line(check, FALSE,
                           "%s: a fine-grained token cannot write as an outside collaborator, and "
                           "GitHub does not show %s as a member of %s; "
                           "use a classic token or a GitHub App, or add the account to the "
                           "organisation and give its token Members: read",
                           repo, login, owner);
    if (!forge_permission(forge, repo, login, &permission, &error))
        return report_line(check, FALSE,
                           "%s: %s; a fine-grained token must have %s as its resource owner, "
                           "include this repository, and be approved there",
                           repo, error->message, owner);
    return TRUE;
}

static void check_account_rights(AccessCheck *check, const char *repo, const cJSON *json)
{
    const char *login = check->forge->self.login;
    const cJSON *rights = json_get(json, "permissions");

    if (check->forge->config->forge.kind == FORGE_GITEA && !json_bool(rights, "admin"))
        report_line(check, FALSE,
                    "%s: Gitea tells only a repository's administrators who may write to "
                    "it; make %s one",
                    repo, login);
    else if (!json_bool(rights, "push"))
        report_line(
            check, FALSE,
            "%s: %s cannot set statuses, labels or milestones; add that account to "
            "the repository with write access (an outside collaborator needs a classic token)",
            repo, login);
    else if (!has_scope(check, "repo") &&
             (json_bool(json, "private") || !has_scope(check, "public_repo")))
        report_line(check, FALSE,
                    "%s: the token needs the scope repo (for a public repository, "
                    "public_repo is enough)",
                    repo);
    else if (token_reaches(check, repo, json_string(json_get(json, "owner"), "login")))
        report_line(check, TRUE, "%s: %s has write access", repo, login);
}

/* Private members are hidden from an outsider, and would be refused without a word. */
static void check_role(AccessCheck *check, const char *repo, const char *role)
{
    Forge *forge = check->forge;
    g_auto(GStrv) parts = g_strsplit_set(role, ":/", 3);
    g_autoptr(GError) error = NULL;
    gboolean member = FALSE;

    if (!g_str_has_prefix(role, "org:") && !g_str_has_prefix(role, "team:"))
        return;
    if (forge->rest->app_logins)
        app_may(check, repo, "members", "read");
    else if (!has_scope(check, "read:org") && !has_scope(check, "write:org") &&
             !has_scope(check, "admin:org"))
        report_line(check, FALSE, "%s: the role %s needs a token with the scope read:org", repo,
                    role);
    else if (!forge_is_member(forge, repo, parts[1], NULL, forge->self.login, &member, &error))
        report_line(check, FALSE, "%s: the role %s: %s", repo, role, error->message);
    else if (!member)
        report_line(check, FALSE, "%s: the role %s sees only public members until %s joins %s",
                    repo, role, forge->self.login, parts[1]);
}

static void check_merge_queue(AccessCheck *check, const char *repo)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) entries = forge_queue_entries(check->forge, repo, &error);

    if (entries)
        report_line(check, TRUE, "%s: the merge queue can be read; entries being built: %u", repo,
                    entries->len);
    else
        report_line(check, FALSE, "%s: %s; merge_queue needs the permission Contents: read", repo,
                    error->message);
}

static void check_repo(AccessCheck *check, const RepoConfig *repo)
{
    Forge *forge = check->forge;
    g_autoptr(GError) error = NULL;
    g_autofree char *url = rest_url(forge, repo->name, "");
    g_autoptr(cJSON) json = rest_get(forge, repo->name, url, &error);
    const char *name = json_string(json, "full_name");

    if (!json) {
        report_line(check, FALSE, "%s: %s%s", repo->name, error->message,
                    forge_error_is(error, FORGE_GONE)
                        ? "; check the name, and that the token is allowed to see this repository"
                        : "");
        return;
    }
    if (name && g_ascii_strcasecmp(name, repo->name) != 0)
        report_line(check, TRUE, "%s is now called %s; the old name goes on working", repo->name,
                    name);
    if (json_bool(json, "archived"))
        report_line(check, FALSE, "%s is archived, so nothing can be written there", repo->name);
    else if (forge->rest->app_logins)
        check_app_rights(check, repo->name);
    else
        check_account_rights(check, repo->name, json);

    if (repo->merge_queue)
        check_merge_queue(check, repo->name);
    for (char **role = repo->allow_test; *role; role++)
        check_role(check, repo->name, *role);
    for (char **role = repo->allow_manage; *role; role++) {
        if (!g_strv_contains((const char *const *)repo->allow_test, *role))
            check_role(check, repo->name, *role);
    }
}

gboolean forge_verify_access(Config *config, ForgeCheckReport report, gpointer data)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Forge) forge = forge_new(config, NULL, FALSE, &error);
    AccessCheck check = {.forge = forge, .report = report, .data = data, .fine = TRUE};
    gboolean local = !forge_caps(&config->forge)->is_remote;

    if (!forge)
        return report_line(&check, FALSE, "%s", error->message);
    if (local || check_login(&check)) {
        for (guint i = 0; i < config->repos->len; i++)
            (local ? check_folder : check_repo)(&check, config->repos->pdata[i]);
    }
    if (config->forge.webhook_secret_file) {
        g_autofree char *secret = files_read_secret(config->forge.webhook_secret_file, &error);
        report_line(&check, secret != NULL, "webhooks: %s",
                    secret ? "the secret is there" : error->message);
    }
    g_strfreev(check.scopes);
    return check.fine;
}
