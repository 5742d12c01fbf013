/* Writes to and reads a pull request of the local forge. */
#include "bot/forge/local/comments.h"

#include <string.h>

#include "bot/forge/forge.h"
#include "bot/forge/local/branches.h"
#include "bot/store/local_forge.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

static gboolean check_text(const char *text, GError **error)
{
    if (!text)
        return TRUE;
    if (!text[strspn(text, " \t\r\n")])
        return error_input(error, "the comment is empty");
    if (strlen(text) > FORGE_MAX_COMMENT_BYTES)
        return error_input(error, "the comment is longer than the limit of %d bytes",
                           FORGE_MAX_COMMENT_BYTES);
    return TRUE;
}

/* Borrowed, or NULL with error set. */
static const char *choose_base(const Branches *branches, const NewComment *request,
                               const LocalPull *before, GError **error)
{
    const char *base = request->base ? request->base : before ? before->base : branches->usual_base;

    if (!base || g_str_equal(base, request->branch)) {
        error_input(error,
                    "a pull request for \"%s\" needs another branch to be merged into: name one "
                    "with --base, or test this one by itself with `mpitally run`",
                    request->branch);
        return NULL;
    }
    return branches_tip(branches, base, error) ? base : NULL;
}

static void add_repo_marks(Store *store, gint64 repo_id, const char *kind, char *const *names)
{
    for (; names && *names; names++) {
        g_autofree char *name = text_line(*names, -1, 255);
        if (*name)
            local_forge_set_mark(store, repo_id, 0, kind, name, TRUE);
    }
}

static gint64 record_comment(Store *store, const RepoConfig *repo, const NewComment *request,
                             GError **error)
{
    g_autoptr(Branches) branches = branches_read(repo, error);
    const char *head = branches ? branches_tip(branches, request->branch, error) : NULL;

    if (!head)
        return 0;
    gint64 repo_id = store_repo_id(store, repo->name, TRUE);
    g_autoptr(GPtrArray) earlier = local_forge_pulls(store, repo_id, 0, request->branch);
    const char *base =
        choose_base(branches, request, earlier->len ? earlier->pdata[0] : NULL, error);
    if (!base)
        return 0;

    LocalPull pull = {.branch = (char *)request->branch,
                      .base = (char *)base,
                      .head = (char *)head,
                      .open = TRUE,
                      .author = (char *)g_get_user_name(),
                      .updated_ms = local_forge_tick(store, clock_now_ms())};
    gint64 number = local_forge_put_pull(store, repo_id, &pull);
    add_repo_marks(store, repo_id, "label", request->new_labels);
    add_repo_marks(store, repo_id, "milestone", request->new_milestones);
    if (request->text) {
        g_autofree char *body = g_utf8_make_valid(request->text, -1);
        LocalComment comment = {.number = number,
                                .author = pull.author,
                                .body = body,
                                .head = pull.head,
                                .created_ms = local_forge_tick(store, clock_now_ms())};
        local_forge_add_comment(store, repo_id, &comment);
    }
    return number;
}

gint64 local_comment_add(Store *store, const RepoConfig *repo, const NewComment *request,
                         GError **error)
{
    GError *failure = NULL;

    if (!check_text(request->text, error))
        return 0;
    store_begin(store);
    gint64 number = record_comment(store, repo, request, &failure);
    if (failure) {
        store_rollback(store);
        g_propagate_error(error, failure);
        return 0;
    }
    if (!store_commit(store, error))
        return 0;
    wake_send(store_dir(store), WAKE_POLLER);
    return number;
}

static void add_marks(cJSON *json, const char *key, Store *store, gint64 repo_id, gint64 number,
                      const char *kind)
{
    g_auto(GStrv) marks = local_forge_marks(store, repo_id, number, kind);
    json_add_strv(json, key, marks);
}

static cJSON *comments_json(Store *store, gint64 repo_id, gint64 number)
{
    g_autoptr(GPtrArray) comments = local_forge_comments(store, repo_id, number, 0);
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < comments->len; i++) {
        const LocalComment *comment = comments->pdata[i];
        cJSON *json = json_append_object(array);
        json_add_int(json, "id", comment->id);
        json_add_string(json, "author", comment->author ? comment->author : "mpitally");
        cJSON_AddBoolToObject(json, "bot", !comment->author);
        json_add_string(json, "body", comment->body);
        json_add_int(json, "created_ms", comment->created_ms);
        json_add_int(json, "updated_ms", comment->updated_ms);
        add_marks(json, "reactions", store, repo_id, comment->id, "reaction");
    }
    return array;
}

static cJSON *statuses_json(Store *store, gint64 repo_id, const char *sha)
{
    g_autoptr(GPtrArray) statuses = local_forge_statuses(store, repo_id, sha);
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < statuses->len; i++) {
        const LocalStatus *status = statuses->pdata[i];
        cJSON *json = json_append_object(array);
        json_add_string(json, "context", status->context);
        json_add_string(json, "state", status->state);
        json_add_string(json, "description", status->description);
        json_add_string(json, "url", status->url);
    }
    return array;
}

