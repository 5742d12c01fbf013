/* One poll of one repository. While nothing changes, each of its requests is conditional.
 *
 * The pull requests are read before the comments: an approval may rest on that order. */
#include "bot/store/requests.h"
#include "bot/sync/poller_internal.h"
#include "bot/util/wake.h"
#include "mpitally/util/crash_point.h"

/* How late something may turn up in a feed. */
#define OVERLAP_MS ((gint64)10 * 60 * 1000)
/* Of the pull requests that changed in one second, so many get a second look. */
#define SECOND_LOOKS 3

/* The local forge has no past to protect, so it starts at the beginning of time. */
static void start_cursor(const RepoContext *site, Cursor *cursor, gint64 now_at)
{
    gboolean has_no_past = !forge_caps(&site->config->forge)->is_remote;

    cursor->start_at = has_no_past ? 1 : now_at;
    cursor->polled_at = now_at;
    cursor->round = has_no_past;
    for (int feed = 0; feed < FEED_COUNT; feed++)
        cursor->since_at[feed] = MAX(cursor->start_at - OVERLAP_MS, 1);
    cursor_save(site->store, site->repo_id, cursor);
}

static Cursor *read_repo(const RepoContext *site, GError **error)
{
    g_autoptr(ForgeRepo) repo = forge_repo(site->forge, site->repo->name, error);
    if (!repo)
        return NULL;

    store_begin(site->store);
    poll_state_set_repo(site->store, site->repo_id, repo->id, repo->clone_url);
    g_autoptr(Cursor) cursor = cursor_load(site->store, site->repo_id);
    if (cursor->start_at == 0)
        start_cursor(site, cursor, repo->now_ms);
    return store_commit(site->store, error) ? g_steal_pointer(&cursor) : NULL;
}

/* Whether it was read at its present state after the second of its last change had ended. */
static gboolean is_at_rest(const Cursor *cursor, const PullSnapshot *known)
{
    return known->updated_at / 1000 < MAX(known->reviewed_at, cursor->start_at) / 1000;
}

/* Leaves out what the list repeats. It can also lag behind what we already know: where it would
 * take a pull request back, that one is asked for by itself. */
static gboolean keep_news(const RepoContext *site, const Cursor *cursor, GPtrArray *pulls,
                          GError **error)
{
    for (guint i = pulls->len; i-- > 0;) {
        ForgePull *pull = pulls->pdata[i];
        g_autoptr(PullSnapshot) known =
            pull_snapshot_load(site->store, site->repo_id, pull->number);
        if (!known || pull->updated_ms > known->updated_at)
            continue;
        if (!ingest_pull_differs(known, pull)) {
            if (pull->updated_ms < known->updated_at || is_at_rest(cursor, known))
                g_ptr_array_remove_index(pulls, i);
            continue;
        }
        ForgePull *fresh = forge_pull(site->forge, site->repo->name, pull->number, error);
        if (!fresh)
            return FALSE;
        pulls->pdata[i] = fresh;
        forge_pull_free(pull);
    }
    return store_check(site->store, error);
}

static void take_tag(Cursor *cursor, Feed which, const ForgeFeed *feed)
{
    if (feed->unchanged)
        return;
    g_free(cursor->tag[which]);
    cursor->tag[which] = g_strdup(feed->tag);
}

/* A review in the second of a pull request's last change leaves the list as it was. So where the
 * poll before fell in that second too, it may have come too early. */
static void look_again(const RepoContext *site, const Cursor *cursor)
{
    g_autoptr(GArray) numbers =
        poll_state_changed_since(site->store, site->repo_id, cursor->polled_at, SECOND_LOOKS);

    for (guint i = 0; i < numbers->len; i++)
        ingest_ask_for_reviews(site, cursor, g_array_index(numbers, gint64, i));
}

/* Returns whether a head came in this very second, in which a comment cannot yet approve it. */
static gboolean note_pulls(const RepoContext *site, Cursor *cursor, const ForgeFeed *feed)
{
    gboolean just_pushed = FALSE;

    for (guint i = feed->items->len; i-- > 0;) {
        const ForgePull *pull = feed->items->pdata[i];
        if (ingest_pull(site, cursor, pull) && pull->updated_ms / 1000 >= feed->now_ms / 1000)
            just_pushed = forge_caps(&site->config->forge)->is_remote;
    }
    if (feed->unchanged)
        look_again(site, cursor);
    poll_state_date(site->store, site->repo_id, feed->now_ms, cursor->round);
    take_tag(cursor, FEED_PULLS, feed);
    if (cursor->round > 0)
        cursor->since_at[FEED_PULLS] = MAX(feed->now_ms - OVERLAP_MS, 1);
    return just_pushed;
}

/* A tag is for one exact since, so since moves rarely and only after news. Returns whether it did.
 */
