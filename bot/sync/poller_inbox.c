/* Handles one entry of the inbox. */
#include "bot/sync/poller_internal.h"

/* Whether a failure means that the thing was deleted, which clears it. The forge says the same when
 * we have lost access, and then the command has to wait. */
static gboolean is_deleted(const RepoContext *site, GError **failure)
{
    if (!forge_error_is(*failure, FORGE_GONE))
        return FALSE;
    g_autoptr(ForgeRepo) repo = forge_repo(site->forge, site->repo->name, NULL);
    if (repo)
        g_clear_error(failure);
    return repo != NULL;
}

static gboolean handle_reviews(const RepoContext *site, const InboxItem *item, GError **error)
{
    const ForgeUser *self = forge_self(site->forge, error);
    if (!self)
        return FALSE;
    g_autofree char *tag = poll_state_review_tag(site->store, site->repo_id, item->number);
    g_autoptr(GPtrArray) reviews =
        forge_reviews(site->forge, site->repo->name, item->number, &tag, error);
    if (!reviews && !is_deleted(site, error))
        return FALSE;

    store_begin(site->store);
    g_autoptr(Cursor) cursor = cursor_load(site->store, site->repo_id);
    /* They count as having come with the poll that asked for them. */
    cursor->round = item->round;
    cursor->polled_at = item->polled_at;
    for (guint i = 0; reviews && i < reviews->len; i++)
        ingest_comment(site, cursor, self, reviews->pdata[i]);
    poll_state_set_review_tag(site->store, site->repo_id, item->number, reviews ? tag : NULL);
    inbox_finish(site->store, item->id);
    return store_commit(site->store, error);
}

/* The head is fetched anew, after the text was: a push in between must not go unnoticed. */
static gboolean handle_text(const RepoContext *site, const InboxItem *item, gint64 now_ms,
                            GError **error)
{
    g_autoptr(ForgePull) pull = forge_issue(site->forge, site->repo->name, item->number, error);

    /* Access may have come back between the two requests, so it takes a second no. */
    if (!pull && is_deleted(site, error))
        pull = forge_issue(site->forge, site->repo->name, item->number, error);
    if (!pull && !is_deleted(site, error))
        return FALSE;
    if (pull && pull->is_pull) {
        store_begin(site->store);
        g_autoptr(Cursor) cursor = cursor_load(site->store, site->repo_id);
        ingest_pull(site, cursor, pull);
        if (!store_commit(site->store, error))
            return FALSE;
    }
    return commands_handle_text(site, item, pull, now_ms, error);
}

gboolean poller_handle_item(const RepoContext *site, const InboxItem *item, gint64 now_ms,
                            GError **error)
{
    g_autoptr(GError) failure = NULL;
    gboolean handled = item->source == INBOX_HEAD
                           ? commands_handle_head(site, item, now_ms, &failure)
                       : item->source == INBOX_REVIEWS ? handle_reviews(site, item, &failure)
                                                       : handle_text(site, item, now_ms, &failure);

    if (!handled)
        g_propagate_error(error, g_steal_pointer(&failure));
    return handled;
}
