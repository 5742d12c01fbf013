/* Opening a forge, and the calls that read. */
#include "bot/forge/backend.h"

#include <string.h>

#include "bot/forge/credentials.h"
#include "bot/forge/rest.h"

static const ForgeOps *const kinds[] = {
    [FORGE_GITHUB] = &forge_github,
    [FORGE_GITEA] = &forge_gitea,
    [FORGE_LOCAL] = &forge_local,
};

const ForgeCaps *forge_caps(const ForgeConfig *settings)
{
    return &kinds[settings->kind]->caps;
}

char *forge_pull_ref(const ForgeConfig *settings, gint64 number, const char *branch)
{
    if (forge_caps(settings)->is_remote)
        return g_strdup_printf("refs/pull/%" G_GINT64_FORMAT "/head", number);
    return g_strconcat("refs/heads/", branch, NULL);
}

Forge *forge_new(Config *config, struct Store *store, gboolean dry_run, GError **error)
{
    const ForgeConfig *settings = &config->forge;
    const ForgeCaps *caps = forge_caps(settings);
    g_autoptr(Forge) forge = g_new0(Forge, 1);

    *forge = (Forge){kinds[settings->kind], config_ref(config), store, .dry_run = dry_run};
    rate_limit_init(&forge->rate_limit, caps->is_remote && !dry_run ? settings->write_gap_ms : 0,
                    caps->has_write_budget && !dry_run ? settings->writes_per_hour : 0);
    if (caps->is_remote) {
        forge->rest = rest_new(settings);
        if (settings->app_id)
            app_attach(forge->rest, settings, error);
        else
            forge->rest->token = credentials_token(settings, error);
        if (!forge->rest->app_logins && !forge->rest->token)
            return NULL;
    }
    if (store && forge->rate_limit.per_hour && !forge_load_write_times(forge, error))
        return NULL;
    return g_steal_pointer(&forge);
}

void forge_free(Forge *forge)
{
    if (!forge)
        return;
    rest_free(forge->rest);
    rate_limit_clear(&forge->rate_limit);
    config_unref(forge->config);
    g_free(forge->self.login);
    g_free(forge);
}

gboolean forge_is_dry(const Forge *forge)
{
    return forge->dry_run;
}

ForgeAllowance forge_allowance(const Forge *forge)
{
    return forge->rest ? forge->rest->allowance : (ForgeAllowance){0};
}

gboolean forge_refused_as_invalid(const Forge *forge)
{
    return forge->rest && forge->rest->status == 422;
}

const ForgeUser *forge_self(Forge *forge, GError **error)
{
    ForgeUser self = {0};

    if (forge->knows_self)
        return &forge->self;
    if (!forge->ops->self(forge, &self, error))
        return NULL;
    if (g_strcmp0(self.login, forge->self.login) == 0) {
        g_free(self.login);
    } else {
        g_free(forge->self.login);
        forge->self = self;
    }
    forge->knows_self = TRUE;
    return &forge->self;
}

ForgeRepo *forge_repo(Forge *forge, const char *repo, GError **error)
{
    return forge->ops->repo(forge, repo, error);
}

char *forge_branch_tip(Forge *forge, const char *repo, const char *branch, GError **error)
{
    return forge->ops->branch_tip(forge, repo, branch, error);
}

static void queue_entry_free(gpointer data)
{
    ForgeQueueEntry *entry = data;

    g_free(entry->branch);
    g_free(entry->head);
    g_free(entry->base_ref);
    g_free(entry);
}

GPtrArray *forge_queue_entries(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(queue_entry_free);

    if (forge->ops->queue_entries && !forge->ops->queue_entries(forge, repo, entries, error))
        return NULL;
    return g_steal_pointer(&entries);
}

static GPtrArray *comment_array(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)forge_comment_free);
}