static gboolean note_comments(const RepoContext *site, Cursor *cursor, const ForgeUser *self,
                              Feed which, const ForgeFeed *feed)
{
    gint64 newest_at = 0;

    for (guint i = 0; i < feed->items->len; i++) {
        const ForgeComment *comment = feed->items->pdata[i];
        ingest_comment(site, cursor, self, comment);
        newest_at = MAX(newest_at, MIN(comment->updated_ms, feed->now_ms));
    }
    take_tag(cursor, which, feed);
    if (newest_at - cursor->since_at[which] <= 2 * OVERLAP_MS)
        return FALSE;
    cursor->since_at[which] = newest_at - OVERLAP_MS;
    return TRUE;
}

static ForgeFeed *read_comments(const RepoContext *site, const Cursor *cursor, Feed which,
                                GError **error)
{
    g_autoptr(ForgeFeed) feed = forge_comments(
        site->forge, site->repo->name, which == FEED_INLINE ? FORGE_INLINE : FORGE_CONVERSATION,
        cursor->since_at[which], cursor->tag[which], error);

    /* The true date costs a request, and matters only for a command. */
    for (guint i = 0; feed && which == FEED_INLINE && i < feed->items->len; i++) {
        ForgeComment *comment = feed->items->pdata[i];
        g_autoptr(GPtrArray) commands = commands_find(site, comment->body);
        if (commands->len > 0 &&
            !forge_date_inline_comment(site->forge, site->repo->name, comment, error))
            return NULL;
    }
    return g_steal_pointer(&feed);
}

gboolean poller_read_feeds(const RepoContext *site, gint64 *again_ms, GError **error)
{
    const ForgeUser *self = forge_self(site->forge, error);
    g_autoptr(Cursor) cursor = self ? read_repo(site, error) : NULL;
    if (!cursor)
        return FALSE;

    g_autoptr(ForgeFeed) pulls =
        forge_pulls(site->forge, site->repo->name, cursor->round ? cursor->since_at[FEED_PULLS] : 0,
                    cursor->tag[FEED_PULLS], error);
    if (!pulls || !keep_news(site, cursor, pulls->items, error))
        return FALSE;
    g_autoptr(ForgeFeed) talk = read_comments(site, cursor, FEED_CONVERSATION, error);
    g_autoptr(ForgeFeed) inlines = talk ? read_comments(site, cursor, FEED_INLINE, error) : NULL;
    if (!inlines)
        return FALSE;

    store_begin(site->store);
    gboolean just_pushed = note_pulls(site, cursor, pulls);
    /* Polling again gets the tags for the new requests, so that idle polls are free from now on. */
    gboolean untagged = cursor->round == 0;
    untagged |= note_comments(site, cursor, self, FEED_CONVERSATION, talk);
    untagged |= note_comments(site, cursor, self, FEED_INLINE, inlines);
    /* Whatever is written after `serve --until-idle` has ended can approve the heads that it saw.
     */
    *again_ms = just_pushed ? 1000 : untagged ? 0 : -1;
    cursor->round++;
    cursor->polled_at = pulls->now_ms;
    cursor_save(site->store, site->repo_id, cursor);
    if (!store_commit(site->store, error))
        return FALSE;
    if (pulls->items->len + talk->items->len + inlines->items->len > 0) {
        crash_point();
        wake_send(site->config->state_dir, WAKE_SCHEDULER);
    }
    return TRUE;
}

static void queue_watch(const RepoContext *site, const Watch *watch, const char *tip, gint64 now_ms)
{
    g_autoptr(GPtrArray) jobs =
        *watch->jobs ? g_ptr_array_new() : repo_automatic_jobs(site->repo, watch->branch);

    for (char **selector = watch->jobs; *selector; selector++) {
        g_autoptr(GPtrArray) more = repo_select_jobs(site->repo, watch->branch, *selector);
        for (guint i = 0; i < more->len; i++)
            g_ptr_array_add(jobs, more->pdata[i]);
    }
    RunRequest request = {.kind = RUN_WATCH,
                          .subject = SUBJECT_BRANCH,
                          .repo_id = site->repo_id,
                          .head = tip,
                          .branch = watch->branch,
                          .cause = watch->every_ms ? "schedule" : "push"};
    commands_queue_jobs(site->store, request, jobs, now_ms);
}

gboolean poller_read_watches(const RepoContext *site, gint64 now_ms, GError **error)
{
    g_autoptr(GError) first = NULL;

    for (guint i = 0; i < site->repo->watch->len; i++) {
        const Watch *watch = site->repo->watch->pdata[i];
        g_autofree char *tip =
            forge_branch_tip(site->forge, site->repo->name, watch->branch, first ? NULL : &first);
        if (!tip)
            continue;
        store_begin(site->store);
        gboolean due = requests_watch_due(site->store, site->repo_id, watch->branch, tip,
                                          watch->every_ms, now_ms);
        if (due)
            queue_watch(site, watch, tip, now_ms);
        if (store_commit(site->store, first ? NULL : &first) && due)
            wake_send(site->config->state_dir, WAKE_SCHEDULER);
    }
    if (!first)
        return TRUE;
    g_propagate_prefixed_error(error, g_steal_pointer(&first), "cannot watch a branch: ");
    return FALSE;
}
