/* Reads users, repositories, comments and pull requests from a forge's JSON. */
#include "bot/forge/decode.h"

#include <string.h>

#include "bot/forge/rest.h"

gint64 decode_time_ms(const cJSON *object, const char *key)
{
    const char *text = json_string(object, key);
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;

    return time ? g_date_time_to_unix(time) * 1000 : 0;
}

char *decode_time_text(gint64 ms)
{
    const gint64 year_9999_s = G_GINT64_CONSTANT(253370764800);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(CLAMP(ms / 1000, 1, year_9999_s));

    return g_date_time_format(time, "%Y-%m-%dT%H:%M:%SZ");
}

const char *decode_hash(const cJSON *object, const char *key)
{
    const char *text = json_string(object, key);
    gsize len = text ? strspn(text, "0123456789abcdef") : 0;

    return (len == 40 || len == 64) && !text[len] ? text : NULL;
}

static char *text_of(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = json_string(object, key);
    return text ? g_utf8_make_valid(text, -1) : g_strdup(fallback);
}

GStrv decode_names(const cJSON *array, const char *key)
{
    GPtrArray *names = g_ptr_array_new();
    const cJSON *item = NULL;

    cJSON_ArrayForEach (item, array) {
        if (json_string(item, key))
            g_ptr_array_add(names, text_of(item, key, NULL));
    }
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

const cJSON *decode_find(const cJSON *array, const char *key, const char *value)
{
    const cJSON *item = NULL;
    const cJSON *near = NULL;

    cJSON_ArrayForEach (item, array) {
        const char *text = json_string(item, key);
        if (text && g_str_equal(text, value))
            return item;
        if (text && !near && g_ascii_strcasecmp(text, value) == 0)
            near = item;
    }
    return near;
}

ForgeUser decode_user(const cJSON *json)
{
    const char *login = json_string(json, "login");
    gint64 id = json_int(json, "id", 0);

    if (!login || !*login || id <= 0 || g_ascii_strcasecmp(login, "ghost") == 0)
        return (ForgeUser){0};
    return (ForgeUser){.id = id,
                       .login = text_of(json, "login", NULL),
                       .is_bot = g_strcmp0(json_string(json, "type"), "Bot") == 0};
}

ForgeRepo *decode_repo(const cJSON *json, GError **error)
{
    g_autoptr(ForgeRepo) repo = g_new0(ForgeRepo, 1);

    repo->id = json_int(json, "id", 0);
    repo->clone_url = text_of(json, "clone_url", NULL);
    if (repo->id > 0 && repo->clone_url)
        return g_steal_pointer(&repo);
    rest_nonsense(error, "a repository");
    return NULL;
}

/* The number that ends a URL, or 0. */
static gint64 number_in(const cJSON *json, const char *key)
{
    const char *url = json_string(json, key);
    const char *slash = url ? strrchr(url, '/') : NULL;
    gint64 number = 0;

    if (slash)
        g_ascii_string_to_signed(slash + 1, 10, 1, G_MAXINT64, &number, NULL);
    return number;
}

ForgeComment *decode_comment(const cJSON *json, ForgeCommentKind kind, gint64 number,
                             GError **error)
{
    g_autoptr(ForgeComment) comment = g_new0(ForgeComment, 1);
    gboolean review = kind == FORGE_REVIEW;

    if (!number)
        number = number_in(json, "issue_url");
    comment->number = number ? number : number_in(json, "pull_request_url");
    comment->kind = kind;
    comment->id = json_int(json, "id", 0);
    comment->review_id = json_int(json, "pull_request_review_id", 0);
    comment->user = decode_user(json_get(json, "user"));
    comment->body = text_of(json, "body", "");
    /* An inline comment's commit_id moves on with each push, and so approves nothing. */
    comment->head = g_strdup(decode_hash(json, review ? "commit_id" : "original_commit_id"));
    comment->created_ms = decode_time_ms(json, review ? "submitted_at" : "created_at");
    comment->updated_ms = review ? comment->created_ms : decode_time_ms(json, "updated_at");
    if (comment->id > 0 && comment->number && comment->created_ms && comment->updated_ms)
        return g_steal_pointer(&comment);
    rest_nonsense(error, "a comment");
    return NULL;
}

gboolean decode_comments(const cJSON *array, ForgeCommentKind kind, gint64 number, GPtrArray *into,
                         GError **error)
{
    const cJSON *item = NULL;

    if (!cJSON_IsArray(array))
        return rest_nonsense(error, "a list of comments");
    cJSON_ArrayForEach (item, array) {
        ForgeComment *comment = decode_comment(item, kind, number, error);
        if (!comment)
            return FALSE;
        g_ptr_array_add(into, comment);
    }
    return TRUE;
}

ForgePull *decode_issue(const cJSON *json, GError **error)
{
    g_autoptr(ForgePull) issue = g_new0(ForgePull, 1);
    const char *state = json_string(json, "state");

    issue->number = json_int(json, "number", 0);
    issue->open = g_strcmp0(state, "open") == 0;
    issue->draft = json_bool(json, "draft");
    issue->title = text_of(json, "title", "");
    issue->body = text_of(json, "body", "");
    issue->author = decode_user(json_get(json, "user"));
    issue->url = text_of(json, "html_url", NULL);
    issue->milestone = text_of(json_get(json, "milestone"), "title", NULL);
    issue->created_ms = decode_time_ms(json, "created_at");
    issue->updated_ms = decode_time_ms(json, "updated_at");
    if (issue->number > 0 && state && issue->created_ms && issue->updated_ms)
        return g_steal_pointer(&issue);
    rest_nonsense(error, "an issue or a pull request");
    return NULL;
}

/* A fork starts with its parent's time, which says nothing about its own pushes. */
static gint64 last_push_ms(const cJSON *repo)
{
    gint64 pushed_ms = decode_time_ms(repo, "pushed_at");
    gint64 created_ms = decode_time_ms(repo, "created_at");

    return created_ms && pushed_ms > created_ms ? pushed_ms : 0;
}

ForgePull *decode_pull(const cJSON *json, GError **error)
{
    g_autoptr(ForgePull) pull = decode_issue(json, error);
    const cJSON *head = json_get(json, "head");

    if (!pull)
        return NULL;
    pull->is_pull = TRUE;
    pull->head = g_strdup(decode_hash(head, "sha"));
    pull->head_ref = text_of(head, "ref", NULL);
    pull->head_clone_url = text_of(json_get(head, "repo"), "clone_url", NULL);
    pull->pushed_ms = last_push_ms(json_get(head, "repo"));
    pull->base_ref = text_of(json_get(json, "base"), "ref", NULL);
    if (pull->head && pull->base_ref)
        return g_steal_pointer(&pull);
    rest_nonsense(error, "a pull request with a head and a base");
    return NULL;
}
