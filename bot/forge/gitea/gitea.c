/* Gitea, where it differs from GitHub: it has no ETags, no feed of inline comments, and names
 * labels and teams by their ids. */
#include "bot/forge/github_like.h"

#include "bot/forge/decode.h"

#define PULLS_PAGE 20

static char *gitea_branch_tip(Forge *forge, const char *repo, const char *branch, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/branches/{s}", branch);
    g_autoptr(cJSON) json = rest_get(forge, repo, url, error);
    char *tip = g_strdup(decode_hash(json_get(json, "commit"), "id"));

    if (json && !tip)
        rest_nonsense(error, "a branch");
    return tip;
}

/* Without a page number, Gitea gives all the comments at once. */
static gboolean get_comments(Forge *forge, const char *repo, const char *url, ForgeCommentKind kind,
                             gint64 number, GPtrArray *into, GError **error)
{
    g_autoptr(cJSON) comments = rest_get(forge, repo, url, error);
    return comments && decode_comments(comments, kind, number, into, error);
}

static gboolean gitea_comments(Forge *forge, const char *repo, ForgeCommentKind kind,
                               gint64 since_ms, const char *tag G_GNUC_UNUSED, ForgeFeed *feed,
                               GError **error)
{
    g_autofree char *since = decode_time_text(since_ms);
    g_autofree char *url = rest_url(forge, repo, "/issues/comments?since={s}", since);

    feed->unchanged = kind == FORGE_INLINE;
    if (!feed->unchanged && !get_comments(forge, repo, url, kind, 0, feed->items, error))
        return FALSE;
    feed->now_ms = rest_now_ms(forge->rest);
    return TRUE;
}

static gboolean gitea_conversation(Forge *forge, const char *repo, gint64 number, GPtrArray *into,
                                   GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/comments", number);
    return get_comments(forge, repo, url, FORGE_CONVERSATION, number, into, error);
}

static gboolean gitea_pulls(Forge *forge, const char *repo, gint64 since_ms,
                            const char *tag G_GNUC_UNUSED, ForgeFeed *feed, GError **error)
{
    gboolean ended = FALSE;

    for (gint64 page = 1; !ended; page++) {
        g_autofree char *url =
            rest_url(forge, repo, "/pulls?state={s}&sort=recentupdate&limit={n}&page={n}",
                     since_ms ? "all" : "open", (gint64)PULLS_PAGE, page);
        g_autoptr(RestReply) reply =
            rest_send(forge, &(RestRequest){.repo = repo, .url = url}, error);

        if (!reply || !github_like_add_pulls(reply->json, since_ms, feed, &ended, error))
            return FALSE;
        if (page == 1)
            feed->now_ms = rest_now_ms(forge->rest);
        if (page == REST_MAX_PAGES)
            return rest_nonsense(error, "a list that ends");
        ended |= !reply->next;
    }
    return TRUE;
}

static gboolean add_inline(Forge *forge, const char *repo, gint64 number, const cJSON *review,
                           GPtrArray *into, GError **error)
{
    g_autofree char *url =
        rest_url(forge, repo, "/pulls/{n}/reviews/{n}/comments", number, json_int(review, "id", 0));
    guint first = into->len;

    if (json_int(review, "comments_count", 0) == 0 ||
        g_strcmp0(json_string(review, "state"), "PENDING") == 0)
        return TRUE;
    if (!get_comments(forge, repo, url, FORGE_INLINE, number, into, error))
        return FALSE;
    /* Their own commits are those that last changed the line. */
    for (guint i = first; i < into->len; i++) {
        ForgeComment *comment = into->pdata[i];
        g_free(comment->head);
        comment->head = g_strdup(decode_hash(review, "commit_id"));
    }
    return TRUE;
}

static gboolean gitea_reviews(Forge *forge, const char *repo, gint64 number,
                              char **tag G_GNUC_UNUSED, GPtrArray *into, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls/{n}/reviews", number);
    g_autoptr(cJSON) reviews = rest_list(forge, repo, url, NULL, error);
    const cJSON *review = NULL;

    cJSON_ArrayForEach (review, reviews) {
        if (!github_like_add_review(review, number, into, error) ||
            !add_inline(forge, repo, number, review, into, error))
            return FALSE;
    }
    return reviews != NULL;
}

