/* GitHub, where it differs from Gitea. Its feeds are conditional: a tag has a line, "URL ETAG", for
 * each page that was read, since an ETag belongs to one exact URL. */
#include "bot/forge/github_like.h"

#include <string.h>

#include "bot/forge/decode.h"
#include "bot/forge/github/merge_queue.h"

#define DEFAULT_PAGE 30
#define FULL_PAGE 100

static char *github_branch_tip(Forge *forge, const char *repo, const char *branch, GError **error)
{
    /* "heads/" keeps a tag of that name out of it. */
    g_autofree char *ref = g_strconcat("heads/", branch, NULL);
    g_autofree char *url = rest_url(forge, repo, "/commits/{s}/status?per_page=1", ref);
    const cJSON *json = rest_get_cached(forge, repo, url, error);
    char *tip = g_strdup(decode_hash(json, "sha"));

    if (json && !tip) {
        g_hash_table_remove(forge->rest->cached, url);
        rest_nonsense(error, "a commit");
    }
    return tip;
}

static RestReply *get_page(Forge *forge, const char *repo, const char *url, const char *etag,
                           GError **error)
{
    return rest_send(forge, &(RestRequest){.repo = repo, .url = url, .etag = etag}, error);
}

/* A feed's first page; or a reply that is unchanged, if all the pages of the tag are. */
static RestReply *open_feed(Forge *forge, const char *repo, const char *url, const char *tag,
                            ForgeFeed *feed, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(tag ? tag : "", "\n", -1);
    g_autoptr(RestReply) reply = NULL;

    for (char **line = lines; *line; line++) {
        char *etag = strchr(*line, ' ');
        if (!etag)
            break;
        *etag++ = '\0';
        if (line == lines && !g_str_equal(*line, url))
            break;
        rest_reply_free(reply);
        reply = get_page(forge, repo, *line, etag, error);
        if (!reply)
            return NULL;
        if (!reply->unchanged) {
            if (line != lines)
                g_clear_pointer(&reply, rest_reply_free);
            break;
        }
    }
    if (!reply)
        reply = get_page(forge, repo, url, NULL, error);
    feed->now_ms = rest_now_ms(forge->rest);
    feed->unchanged = reply && reply->unchanged;
    feed->tag = feed->unchanged ? g_strdup(tag) : NULL;
    return g_steal_pointer(&reply);
}

static void add_to_tag(ForgeFeed *feed, const char *url, const RestReply *reply)
{
    g_autofree char *earlier = feed->tag;

    feed->tag = g_strconcat(earlier ? earlier : "", url, " ", reply->etag ? reply->etag : "\"\"",
                            "\n", NULL);
}

static char *comments_url(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 since_ms,
                          int page)
{
    /* A second early, since it is not promised that `since` includes its own second. */
    g_autofree char *since = decode_time_text(since_ms - 1000);

    return rest_url(
        forge, repo, "/{s}/comments?sort=updated&direction=asc&per_page={n}&page={n}&since={s}",
        kind == FORGE_INLINE ? "pulls" : "issues", (gint64)FULL_PAGE, (gint64)page, since);
}

/* Pages overlap, and a comment that was edited meanwhile comes twice: the later one stays. */
static void drop_repeats(GPtrArray *comments)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = comments->len; i-- > 0;) {
        ForgeComment *comment = comments->pdata[i];
        if (g_hash_table_contains(seen, &comment->id))
            g_ptr_array_remove_index_fast(comments, i);
        else
            g_hash_table_add(seen, &comment->id);
    }
}

