/* The local forge, as the daemon sees it: pull requests are branches of a git folder, and all
 * else is in the store. A feed's tag is the time of the latest change. */
#include "bot/forge/backend.h"

#include "bot/forge/local/branches.h"
#include "bot/store/local_forge.h"
#include "mpitally/util/clock.h"

#define BOT_LOGIN "mpitally[bot]"
#define BOT_ID 1

static const char *const usual_labels[] = {"bug", "documentation", "enhancement", "question"};

static ForgeUser user_named(const char *login)
{
    if (!login)
        return (ForgeUser){.id = BOT_ID, .login = g_strdup(BOT_LOGIN), .is_bot = TRUE};
    return (ForgeUser){.id = BOT_ID + 1 + (gint64)g_str_hash(login), .login = g_strdup(login)};
}

static gint64 id_of(Forge *forge, const char *repo)
{
    return store_repo_id(forge->store, repo, TRUE);
}

static Branches *read_branches(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Branches *branches = branches_read(config_find_repo(forge->config, repo), &failure);

    if (!branches)
        forge_fail(error, FORGE_LATER, "%s", failure->message);
    return branches;
}

static gint64 forge_time_ms(Forge *forge)
{
    gint64 last_ms = local_forge_last_ms(forge->store);
    gint64 now_ms = clock_now_ms();

    return MAX(last_ms, now_ms);
}

static gboolean local_self(Forge *forge G_GNUC_UNUSED, ForgeUser *self,
                           GError **error G_GNUC_UNUSED)
{
    *self = user_named(NULL);
    return TRUE;
}

static ForgeRepo *local_repo(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(Branches) branches = read_branches(forge, repo, error);
    g_autoptr(ForgeRepo) found = g_new0(ForgeRepo, 1);

    if (!branches)
        return NULL;
    found->id = id_of(forge, repo);
    found->clone_url = g_strdup(config_find_repo(forge->config, repo)->clone);
    found->now_ms = forge_time_ms(forge);
    return store_check(forge->store, error) ? g_steal_pointer(&found) : NULL;
}

static char *local_branch_tip(Forge *forge, const char *repo, const char *branch, GError **error)
{
    g_autoptr(Branches) branches = read_branches(forge, repo, error);
    g_autoptr(GError) failure = NULL;
    char *tip = branches ? g_strdup(branches_tip(branches, branch, &failure)) : NULL;

    if (failure)
        forge_fail(error, FORGE_GONE, "%s", failure->message);
    return tip;
}

/* Returns whether any branch has moved, gone or come back; with record, that becomes a change. */
static gboolean compare_heads(Forge *forge, const char *repo, gint64 number, gboolean record,
                              GError **error)
{
    gint64 repo_id = id_of(forge, repo);
    g_autoptr(GPtrArray) pulls = local_forge_pulls(forge->store, repo_id, number, NULL);
    g_autoptr(Branches) branches = pulls->len ? read_branches(forge, repo, error) : NULL;
    gboolean moved = FALSE;

    for (guint i = 0; branches && i < pulls->len; i++) {
        LocalPull pull = *(LocalPull *)pulls->pdata[i];
        char *tip = g_hash_table_lookup(branches->tips, pull.branch);

        if (tip ? pull.open && g_str_equal(tip, pull.head) : !pull.open)
            continue;
        moved = TRUE;
        if (!record)
            break;
        pull.open = tip != NULL;
        pull.head = tip ? tip : pull.head;
        pull.updated_ms = local_forge_tick(forge->store, clock_now_ms());
        local_forge_put_pull(forge->store, repo_id, &pull);
    }
    return moved;
}

/* A commit on a branch is a push. The second look is under the lock, so that it cannot undo what a
 * `mpitally comment` has seen meanwhile. */