static gboolean gitea_membership(Forge *forge, const char *repo, const char *org, const char *team,
                                 const char *login, gboolean *member, GError **error)
{
    if (!team) {
        g_autofree char *url = rest_url(forge, NULL, "/orgs/{s}/members/{s}", org, login);
        return github_like_exists(forge, repo, url, member, error);
    }
    g_autofree char *teams_url = rest_url(forge, NULL, "/orgs/{s}/teams", org);
    GError *failure = NULL;
    g_autoptr(cJSON) teams = rest_list(forge, repo, teams_url, NULL, &failure);
    gint64 id = json_int(decode_find(teams, "name", team), "id", 0);
    if (!id)
        return rest_allow_gone(failure, error);
    g_autofree char *url = rest_url(forge, NULL, "/teams/{n}/members/{s}", id, login);
    return github_like_exists(forge, repo, url, member, error);
}

/* The repository's labels, and those that it has from its organisation. */
static cJSON *list_labels(Forge *forge, const char *repo, GError **error)
{
    g_autofree char *owner = g_path_get_dirname(repo);
    g_autofree char *own_url = rest_url(forge, repo, "/labels");
    g_autofree char *shared_url = rest_url(forge, NULL, "/orgs/{s}/labels", owner);
    g_autoptr(cJSON) own = rest_list(forge, repo, own_url, NULL, error);
    GError *failure = NULL;
    g_autoptr(cJSON) shared = own ? rest_list(forge, repo, shared_url, NULL, &failure) : NULL;

    /* A token need not have the right to read organisations. */
    if (forge_error_is(failure, FORGE_REFUSED))
        g_clear_error(&failure);
    if (!rest_allow_gone(failure, error))
        return NULL;
    while (shared && shared->child)
        cJSON_AddItemToArray(own, cJSON_DetachItemViaPointer(shared, shared->child));
    return g_steal_pointer(&own);
}

static GStrv gitea_labels(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(cJSON) labels = list_labels(forge, repo, error);
    return labels ? decode_names(labels, "name") : NULL;
}

static gboolean gitea_set_label(Forge *forge, const char *repo, gint64 number, const char *name,
                                gboolean present, GError **error)
{
    g_autoptr(cJSON) all = list_labels(forge, repo, error);
    gint64 id = json_int(decode_find(all, "name", name), "id", 0);

    if (!all)
        return FALSE;
    if (!id)
        return !present || forge_fail(error, FORGE_REFUSED, "there is no such label");
    if (!present) {
        g_autofree char *url = rest_url(forge, repo, "/issues/{n}/labels/{n}", number, id);
        g_autoptr(cJSON) reply = rest_write(forge, "DELETE", repo, url, NULL, error);
        return reply != NULL;
    }
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/labels", number);
    g_autoptr(cJSON) body = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_AddArrayToObject(body, "labels"), cJSON_CreateNumber((double)id));
    g_autoptr(cJSON) labels = rest_write(forge, "POST", repo, url, body, error);
    return labels &&
           (decode_find(labels, "name", name) || github_like_dropped(error, "the labels"));
}

/* Gitea takes only the whole list. */
static gboolean gitea_set_assignee(Forge *forge, const char *repo, gint64 number, const char *login,
                                   gboolean present, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}", number);
    g_autoptr(cJSON) before = rest_get(forge, repo, url, error);
    g_auto(GStrv) others = decode_names(json_get(before, "assignees"), "login");
    g_autoptr(cJSON) body = github_like_list_of_one("assignees", present ? login : NULL);

    if (!before)
        return FALSE;
    if (!json_get(before, "number"))
        return rest_nonsense(error, "an issue");
    for (char **other = others; login && *other; other++) {
        if (g_ascii_strcasecmp(*other, login) != 0)
            cJSON_AddItemToArray(body->child, cJSON_CreateString(*other));
    }
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) issue = rest_write(forge, "PATCH", repo, url, body, &failure);
    /* It answers 500 for a user who does not exist or has no access. */
    if (!issue)
        return forge_fail(error, forge->rest->status == 500 ? FORGE_REFUSED : failure->code, "%s",
                          failure->message);
    return github_like_confirm_assignee(issue, login, present, error);
}

const ForgeOps forge_gitea = {
    GITHUB_LIKE_OPS,
    .caps = {.is_remote = TRUE},
    .branch_tip = gitea_branch_tip,
    .comments = gitea_comments,
    .pulls = gitea_pulls,
    .reviews = gitea_reviews,
    .conversation = gitea_conversation,
    .membership = gitea_membership,
    .labels = gitea_labels,
    .set_label = gitea_set_label,
    .set_assignee = gitea_set_assignee,
};
