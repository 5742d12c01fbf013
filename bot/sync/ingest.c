/* Turns a pull request or a comment, as the forge gave it, into rows and entries of the inbox. */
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

static InboxItem item_for(const Desk *desk, const Cursor *cursor, gint64 number, InboxSource source,
                          const ForgeUser *author)
{
    return (InboxItem){.repo_id = desk->repo_id,
                       .number = number,
                       .source = source,
                       .author = author->login,
                       .by_bot = author->is_bot,
                       .body = "",
                       .round = cursor->round,
                       .polled_at = cursor->polled_at};
}

static void add_text(const Desk *desk, const InboxItem *item)
{
    g_autoptr(GPtrArray) commands = commands_find(desk, item->body);

    if (commands->len > 0)
        inbox_add(desk->store, item);
    else if (item->edited)
        inbox_withdraw(desk->store, item);
}

void poller_note_comment(const Desk *desk, const Cursor *cursor, const ForgeUser *self,
                         const ForgeComment *comment)
{
    InboxSource source = (InboxSource)comment->kind;

    /* Without our marker it is a person's, who shares the account and needs to learn why nothing
     * happens. */
    if (comment->user.login && comment->user.id == self->id &&
        strstr(comment->body, "<!-- mpitally "))
        return;
    gboolean early = is_before_start(cursor, comment->created_ms);
    CommentNews news = inbox_note_comment(desk->store, desk->repo_id, source, comment->id,
                                          early ? NULL : comment->body, comment->updated_ms);
    if (early || news == COMMENT_KNOWN)
        return;

    InboxItem item = item_for(desk, cursor, comment->number, source, &comment->user);
    item.source_id = comment->id;
    item.body = comment->body;
    item.head = comment->head;
    item.created_at = comment->created_ms;
    item.edited = news == COMMENT_EDITED || comment->updated_ms > comment->created_ms;
    add_text(desk, &item);
}

static void add_description(const Desk *desk, const Cursor *cursor, const ForgePull *pull)
{
    InboxItem item = item_for(desk, cursor, pull->number, INBOX_DESCRIPTION, &pull->author);

    item.source_id = pull->number;
    item.body = pull->body;
    item.created_at = pull->created_ms;
    /* The forge does not say what it was that changed. */
    item.edited = pull->updated_ms > pull->created_ms;
    add_text(desk, &item);
}

gboolean poller_pull_differs(const Sighting *sighting, const ForgePull *pull)
{
    return sighting->open != pull->open || g_strcmp0(sighting->head, pull->head) != 0 ||
           g_strcmp0(sighting->base_ref, pull->base_ref) != 0;
}

/* Stops the runs that the change has made pointless. Returns why a run may be due, or NULL. */
static const char *follow_change(const Desk *desk, const Sighting *before, const ForgePull *pull,
                                 const char *hold)
{
    gboolean pushed = g_strcmp0(before->head, pull->head) != 0;
    gboolean retargeted = g_strcmp0(before->base_ref, pull->base_ref) != 0;

    if (before->open && !pull->open)
        requests_cancel_pull(desk->store, desk->repo_id, pull->number, NULL,
                             "the pull request was closed");
    else if (retargeted)
        requests_cancel_pull(desk->store, desk->repo_id, pull->number, NULL,
                             "the base branch was changed");
    else if (pushed)
        requests_cancel_pull(desk->store, desk->repo_id, pull->number, pull->head,
                             "a new commit was pushed");
    if (retargeted || pushed)
        return pushed ? "push" : CAUSE_RETARGETED;
    if (!before->open)
        return "reopened";
    return before->hold && !hold ? "ready" : NULL;
}

static void save_pull(const Desk *desk, const ForgePull *pull, const Sighting *sighting)
{
    PullRow row = {.number = pull->number,
                   .open = pull->open,
                   .title = pull->title,
                   .author = pull->author.login,
                   .url = pull->url,
                   .milestone = pull->milestone,
                   .head = pull->head,
                   .head_ref = pull->head_ref,
                   .head_clone_url = pull->head_clone_url,
                   .base_ref = pull->base_ref};

    sighting_save(desk->store, desk->repo_id, &row, sighting);
}

void poller_note_reviews(const Desk *desk, const Cursor *cursor, gint64 number)
{
    const ForgeUser nobody = {0};
    InboxItem item = item_for(desk, cursor, number, INBOX_REVIEWS, &nobody);

    inbox_add(desk->store, &item);
}

/* Reviews are in no feed, so they are read when the pull request has changed since they last were.
 * That includes the same second, in which a second change leaves no trace. */
static void ask_for_reviews(const Desk *desk, const Cursor *cursor, const ForgePull *pull,
                            Sighting *sighting)
{
    if (pull->updated_ms / 1000 < MAX(sighting->reviewed_at, cursor->start_at) / 1000)
        return;
    poller_note_reviews(desk, cursor, pull->number);
    sighting->reviewed_at = MAX(cursor->polled_at, pull->updated_ms);
}

gboolean poller_note_pull(const Desk *desk, const Cursor *cursor, const ForgePull *pull)
{
    g_autoptr(Sighting) before = sighting_load(desk->store, desk->repo_id, pull->number);
    g_autofree char *hold = g_strdup(commands_hold(desk, pull));
    Sighting now = {.updated_at = pull->updated_ms, .hold = hold};
    const char *cause = NULL;

    if (before) {
        cause = follow_change(desk, before, pull, hold);
        now.reviewed_at = before->reviewed_at;
    } else if (!is_before_start(cursor, pull->created_ms)) {
        cause = "opened";
        add_description(desk, cursor, pull);
    } else if (cursor->round > 0) {
        cause = "reopened"; /* or the first poll would have found it */
    }
    gboolean differs = !before || poller_pull_differs(before, pull);
    gboolean same_head = before && g_strcmp0(before->head, pull->head) == 0 &&
                         g_strcmp0(before->base_ref, pull->base_ref) == 0;
    if (same_head) {
        now.seen_at = before->seen_at;
        now.seen_round = before->seen_round;
    }
    ask_for_reviews(desk, cursor, pull, &now);
    save_pull(desk, pull, &now);
    if (differs && (before || pull->open))
        store_touch_pull(desk->store, desk->repo_id, pull->number);

    if (cause && pull->open) {
        InboxItem item = item_for(desk, cursor, pull->number, INBOX_HEAD, &pull->author);
        item.body = (char *)cause;
        item.head = pull->head;
        inbox_add(desk->store, &item);
    }
    return before ? !same_head : pull->updated_ms > pull->created_ms;
}