static int by_update(gconstpointer a, gconstpointer b)
{
    const ForgeComment *left = *(ForgeComment *const *)a;
    const ForgeComment *right = *(ForgeComment *const *)b;

    if (left->updated_ms != right->updated_ms)
        return left->updated_ms < right->updated_ms ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

/* An App is told its login but not its user id, so its comments are given the id that stands in. */
static gboolean mark_ours(Forge *forge, GPtrArray *comments, GError **error)
{
    if (!forge->config->forge.app_id || comments->len == 0)
        return TRUE;
    const ForgeUser *self = forge_self(forge, error);
    for (guint i = 0; self && i < comments->len; i++) {
        ForgeComment *comment = comments->pdata[i];
        if (g_strcmp0(comment->user.login, self->login) == 0)
            comment->user.id = self->id;
    }
    return self != NULL;
}

ForgeFeed *forge_comments(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 since_ms,
                          const char *tag, GError **error)
{
    g_autoptr(ForgeFeed) feed = g_new0(ForgeFeed, 1);

    feed->items = comment_array();
    if (!forge->ops->comments(forge, repo, kind, since_ms, tag, feed, error) ||
        !mark_ours(forge, feed->items, error))
        return NULL;
    g_ptr_array_sort(feed->items, by_update);
    return g_steal_pointer(&feed);
}

ForgeFeed *forge_pulls(Forge *forge, const char *repo, gint64 since_ms, const char *tag,
                       GError **error)
{
    g_autoptr(ForgeFeed) feed = g_new0(ForgeFeed, 1);

    feed->items = g_ptr_array_new_with_free_func((GDestroyNotify)forge_pull_free);
    if (!forge->ops->pulls(forge, repo, since_ms, tag, feed, error))
        return NULL;
    return g_steal_pointer(&feed);
}

GPtrArray *forge_reviews(Forge *forge, const char *repo, gint64 number, char **tag, GError **error)
{
    g_autoptr(GPtrArray) reviews = comment_array();

    if (forge->ops->reviews && !forge->ops->reviews(forge, repo, number, tag, reviews, error))
        return NULL;
    return g_steal_pointer(&reviews);
}

gboolean forge_date_inline_comment(Forge *forge, const char *repo, ForgeComment *comment,
                                   GError **error)
{
    gint64 submitted_ms = 0;

    if (!comment->review_id || comment->updated_ms == comment->created_ms ||
        !forge->ops->review_time)
        return TRUE;
    if (!forge->ops->review_time(forge, repo, comment->number, comment->review_id, &submitted_ms,
                                 error))
        return FALSE;
    /* A review and its comments are not stamped at once, so a second may end between them. */
    if (comment->updated_ms <= submitted_ms + 1000)
        comment->created_ms = comment->updated_ms;
    else
        comment->created_ms = MAX(comment->created_ms, submitted_ms);
    return TRUE;
}

ForgePull *forge_pull(Forge *forge, const char *repo, gint64 number, GError **error)
{
    return forge->ops->pull(forge, repo, number, error);
}

ForgePull *forge_issue(Forge *forge, const char *repo, gint64 number, GError **error)
{
    return forge->ops->issue(forge, repo, number, error);
}

gboolean forge_permission(Forge *forge, const char *repo, const char *login,
                          ForgePermission *permission, GError **error)
{
    *permission = login && !forge->ops->permission ? FORGE_ADMIN : FORGE_NO_ACCESS;
    return !login || !forge->ops->permission ||
           forge->ops->permission(forge, repo, login, permission, error);
}

gboolean forge_is_member(Forge *forge, const char *repo, const char *org, const char *team,
                         const char *login, gboolean *member, GError **error)
{
    *member = login && !forge->ops->membership;
    return !login || *member ||
           forge->ops->membership(forge, repo, org, team, login, member, error);
}

GStrv forge_labels(Forge *forge, const char *repo, GError **error)
{
    return forge->ops->labels(forge, repo, error);
}

GStrv forge_milestones(Forge *forge, const char *repo, GError **error)
{
    return forge->ops->milestones(forge, repo, error);
}

gboolean forge_find_comment(Forge *forge, const char *repo, gint64 number, const char *marker,
                            gint64 *id, GError **error)
{
    g_autoptr(GPtrArray) comments = comment_array();
    g_autofree char *ending = g_strstrip(g_strdup(marker));

    *id = 0;
    if (!forge->ops->conversation(forge, repo, number, comments, error) ||
        !mark_ours(forge, comments, error))
        return forge_note_failure(forge, FALSE);
    const ForgeUser *self = forge_self(forge, error);
    for (guint i = 0; self && !*id && i < comments->len; i++) {
        ForgeComment *comment = comments->pdata[i];
        /* Anyone can copy a marker. */
        if (comment->user.id == self->id && g_str_has_suffix(g_strchomp(comment->body), ending))
            *id = comment->id;
    }
    return self != NULL;
}
