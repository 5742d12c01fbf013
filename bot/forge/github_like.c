/* What GitHub and Gitea do alike. Both accept some changes without making them, so the reply to a
 * write is read back. */
#include "bot/forge/github_like.h"

#include "bot/forge/decode.h"

gboolean github_like_self(Forge *forge, ForgeUser *self, GError **error)
{
    gboolean is_app = forge->rest->app_logins != NULL;
    g_autofree char *url = rest_url(forge, NULL, is_app ? "/app" : "/user");
    g_autoptr(cJSON) json = rest_get(forge, NULL, url, error);

    if (!json)
        return FALSE;
    if (!is_app)
        *self = decode_user(json);
    else if (json_string(json, "slug"))
        *self = (ForgeUser){.id = -1,
                            .login = g_strconcat(json_string(json, "slug"), "[bot]", NULL),
                            .is_bot = TRUE};
    return self->login || rest_nonsense(error, "an account");
}

ForgeRepo *github_like_repo(Forge *forge, const char *repo, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "");
    const cJSON *json = rest_get_cached(forge, repo, url, error);
    ForgeRepo *found = json ? decode_repo(json, error) : NULL;

    if (found)
        found->now_ms = rest_now_ms(forge->rest);
    else
        g_hash_table_remove(forge->rest->cached, url);
    return found;
}

gboolean github_like_add_pulls(const cJSON *page, gint64 since_ms, ForgeFeed *feed, gboolean *ended,
                               GError **error)
{
    const cJSON *item = NULL;

    if (!cJSON_IsArray(page))
        return rest_nonsense(error, "a list of pull requests");
    *ended = !page->child;
    cJSON_ArrayForEach (item, page) {
        gint64 updated_ms = decode_time_ms(item, "updated_at");
        /* One whose commits are lost has no head, and must not stop the feed for good. */
        gboolean headless = g_strcmp0(json_string(json_get(item, "head"), "sha"), "") == 0;

        if (updated_ms && updated_ms < since_ms - since_ms % 1000) {
            *ended = TRUE;
        } else if (!headless) {
            ForgePull *pull = decode_pull(item, error);
            if (!pull)
                return FALSE;
            g_ptr_array_add(feed->items, pull);
        }
    }
    return TRUE;
}

gboolean github_like_add_review(const cJSON *review, gint64 number, GPtrArray *into, GError **error)
{
    const char *body = json_string(review, "body");

    if (!body || !*body || g_strcmp0(json_string(review, "state"), "PENDING") == 0)
        return TRUE;
    ForgeComment *comment = decode_comment(review, FORGE_REVIEW, number, error);
    if (comment)
        g_ptr_array_add(into, comment);
    return comment != NULL;
}

ForgePull *github_like_pull(Forge *forge, const char *repo, gint64 number, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls/{n}", number);
    g_autoptr(cJSON) json = rest_get(forge, repo, url, error);

    return json ? decode_pull(json, error) : NULL;
}

ForgePull *github_like_issue(Forge *forge, const char *repo, gint64 number, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}", number);
    g_autoptr(cJSON) json = rest_get(forge, repo, url, error);

    if (cJSON_IsObject(json_get(json, "pull_request")))
        return github_like_pull(forge, repo, number, error);
    return json ? decode_issue(json, error) : NULL;
}

gboolean github_like_permission(Forge *forge, const char *repo, const char *login,
                                ForgePermission *permission, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/collaborators/{s}/permission", login);
    GError *failure = NULL;
    g_autoptr(cJSON) json = rest_get(forge, repo, url, &failure);
    const char *name = json_string(json, "permission");

    if (!json)
        return rest_allow_gone(failure, error);
    if (!name)
        return rest_nonsense(error, "a permission");
    if (g_str_equal(name, "admin") || g_str_equal(name, "owner"))
        *permission = FORGE_ADMIN;
    else if (g_str_equal(name, "write"))
        *permission = FORGE_WRITE;
    else if (g_str_equal(name, "read"))
        *permission = FORGE_READ;
    return TRUE;
}

gboolean github_like_exists(Forge *forge, const char *repo, const char *url, gboolean *exists,
                            GError **error)
{
    GError *failure = NULL;
    g_autoptr(cJSON) json = rest_get(forge, repo, url, &failure);

    *exists = json != NULL;
    return rest_allow_gone(failure, error);
}

/* The open ones first, since a title can be used again. */
static cJSON *list_milestones(Forge *forge, const char *repo, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/milestones?state=all");
    cJSON *all = rest_list(forge, repo, url, NULL, error);
    cJSON *item = all ? all->child : NULL;

    for (int left = cJSON_GetArraySize(all); item && left > 0; left--) {
        cJSON *next = item->next;
        if (g_strcmp0(json_string(item, "state"), "open") != 0)
            cJSON_AddItemToArray(all, cJSON_DetachItemViaPointer(all, item));
        item = next;
    }
    return all;
}

GStrv github_like_milestones(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(cJSON) milestones = list_milestones(forge, repo, error);
    return milestones ? decode_names(milestones, "title") : NULL;
}

gboolean github_like_dropped(GError **error, const char *what)
{
    return forge_fail(error, FORGE_REFUSED,
                      "the forge did not change %s; the bot's account may lack write access", what);
}

