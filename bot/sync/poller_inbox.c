/* Handles one entry of the inbox. */
#include "bot/sync/poller_internal.h"

/* Whether a failure means that the thing was deleted, which clears it. The forge says the same when
 * we have lost access, and then the command has to wait. */
static gboolean is_deleted(const RepoContext *repo_context, GError **failure)
{
    if (!forge_error_is(*failure, FORGE_GONE))
        return FALSE;
    g_autoptr(ForgeRepo) repo = forge_repo(repo_context->forge, repo_context->repo->name, NULL);
    if (repo)
        g_clear_error(failure);
    return repo != NULL;
}

static gboolean handle_reviews(const RepoContext *repo_context, const InboxItem *item,
                               GError **error)
{
    const ForgeUser *self = forge_self(repo_context->forge, error);
    if (!self)
        return FALSE;
    g_autofree char *tag =
        poll_state_review_tag(repo_context->store, repo_context->repo_id, item->number);
    g_autoptr(GPtrArray) reviews =
        forge_reviews(repo_context->forge, repo_context->repo->name, item->number, &tag, error);
    if (!reviews && !is_deleted(repo_context, error))
        return FALSE;

    store_begin(repo_context->store);
    g_autoptr(Cursor) cursor = cursor_load(repo_context->store, repo_context->repo_id);
    /* They count as having come with the poll that asked for them. */
    cursor->round = item->round;
    cursor->polled_at = item->polled_at;
    for (guint i = 0; reviews && i < reviews->len; i++)
        ingest_comment(repo_context, cursor, self, reviews->pdata[i]);
    poll_state_set_review_tag(repo_context->store, repo_context->repo_id, item->number,
                              reviews ? tag : NULL);
    inbox_finish(repo_context->store, item->id);
    return store_commit(repo_context->store, error);
}

/* The head is fetched anew, after the text was: a push in between must not go unnoticed. */
static gboolean handle_text(const RepoContext *repo_context, const InboxItem *item, gint64 now_ms,
                            GError **error)
{
    g_autoptr(ForgePull) pull =
        forge_issue(repo_context->forge, repo_context->repo->name, item->number, error);

    /* Access may have come back between the two requests, so it takes a second no. */
    if (!pull && is_deleted(repo_context, error))
        pull = forge_issue(repo_context->forge, repo_context->repo->name, item->number, error);
    if (!pull && !is_deleted(repo_context, error))
        return FALSE;
    if (pull && pull->is_pull) {
        store_begin(repo_context->store);
        g_autoptr(Cursor) cursor = cursor_load(repo_context->store, repo_context->repo_id);
        ingest_pull(repo_context, cursor, pull);
        if (!store_commit(repo_context->store, error))
            return FALSE;
    }
    return commands_handle_text(repo_context, item, pull, now_ms, error);
}

gboolean poller_handle_item(const RepoContext *repo_context, const InboxItem *item, gint64 now_ms,
                            GError **error)
{
    g_autoptr(GError) failure = NULL;
    gboolean handled =
        item->source == INBOX_HEAD      ? commands_handle_head(repo_context, item, now_ms, &failure)
        : item->source == INBOX_REVIEWS ? handle_reviews(repo_context, item, &failure)
                                        : handle_text(repo_context, item, now_ms, &failure);

    if (!handled)
        g_propagate_error(error, g_steal_pointer(&failure));
    return handled;
}
