/* Turns a pull request or a comment, as the forge gave it, into rows and entries of the inbox. */
#include "bot/store/overrides.h"
#include "bot/store/published.h"
#include "bot/store/requests.h"
#include "bot/sync/poller_internal.h"

#include <string.h>

G_STATIC_ASSERT((int)INBOX_CONVERSATION == FORGE_CONVERSATION &&
                (int)INBOX_INLINE == FORGE_INLINE && (int)INBOX_REVIEW == FORGE_REVIEW &&
                (int)INBOX_DESCRIPTION == FORGE_DESCRIPTION);

/* What bears the very second of the first start is older than it if the first poll finds it. */
static gboolean is_before_start(const Cursor *cursor, gint64 created_at)
{
    gint64 start_s = cursor->start_at / 1000, created_s = created_at / 1000;

    return created_s < start_s || (created_s == start_s && cursor->round == 0);
}

static InboxItem item_for(const RepoContext *site, const Cursor *cursor, gint64 number,
                          InboxSource source, const ForgeUser *author)
{
    return (InboxItem){.repo_id = site->repo_id,
                       .number = number,
                       .source = source,
                       .author = author->login,
                       .by_bot = author->is_bot,
                       .body = "",
                       .round = cursor->round,
                       .polled_at = cursor->polled_at};
}

static void add_text(const RepoContext *site, const InboxItem *item)
{
    g_autoptr(GPtrArray) commands = commands_find(site, item->body);

    if (commands->len > 0)
        inbox_add(site->store, item);
    else if (item->edited)
        inbox_withdraw(site->store, item);
}

void ingest_comment(const RepoContext *site, const Cursor *cursor, const ForgeUser *self,
                    const ForgeComment *comment)
{
    InboxSource source = (InboxSource)comment->kind;

    /* Without our marker it is a person's, who shares the account and needs to learn why nothing
     * happens. */
    if (comment->user.login && comment->user.id == self->id &&
        strstr(comment->body, "<!-- mpitally "))
        return;
    gboolean early = is_before_start(cursor, comment->created_ms);
    CommentNews news = inbox_note_comment(site->store, site->repo_id, source, comment->id,
                                          early ? NULL : comment->body, comment->updated_ms);
    if (early || news == COMMENT_KNOWN)
        return;

    InboxItem item = item_for(site, cursor, comment->number, source, &comment->user);
    item.source_id = comment->id;
    item.body = comment->body;
    item.head = comment->head;
    item.created_at = comment->created_ms;
    item.edited = news == COMMENT_EDITED || comment->updated_ms > comment->created_ms;
    add_text(site, &item);
}

static void add_description(const RepoContext *site, const Cursor *cursor, const ForgePull *pull)
{
    InboxItem item = item_for(site, cursor, pull->number, INBOX_DESCRIPTION, &pull->author);

    item.source_id = pull->number;
    item.body = pull->body;
    item.created_at = pull->created_ms;
    /* The forge does not say what it was that changed. */
    item.edited = pull->updated_ms > pull->created_ms;
    add_text(site, &item);
}

gboolean ingest_pull_differs(const PullSnapshot *snapshot, const ForgePull *pull)
{
    return snapshot->open != pull->open || g_strcmp0(snapshot->head, pull->head) != 0 ||
           g_strcmp0(snapshot->base_ref, pull->base_ref) != 0;
}

/* Stops the runs that the change has made pointless. Returns why a run may be due, or NULL. */
static const char *follow_change(const RepoContext *site, const PullSnapshot *before,
                                 const ForgePull *pull, const char *hold)
{
    gboolean pushed = g_strcmp0(before->head, pull->head) != 0;
    gboolean retargeted = g_strcmp0(before->base_ref, pull->base_ref) != 0;

    if (before->open && !pull->open)
        requests_cancel_pull(site->store, site->repo_id, pull->number, NULL,
                             "the pull request was closed");
    else if (retargeted)
        requests_cancel_pull(site->store, site->repo_id, pull->number, NULL,
                             "the base branch was changed");
    else if (pushed)
        requests_cancel_pull(site->store, site->repo_id, pull->number, pull->head,
                             "a new commit was pushed");
    if (retargeted || pushed) {
        overrides_end(site->store, site->repo_id, pull->number);
        return pushed ? "push" : CAUSE_RETARGETED;
    }
    if (!before->open)
        return "reopened";
    return before->hold && !hold ? "ready" : NULL;
}

void ingest_ask_for_reviews(const RepoContext *site, const Cursor *cursor, gint64 number)
{
    const ForgeUser nobody = {0};
    InboxItem item = item_for(site, cursor, number, INBOX_REVIEWS, &nobody);

    inbox_add(site->store, &item);
}

/* Reviews are in no feed, so they are read when the pull request has changed since they last were.
 * That includes the same second, in which a second change leaves no trace. */
static void ask_for_reviews(const RepoContext *site, const Cursor *cursor, const ForgePull *pull,
                            PullSnapshot *snapshot)
{
    if (pull->updated_ms / 1000 < MAX(snapshot->reviewed_at, cursor->start_at) / 1000)
        return;
    ingest_ask_for_reviews(site, cursor, pull->number);
    snapshot->reviewed_at = MAX(cursor->polled_at, pull->updated_ms);
}

gboolean ingest_pull(const RepoContext *site, const Cursor *cursor, const ForgePull *pull)
{
    g_autoptr(PullSnapshot) before = pull_snapshot_load(site->store, site->repo_id, pull->number);
    g_autofree char *hold = g_strdup(commands_hold(site, pull));
    PullSnapshot now = {.updated_at = pull->updated_ms, .hold = hold};
    const char *cause = NULL;

    if (before) {
        cause = follow_change(site, before, pull, hold);
        now.reviewed_at = before->reviewed_at;
    } else if (!is_before_start(cursor, pull->created_ms)) {
        cause = "opened";
        add_description(site, cursor, pull);
    } else if (cursor->round > 0) {
        cause = "reopened"; /* or the first poll would have found it */
    }
    gboolean differs = !before || ingest_pull_differs(before, pull);
    gboolean same_head = before && g_strcmp0(before->head, pull->head) == 0 &&
                         g_strcmp0(before->base_ref, pull->base_ref) == 0;
    if (same_head) {
        now.seen_at = before->seen_at;
        now.seen_round = before->seen_round;
    }
    ask_for_reviews(site, cursor, pull, &now);
    pull_snapshot_save(site->store, site->repo_id, pull, &now);
    if (differs && (before || pull->open))
        published_touch(site->store, site->repo_id, SUBJECT_PULL, pull->number);

    if (cause && pull->open) {
        InboxItem item = item_for(site, cursor, pull->number, INBOX_HEAD, &pull->author);
        item.body = (char *)cause;
        item.head = pull->head;
        inbox_add(site->store, &item);
    }
    return before ? !same_head : pull->updated_ms > pull->created_ms;
}