gboolean github_like_set_milestone(Forge *forge, const char *repo, gint64 number, const char *title,
                                   GError **error)
{
    gboolean gitea = forge->config->forge.kind == FORGE_GITEA;
    const char *key = gitea ? "id" : "number";
    g_autoptr(cJSON) all = title ? list_milestones(forge, repo, error) : cJSON_CreateArray();
    gint64 wanted = title ? json_int(decode_find(all, "title", title), key, 0) : 0;

    if (!all)
        return FALSE;
    if (title && !wanted)
        return forge_fail(error, FORGE_REFUSED, "there is no such milestone");

    g_autofree char *url = rest_url(forge, repo, "/issues/{n}", number);
    g_autoptr(cJSON) change = cJSON_CreateObject();
    if (wanted || gitea)
        json_add_int(change, "milestone", wanted);
    else
        cJSON_AddNullToObject(change, "milestone");
    g_autoptr(cJSON) issue = rest_write(forge, "PATCH", repo, url, change, error);
    if (!issue)
        return FALSE;
    if (!json_get(issue, "number"))
        return rest_nonsense(error, "an issue");
    return json_int(json_get(issue, "milestone"), key, 0) == wanted ||
           github_like_dropped(error, "the milestone");
}

gboolean github_like_confirm_assignee(const cJSON *issue, const char *login, gboolean present,
                                      GError **error)
{
    const cJSON *assignees = json_get(issue, "assignees");
    gboolean found =
        login ? decode_find(assignees, "login", login) != NULL : cJSON_GetArraySize(assignees) > 0;

    if (!json_get(issue, "number"))
        return rest_nonsense(error, "an issue");
    if (present && !found)
        return forge_fail(error, FORGE_REFUSED,
                          "the forge did not assign that user, who may have no access here");
    return found == present || github_like_dropped(error, "the assignees");
}

cJSON *github_like_list_of_one(const char *key, const char *value)
{
    cJSON *object = cJSON_CreateObject();

    json_add_strv(object, key, (char *[]){(char *)value, NULL});
    return object;
}

static cJSON *write_text(Forge *forge, const char *method, const char *repo, const char *url,
                         const char *key, const char *text, GError **error)
{
    g_autoptr(cJSON) body = cJSON_CreateObject();

    json_add_string(body, key, text);
    return rest_write(forge, method, repo, url, body, error);
}

/* Only a reply with the new thing's id proves that the forge itself took the write. */
static gint64 id_of_written(const cJSON *reply, GError **error)
{
    gint64 id = json_int(reply, "id", 0);

    if (reply && id <= 0)
        forge_fail(error, FORGE_MAYBE, "the forge's reply to a write has no id");
    return MAX(id, 0);
}

gint64 github_like_create_comment(Forge *forge, const char *repo, gint64 number, const char *body,
                                  GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/comments", number);
    g_autoptr(cJSON) reply = write_text(forge, "POST", repo, url, "body", body, error);

    return id_of_written(reply, error);
}

gboolean github_like_edit_comment(Forge *forge, const char *repo, gint64 id, const char *body,
                                  GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/comments/{n}", id);
    g_autoptr(cJSON) reply = write_text(forge, "PATCH", repo, url, "body", body, error);

    return id_of_written(reply, error) != 0;
}

gboolean github_like_react(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 id,
                           const char *content, GError **error)
{
    const char *path = "/issues/comments/{n}/reactions";

    if (kind == FORGE_DESCRIPTION)
        path = "/issues/{n}/reactions";
    else if (kind == FORGE_INLINE && forge->config->forge.kind == FORGE_GITHUB)
        path = "/pulls/comments/{n}/reactions";
    g_autofree char *url = rest_url(forge, repo, path, id);
    g_autoptr(cJSON) reply = write_text(forge, "POST", repo, url, "content", content, error);
    return reply != NULL;
}

gboolean github_like_request_review(Forge *forge, const char *repo, gint64 number,
                                    const char *login, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls/{n}/requested_reviewers", number);
    g_autoptr(cJSON) body = github_like_list_of_one("reviewers", login);
    g_autoptr(cJSON) reply = rest_write(forge, "POST", repo, url, body, error);

    return reply != NULL;
}

gboolean github_like_post_status(Forge *forge, const char *repo, const CommitStatus *status,
                                 GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/statuses/{s}", status->sha);
    g_autoptr(cJSON) body = cJSON_CreateObject();

    json_add_string(body, "state", status_state_name(status->state));
    json_add_string(body, "context", status->context);
    json_add_string(body, "description", status->description);
    if (status->url)
        json_add_string(body, "target_url", status->url);
    g_autoptr(cJSON) reply = rest_write(forge, "POST", repo, url, body, error);
    return id_of_written(reply, error) != 0;
}

static gboolean field_equals(const cJSON *json, const char *key, const char *text)
{
    const char *value = json_string(json, key);
    return g_str_equal(value ? value : "", text ? text : "");
}

gboolean github_like_shows_status(Forge *forge, const char *repo, const CommitStatus *status,
                                  gboolean *shown, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/commits/{s}/status", status->sha);
    GError *failure = NULL;
    g_autoptr(cJSON) all = rest_list(forge, repo, url, "statuses", &failure);
    const cJSON *latest = decode_find(all, "context", status->context);

    *shown = field_equals(latest, forge->config->forge.kind == FORGE_GITEA ? "status" : "state",
                          status_state_name(status->state)) &&
             field_equals(latest, "description", status->description) &&
             field_equals(latest, "target_url", status->url);
    /* A token may be allowed to write what it cannot read: the write will tell. */
    if (forge_error_is(failure, FORGE_REFUSED))
        g_clear_error(&failure);
    return rest_allow_gone(failure, error);
}