static cJSON *pull_json(Store *store, const RepoConfig *repo, gint64 repo_id, const LocalPull *pull)
{
    g_auto(GStrv) milestones = local_forge_marks(store, repo_id, pull->number, "milestone");
    /* A commit that the daemon has not seen yet must not show its parent's statuses. */
    g_autoptr(Branches) branches = branches_read(repo, NULL);
    const char *tip = branches ? branches_tip(branches, pull->branch, NULL) : NULL;
    const char *head = tip ? tip : pull->head;
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "repo", repo->name);
    json_add_int(json, "pr", pull->number);
    json_add_string(json, "branch", pull->branch);
    json_add_string(json, "base", pull->base);
    json_add_string(json, "head", head);
    cJSON_AddBoolToObject(json, "open", branches ? tip != NULL : pull->open);
    json_add_string(json, "milestone", milestones[0]);
    add_marks(json, "labels", store, repo_id, pull->number, "label");
    add_marks(json, "assignees", store, repo_id, pull->number, "assignee");
    add_marks(json, "reviewers", store, repo_id, pull->number, "reviewer");
    cJSON_AddItemToObject(json, "comments", comments_json(store, repo_id, pull->number));
    cJSON_AddItemToObject(json, "statuses", statuses_json(store, repo_id, head));
    return json;
}

cJSON *local_comments_read(Store *store, const RepoConfig *repo, const char *branch, GError **error)
{
    store_begin_read(store);
    gint64 repo_id = store_repo_id(store, repo->name, FALSE);
    g_autoptr(GPtrArray) pulls = local_forge_pulls(store, repo_id, 0, branch);
    g_autoptr(cJSON) json = pulls->len ? pull_json(store, repo, repo_id, pulls->pdata[0]) : NULL;

    if (!store_commit(store, error))
        return NULL;
    if (!json)
        error_input(error,
                    "\"%s\" is no pull request yet; a first comment, such as bot:retest, "
                    "makes it one",
                    branch);
    return g_steal_pointer(&json);
}

static void append_list(GString *text, const char *before, const cJSON *json, const char *key,
                        const char *after)
{
    g_auto(GStrv) values = json_strv(json, key);
    g_autofree char *joined = g_strjoinv(", ", values);

    if (*values)
        g_string_append_printf(text, "%s%s%s", before, joined, after);
}

static void append_comment(GString *text, const cJSON *comment)
{
    g_autofree char *body = g_strchomp(g_strdup(json_string(comment, "body")));
    g_auto(GStrv) lines = g_strsplit(body, "\n", -1);
    guint count = g_strv_length(lines);

    /* The bot finds its comments again by a last line that a browser does not show. */
    if (json_bool(comment, "bot") && count && g_str_has_prefix(lines[count - 1], "<!--"))
        count--;
    while (count && !*lines[count - 1])
        count--;
    g_string_append_printf(text, "\n%s wrote", json_string(comment, "author"));
    append_list(text, " (reactions: ", comment, "reactions", ")");
    g_string_append(text, ":\n");
    for (guint i = 0; i < count; i++)
        g_string_append_printf(text, "%s%s\n", *lines[i] ? "    " : "", lines[i]);
}

void local_comments_print(const cJSON *conversation, FILE *out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const cJSON *statuses = json_get(conversation, "statuses");
    const cJSON *item = NULL;

    g_string_append_printf(text, "%s#%" G_GINT64_FORMAT ": %s at %.7s into %s%s\n",
                           json_string(conversation, "repo"), json_int(conversation, "pr", 0),
                           json_string(conversation, "branch"), json_string(conversation, "head"),
                           json_string(conversation, "base"),
                           json_bool(conversation, "open") ? "" : " (closed)");
    if (json_string(conversation, "milestone"))
        g_string_append_printf(text, "Milestone: %s\n", json_string(conversation, "milestone"));
    append_list(text, "Labels: ", conversation, "labels", "\n");
    append_list(text, "Assignees: ", conversation, "assignees", "\n");
    append_list(text, "Reviewers: ", conversation, "reviewers", "\n");
    cJSON_ArrayForEach (item, json_get(conversation, "comments"))
        append_comment(text, item);
    g_string_append(text, statuses->child ? "\nStatuses:\n" : "\nThis commit has no statuses.\n");
    cJSON_ArrayForEach (item, statuses)
        g_string_append_printf(text, "    %-7s  %s: %s\n", json_string(item, "state"),
                               json_string(item, "context"), json_string(item, "description"));

    g_autofree char *clean = text_clean(text->str, (gssize)text->len);
    fputs(clean, out);
}