static gboolean github_comments(Forge *forge, const char *repo, ForgeCommentKind kind,
                                gint64 since_ms, const char *tag, ForgeFeed *feed, GError **error)
{
    g_autofree char *url = comments_url(forge, repo, kind, since_ms, 1);
    g_autoptr(RestReply) reply = open_feed(forge, repo, url, tag, feed, error);
    GPtrArray *items = feed->items;
    int page = 1; /* of those with this since */

    for (int read = 1; reply && !reply->unchanged; read++) {
        if (!decode_comments(reply->json, kind, 0, items, error))
            return FALSE;
        add_to_tag(feed, url, reply);
        /* The tag must end in a page with room, or a new comment would change none of its pages. */
        int count = cJSON_GetArraySize(reply->json);
        if (count == 0 || (count < FULL_PAGE && !reply->next))
            break;
        if (read == REST_MAX_PAGES)
            return rest_nonsense(error, "a list that ends");

        /* An edit shifts the pages under a reader, so we ask again from the last time seen. Only a
         * whole page within one second leaves no way on but the next page. */
        gint64 last_ms = ((ForgeComment *)items->pdata[items->len - 1])->updated_ms;
        page = last_ms > since_ms ? 1 : page + 1;
        since_ms = MAX(since_ms, last_ms);
        g_free(url);
        url = comments_url(forge, repo, kind, since_ms, page);
        rest_reply_free(reply);
        reply = get_page(forge, repo, url, NULL, error);
    }
    drop_repeats(items);
    return reply != NULL;
}

/* Whatever changes comes to the top, so the first page's ETag stands for all. Pages are kept short,
 * as each pull request weighs some 20 KB. */
static gboolean github_pulls(Forge *forge, const char *repo, gint64 since_ms, const char *tag,
                             ForgeFeed *feed, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls?state={s}&sort=updated&direction=desc",
                                    since_ms ? "all" : "open");
    g_autoptr(RestReply) reply = open_feed(forge, repo, url, tag, feed, error);

    for (int page = 1; reply && !reply->unchanged; page++) {
        gboolean ended = FALSE;

        if (!github_like_add_pulls(reply->json, since_ms, feed, &ended, error))
            return FALSE;
        if (page == 1)
            add_to_tag(feed, url, reply);
        if (ended || !reply->next)
            break;
        if (page == REST_MAX_PAGES)
            return rest_nonsense(error, "a list that ends");
        g_free(url);
        url = g_steal_pointer(&reply->next);
        rest_reply_free(reply);
        reply = get_page(forge, repo, url, NULL, error);
    }
    return reply != NULL;
}

static gboolean github_reviews(Forge *forge, const char *repo, gint64 number, char **tag,
                               GPtrArray *into, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls/{n}/reviews", number);
    g_autofree char *first_url = g_strdup_printf("%s?per_page=%d", url, FULL_PAGE);
    g_autoptr(RestReply) first = get_page(forge, repo, first_url, *tag, error);
    const cJSON *review = NULL;

    if (!first || first->unchanged)
        return first != NULL;
    /* Only a page with room changes with the next review. */
    gboolean is_all =
        cJSON_IsArray(first->json) && cJSON_GetArraySize(first->json) < FULL_PAGE && !first->next;
    g_autoptr(cJSON) reviews =
        is_all ? g_steal_pointer(&first->json) : rest_list(forge, repo, url, NULL, error);
    g_free(*tag);
    *tag = is_all ? g_steal_pointer(&first->etag) : NULL;

    cJSON_ArrayForEach (review, reviews) {
        if (!github_like_add_review(review, number, into, error))
            return FALSE;
    }
    return reviews != NULL;
}

static gboolean github_review_time(Forge *forge, const char *repo, gint64 number, gint64 id,
                                   gint64 *submitted_ms, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/pulls/{n}/reviews", number);
    GError *failure = NULL;
    g_autoptr(cJSON) reviews = rest_list(forge, repo, url, NULL, &failure);
    const cJSON *review = NULL;

    cJSON_ArrayForEach (review, reviews) {
        if (json_int(review, "id", 0) == id)
            *submitted_ms = decode_time_ms(review, "submitted_at");
    }
    return rest_allow_gone(failure, error);
}