static gboolean notice_pushes(Forge *forge, const char *repo, gint64 number, GError **error)
{
    GError *failure = NULL;

    if (compare_heads(forge, repo, number, FALSE, &failure)) {
        store_begin(forge->store);
        compare_heads(forge, repo, number, TRUE, &failure);
        store_commit(forge->store, failure ? NULL : &failure);
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

/* Returns whether there is anything to read. */
static gboolean open_feed(Forge *forge, const char *tag, ForgeFeed *feed)
{
    feed->now_ms = forge_time_ms(forge);
    feed->tag = g_strdup_printf("%" G_GINT64_FORMAT, local_forge_last_ms(forge->store));
    feed->unchanged = g_strcmp0(tag, feed->tag) == 0;
    return !feed->unchanged;
}

static void add_comments(Forge *forge, const char *repo, gint64 number, gint64 since_ms,
                         GPtrArray *into)
{
    g_autoptr(GPtrArray) rows =
        local_forge_comments(forge->store, id_of(forge, repo), number, since_ms);

    for (guint i = 0; i < rows->len; i++) {
        const LocalComment *row = rows->pdata[i];
        ForgeComment *comment = g_new(ForgeComment, 1);
        *comment = (ForgeComment){.kind = FORGE_CONVERSATION,
                                  .id = row->id,
                                  .number = row->number,
                                  .user = user_named(row->author),
                                  .body = g_strdup(row->body),
                                  .head = g_strdup(row->head),
                                  .created_ms = row->created_ms,
                                  .updated_ms = row->updated_ms};
        g_ptr_array_add(into, comment);
    }
}

static gboolean local_comments(Forge *forge, const char *repo, ForgeCommentKind kind,
                               gint64 since_ms, const char *tag, ForgeFeed *feed, GError **error)
{
    if (open_feed(forge, tag, feed) && kind == FORGE_CONVERSATION)
        add_comments(forge, repo, 0, since_ms, feed->items);
    return store_check(forge->store, error);
}

static gboolean local_conversation(Forge *forge, const char *repo, gint64 number, GPtrArray *into,
                                   GError **error)
{
    add_comments(forge, repo, number, 0, into);
    return store_check(forge->store, error);
}

static ForgePull *pull_from(Forge *forge, const char *repo, const LocalPull *row)
{
    gint64 repo_id = id_of(forge, repo);
    g_auto(GStrv) milestones = local_forge_marks(forge->store, repo_id, row->number, "milestone");
    ForgePull *pull = g_new(ForgePull, 1);

    *pull = (ForgePull){
        .number = row->number,
        .is_pull = TRUE,
        .open = row->open,
        .title = g_strdup(row->branch),
        .body = g_strdup(""),
        .author = user_named(row->author),
        .milestone = g_strdup(milestones[0]),
        .head = g_strdup(row->head),
        .head_ref = g_strdup(row->branch),
        .head_clone_url = g_strdup(config_find_repo(forge->config, repo)->clone),
        .base_ref = g_strdup(row->base),
        .created_ms = row->created_ms,
        .updated_ms = row->updated_ms,
    };
    return pull;
}

static gboolean local_pulls(Forge *forge, const char *repo, gint64 since_ms, const char *tag,
                            ForgeFeed *feed, GError **error)
{
    if (!notice_pushes(forge, repo, 0, error))
        return FALSE;
    g_autoptr(GPtrArray) rows = open_feed(forge, tag, feed)
                                    ? local_forge_pulls(forge->store, id_of(forge, repo), 0, NULL)
                                    : g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        const LocalPull *row = rows->pdata[i];
        if (since_ms ? row->updated_ms >= since_ms : row->open)
            g_ptr_array_add(feed->items, pull_from(forge, repo, row));
    }
    return store_check(forge->store, error);
}

static ForgePull *local_pull(Forge *forge, const char *repo, gint64 number, GError **error)
{
    if (!notice_pushes(forge, repo, number, error))
        return NULL;
    g_autoptr(GPtrArray) rows = local_forge_pulls(forge->store, id_of(forge, repo), number, NULL);
    g_autoptr(ForgePull) pull = rows->len && number ? pull_from(forge, repo, rows->pdata[0]) : NULL;

    if (!store_check(forge->store, error))
        return NULL;
    if (!pull)
        forge_fail(error, FORGE_GONE, "there is no pull request %" G_GINT64_FORMAT, number);
    return g_steal_pointer(&pull);
}

static GStrv repo_marks(Forge *forge, const char *repo, const char *kind, GError **error)
{
    g_auto(GStrv) names = local_forge_marks(forge->store, id_of(forge, repo), 0, kind);
    return store_check(forge->store, error) ? g_steal_pointer(&names) : NULL;
}

static GStrv local_labels(Forge *forge, const char *repo, GError **error)
{
    const RepoConfig *config = config_find_repo(forge->config, repo);
    const char *thumbs[] = {config->thumbs_up_label, config->thumbs_down_label};
    gint64 repo_id = id_of(forge, repo);

    for (gsize i = 0; i < G_N_ELEMENTS(usual_labels); i++)
        local_forge_set_mark(forge->store, repo_id, 0, "label", usual_labels[i], TRUE);
    for (gsize i = 0; i < G_N_ELEMENTS(thumbs); i++) {
        if (thumbs[i])
            local_forge_set_mark(forge->store, repo_id, 0, "label", thumbs[i], TRUE);
    }
    return repo_marks(forge, repo, "label", error);
}

static GStrv local_milestones(Forge *forge, const char *repo, GError **error)
{
    return repo_marks(forge, repo, "milestone", error);
}

static gint64 local_create_comment(Forge *forge, const char *repo, gint64 number, const char *body,
                                   GError **error)
{
    store_begin(forge->store);
    LocalComment comment = {.number = number,
                            .body = (char *)body,
                            .created_ms = local_forge_tick(forge->store, clock_now_ms())};
    gint64 id = local_forge_add_comment(forge->store, id_of(forge, repo), &comment);
    return store_commit(forge->store, error) ? id : 0;
}

static gboolean local_edit_comment(Forge *forge, const char *repo G_GNUC_UNUSED, gint64 id,
                                   const char *body, GError **error)
{
    store_begin(forge->store);
    gboolean found = local_forge_edit_comment(forge->store, id, body,
                                              local_forge_tick(forge->store, clock_now_ms()));
    return store_commit(forge->store, error) &&
           (found || forge_fail(error, FORGE_GONE, "there is no such comment"));
}

static gboolean local_react(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 id,
                            const char *content, GError **error)
{
    if (kind == FORGE_CONVERSATION)
        local_forge_set_mark(forge->store, id_of(forge, repo), id, "reaction", content, TRUE);
    return store_check(forge->store, error);
}

/* Changes a pull request's mark, which is a change of the pull request. */
static gboolean change_mark(Forge *forge, const char *repo, gint64 number, const char *kind,
                            const char *value, gboolean present, GError **error)
{
    store_begin(forge->store);
    gint64 repo_id = id_of(forge, repo);
    g_autoptr(GPtrArray) rows = local_forge_pulls(forge->store, repo_id, number, NULL);
    LocalPull *pull = rows->len ? rows->pdata[0] : NULL;

    if (pull) {
        if (g_str_equal(kind, "milestone"))
            local_forge_set_mark(forge->store, repo_id, number, kind, NULL, FALSE);
        local_forge_set_mark(forge->store, repo_id, number, kind, value, present);
        pull->updated_ms = local_forge_tick(forge->store, clock_now_ms());
        local_forge_put_pull(forge->store, repo_id, pull);
    }
    return store_commit(forge->store, error) &&
           (pull || forge_fail(error, FORGE_GONE, "there is no such pull request"));
}

/* Takes the names, which are NULL after an error. */
static gboolean is_among(GStrv names, const char *kind, const char *name, GError **error)
{
    g_auto(GStrv) all = names;

    return all && (g_strv_contains((const char *const *)all, name) ||
                   forge_fail(error, FORGE_REFUSED, "there is no such %s", kind));
}

static gboolean local_set_label(Forge *forge, const char *repo, gint64 number, const char *name,
                                gboolean present, GError **error)
{
    return (!present || is_among(local_labels(forge, repo, error), "label", name, error)) &&
           change_mark(forge, repo, number, "label", name, present, error);
}

static gboolean local_set_milestone(Forge *forge, const char *repo, gint64 number,
                                    const char *title, GError **error)
{
    return (!title || is_among(local_milestones(forge, repo, error), "milestone", title, error)) &&
           change_mark(forge, repo, number, "milestone", title, title != NULL, error);
}

static gboolean local_set_assignee(Forge *forge, const char *repo, gint64 number, const char *login,
                                   gboolean present, GError **error)
{
    return change_mark(forge, repo, number, "assignee", login, present, error);
}

static gboolean local_request_review(Forge *forge, const char *repo, gint64 number,
                                     const char *login, GError **error)
{
    return change_mark(forge, repo, number, "reviewer", login, TRUE, error);
}

static gboolean local_post_status(Forge *forge, const char *repo, const CommitStatus *status,
                                  GError **error)
{
    LocalStatus row = {.context = status->context,
                       .state = (char *)status_state_name(status->state),
                       .description = status->description,
                       .url = status->url};

    local_forge_put_status(forge->store, id_of(forge, repo), status->sha, &row);
    return store_check(forge->store, error);
}

static gboolean local_try_folder(const RepoConfig *repo, GError **error)
{
    g_autoptr(Branches) branches = branches_read(repo, error);
    return branches != NULL;
}

const ForgeOps forge_local = {
    .try_folder = local_try_folder,
    .self = local_self,
    .repo = local_repo,
    .branch_tip = local_branch_tip,
    .comments = local_comments,
    .pulls = local_pulls,
    .conversation = local_conversation,
    .pull = local_pull,
    .issue = local_pull,
    .labels = local_labels,
    .milestones = local_milestones,
    .create_comment = local_create_comment,
    .edit_comment = local_edit_comment,
    .react = local_react,
    .set_label = local_set_label,
    .set_milestone = local_set_milestone,
    .set_assignee = local_set_assignee,
    .request_review = local_request_review,
    .post_status = local_post_status,
};
