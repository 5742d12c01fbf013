/* Whether a command may run a pull request's head.
 *
 * A comment names no commit, and a commit's own dates are its author's to choose. So the proof that
 * a stranger's head is older than a comment is that we saw it first, or the forge's own times. */
#include "bot/commands/dispatch.h"
#include "bot/store/poll_state.h"

#include <string.h>

/* Long enough for somebody to review a commit that we never saw. */
#define DOWNTIME_MS ((gint64)5 * 60 * 1000)
/* How much later than a comment the forge may date the pull request's change by that comment. */
#define ECHO_MS 2000
#define UNFORGEABLE_DIGITS 32

static int count_heads(const CommandContext *context, const char *prefix)
{
    return poll_state_count_heads(context->site->store, context->item->repo_id,
                                  context->item->number, prefix);
}

static gboolean was_seen_first(const CommandContext *context, const PullSnapshot *snapshot)
{
    const InboxItem *item = context->item;
    gint64 seen_s = snapshot->seen_at / 1000, written_s = item->created_at / 1000;

    if (snapshot->seen_at == 0 || seen_s > written_s)
        return FALSE;
    if (seen_s + 1 < written_s)
        return TRUE;
    /* This close, the comments must have been read after the head without this one among them. */
    if (snapshot->seen_round >= item->round)
        return FALSE;
    /* The forge's clock has whole seconds and a comment can be listed late, so within one second
     * even that proves nothing. But in the second of the opening nobody has read another head. */
    return seen_s < written_s ||
           (context->pull->created_ms / 1000 == written_s && count_heads(context, "") == 1);
}

static gboolean written_during_downtime(const InboxItem *item)
{
    return item->created_at - item->polled_at > DOWNTIME_MS;
}

static gboolean was_pushed_before(const CommandContext *context)
{
    const InboxItem *item = context->item;
    const ForgePull *pull = context->pull;

    if (pull->pushed_ms == 0 || pull->pushed_ms / 1000 >= item->created_at / 1000)
        return FALSE;
    /* A time from before the opening lags, if another head has come since. */
    return pull->pushed_ms > pull->created_ms || count_heads(context, "") == 1;
}

/* While we were not looking, another commit may have been shown, approved and taken back. */
static gboolean may_have_moved_back(const CommandContext *context)
{
    return written_during_downtime(context->item) &&
           context->pull->updated_ms > context->item->created_at + ECHO_MS &&
           !was_pushed_before(context);
}

/* Whether the comment is the last thing that happened. The pull request's time would not show a
 * push in the comment's own second, so that takes a second witness; and nobody has read a pull
 * request in the second of its opening. */
static gboolean is_last_update(const CommandContext *context)
{
    gint64 written_s = context->item->created_at / 1000;

    return context->pull->created_ms / 1000 < written_s &&
           context->pull->updated_ms / 1000 <= written_s &&
           (context->item->head || was_pushed_before(context));
}

static gboolean was_head_seen_first(const CommandContext *context)
{
    const InboxItem *item = context->item;
    g_autoptr(PullSnapshot) snapshot =
        pull_snapshot_load(context->site->store, item->repo_id, item->number);

    return snapshot && g_strcmp0(snapshot->head, context->pull->head) == 0 &&
           was_seen_first(context, snapshot) && !may_have_moved_back(context);
}

static gboolean is_head_of_comment(const CommandContext *context)
{
    const char *named = context->item->head;

    return (!named || g_str_equal(named, context->pull->head)) &&
           (was_head_seen_first(context) || is_last_update(context));
}

gboolean approval_is_about_head(const CommandContext *context)
{
    return g_strcmp0(context->item->head, context->pull->head) == 0 || is_head_of_comment(context);
}

/* Forging a commit with a given short hash takes minutes. A short one will do as long as the commit
 * that was reviewed is among those that we saw, and no other of them fits. */
static gboolean is_only_fit(const CommandContext *context, const char *sha)
{
    if (strlen(sha) >= UNFORGEABLE_DIGITS)
        return TRUE;
    return count_heads(context, sha) == 1 &&
           (!written_during_downtime(context->item) ||
            (was_head_seen_first(context) && is_head_of_comment(context)));
}

/* The line to type for this head. */
static char *line_for_head(const CommandContext *context, const ParsedCommand *parsed)
{
    g_autoptr(GRegex) option = g_regex_new("\\s*\\bsha\\s*=\\s*\\S+", G_REGEX_CASELESS, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(option, parsed->text, -1, 0, "", 0, NULL);

    return g_strconcat(bare, " sha=", context->pull->head, NULL);
}

gboolean approval_check(const CommandContext *context, CommandAction *action)
{
    const ParsedCommand *parsed = action->parsed;
    const char *head = context->pull->head;

    if (!context->pull->open) {
        action_refuse(action, "This pull request is closed.");
        return FALSE;
    }
    gboolean names_another = parsed->sha && !g_str_has_prefix(head, parsed->sha);
    /* What one commit adds and a later one takes out is in no diff that the approver has read. */
    gboolean runs_history = action->kind == RUN_BISECT;
    if (!names_another && (context->author_is_trusted ||
                           (parsed->sha ? is_only_fit(context, parsed->sha)
                                        : !runs_history && is_head_of_comment(context))))
        return TRUE;

    g_autofree char *line = line_for_head(context, parsed);
    if (names_another)
        action_refuse(action,
                      "Nothing ran, because the head is not %s. To run the present head: %s",
                      parsed->sha, line);
    else if (runs_history)
        action_refuse(action,
                      "Nothing ran, because this runs the pull request's earlier commits too. "
                      "If you have looked at each of them, comment: %s",
                      line);
    else
        action_refuse(action,
                      "Nothing ran, because the head may have moved since this was written. "
                      "If you have looked at the present head, comment: %s",
                      line);
    return FALSE;
}