static gboolean github_conversation(Forge *forge, const char *repo, gint64 number, GPtrArray *into,
                                    GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/comments", number);
    g_autoptr(cJSON) comments = rest_list(forge, repo, url, NULL, error);

    return comments && decode_comments(comments, FORGE_CONVERSATION, number, into, error);
}

static gboolean github_membership(Forge *forge, const char *repo, const char *org, const char *team,
                                  const char *login, gboolean *member, GError **error)
{
    /* A caller who is no member itself is redirected to the public members. */
    g_autofree char *url =
        team ? rest_url(forge, NULL, "/orgs/{s}/teams/{s}/memberships/{s}", org, team, login)
             : rest_url(forge, NULL, "/orgs/{s}/members/{s}", org, login);
    GError *failure = NULL;
    g_autoptr(cJSON) json = rest_get(forge, repo, url, &failure);
    const char *state = json_string(json, "state");

    if (!json)
        return rest_allow_gone(failure, error);
    if (team ? !state : forge->rest->status != 204)
        return rest_nonsense(error, "a membership");
    *member = !team || g_str_equal(state, "active");
    return TRUE;
}

static GStrv github_labels(Forge *forge, const char *repo, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/labels");
    g_autoptr(cJSON) labels = rest_list(forge, repo, url, NULL, error);

    return labels ? decode_names(labels, "name") : NULL;
}

static gboolean add_label(Forge *forge, const char *repo, gint64 number, const char *name,
                          GError **error)
{
    g_autofree char *label_url = rest_url(forge, repo, "/labels/{s}", name);
    gboolean exists = FALSE;

    /* GitHub would create a label that it does not know. */
    if (!github_like_exists(forge, repo, label_url, &exists, error))
        return FALSE;
    if (!exists)
        return forge_fail(error, FORGE_REFUSED, "there is no such label");

    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/labels", number);
    g_autoptr(cJSON) body = github_like_list_of_one("labels", name);
    g_autoptr(cJSON) labels = rest_write(forge, "POST", repo, url, body, error);
    if (!labels)
        return FALSE;
    if (!cJSON_IsArray(labels))
        return rest_nonsense(error, "a list of labels");
    return decode_find(labels, "name", name) || cJSON_GetArraySize(labels) >= DEFAULT_PAGE ||
           github_like_dropped(error, "the labels");
}

static gboolean github_set_label(Forge *forge, const char *repo, gint64 number, const char *name,
                                 gboolean present, GError **error)
{
    if (present)
        return add_label(forge, repo, number, name, error);
    g_autofree char *url = rest_url(forge, repo, "/issues/{n}/labels/{s}", number, name);
    GError *failure = NULL;
    cJSON_Delete(rest_write(forge, "DELETE", repo, url, NULL, &failure));
    return rest_allow_gone(failure, error);
}

static gboolean github_set_assignee(Forge *forge, const char *repo, gint64 number,
                                    const char *login, gboolean present, GError **error)
{
    g_autofree char *url =
        rest_url(forge, repo, login ? "/issues/{n}/assignees" : "/issues/{n}", number);
    g_autoptr(cJSON) body = github_like_list_of_one("assignees", login);
    const char *method = !login ? "PATCH" : present ? "POST" : "DELETE";
    g_autoptr(cJSON) issue = rest_write(forge, method, repo, url, body, error);

    return issue && github_like_confirm_assignee(issue, login, present, error);
}

const ForgeOps forge_github = {
    GITHUB_LIKE_OPS,
    .caps = {.is_remote = TRUE, .has_write_budget = TRUE, .max_statuses = 1000},
    .branch_tip = github_branch_tip,
    .queue_entries = github_queue_entries,
    .comments = github_comments,
    .pulls = github_pulls,
    .reviews = github_reviews,
    .review_time = github_review_time,
    .conversation = github_conversation,
    .membership = github_membership,
    .labels = github_labels,
    .set_label = github_set_label,
    .set_assignee = github_set_assignee,
};
