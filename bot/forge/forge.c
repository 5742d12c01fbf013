/* Opening a forge, its rate limit, and the calls that read. */
#include "bot/forge/backend.h"

#include <string.h>

#include "bot/forge/rest.h"
#include "bot/store/published.h"
#include "mpitally/util/clock.h"

#define LISTING_GAPS 30
#define LEAST_LISTING_MS 1000

static const ForgeOps *const kinds[] = {
    [FORGE_GITHUB] = &forge_github,
    [FORGE_GITEA] = &forge_gitea,
    [FORGE_LOCAL] = &forge_local,
};

G_DEFINE_QUARK(mpitally_forge_error, forge_error)

gboolean forge_error_is(const GError *error, ForgeErrorCode code)
{
    return error && (error->domain == FORGE_ERROR ? error->code : FORGE_LATER) == (int)code;
}

gboolean forge_fail(GError **error, ForgeErrorCode code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(FORGE_ERROR, code, format, args));
    va_end(args);
    return FALSE;
}

/* The budget outlives the process, or a daemon that cron starts would get a new one each time. */
static gboolean recall_writes(Forge *forge, GError **error)
{
    gint64 now_ms = clock_now_ms();
    gint64 tick_ms = clock_steady_ms();
    g_autoptr(GArray) times = published_write_times(forge->store, now_ms - HOUR_MS, now_ms);

    for (guint i = 0; i < times->len; i++) {
        gint64 then_ms = tick_ms - (now_ms - g_array_index(times, gint64, i));
        rate_limit_tried(&forge->rate_limit, then_ms);
        rate_limit_count(&forge->rate_limit, then_ms);
    }
    return store_check(forge->store, error);
}

Forge *forge_new(Config *config, Store *store, gboolean dry_run, GError **error)
{
    const ForgeConfig *settings = &config->forge;
    g_autoptr(Forge) forge = g_new0(Forge, 1);
    gboolean costly = !dry_run && settings->kind != FORGE_LOCAL;

    forge->ops = kinds[settings->kind];
    forge->config = config_ref(config);
    forge->store = store;
    forge->dry_run = dry_run;
    rate_limit_init(&forge->rate_limit, costly ? settings->write_gap_ms : 0,
                    costly && settings->kind == FORGE_GITHUB ? settings->writes_per_hour : 0);
    if (settings->kind != FORGE_LOCAL) {
        forge->rest = rest_new(settings, error);
        if (!forge->rest)
            return NULL;
    }
    if (store && forge->rate_limit.per_hour && !recall_writes(forge, error))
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

ForgeKind forge_kind(const Forge *forge)
{
    return forge->config->forge.kind;
}

gboolean forge_is_dry(const Forge *forge)
{
    return forge->dry_run;
}

gint64 forge_wait_ms(const Forge *forge)
{
    return rate_limit_pause_ms(&forge->rate_limit, clock_steady_ms());
}

gint64 forge_write_wait_ms(const Forge *forge, ForgeUrgency urgency)
{
    return rate_limit_write_wait_ms(&forge->rate_limit, urgency, clock_steady_ms());
}

gint64 forge_write_gap_ms(const Forge *forge)
{
    return forge->rate_limit.gap_ms;
}

gint64 forge_listing_lag_ms(const Forge *forge)
{
    return MAX(LISTING_GAPS * forge->rate_limit.gap_ms, LEAST_LISTING_MS);
}

void forge_inherit_waits(Forge *forge, const Forge *old)
{
    if (g_strcmp0(forge->config->forge.url, old->config->forge.url) != 0)
        return;
    forge->rate_limit.pause_ends_ms = old->rate_limit.pause_ends_ms;
    forge->rate_limit.gap_ends_ms = old->rate_limit.gap_ends_ms;
}

void forge_note_write(Forge *forge, gboolean charged)
{
    rate_limit_tried(&forge->rate_limit, clock_steady_ms());
    if (!charged || !forge->rate_limit.per_hour)
        return;
    rate_limit_count(&forge->rate_limit, clock_steady_ms());
    published_add_write_time(forge->store, clock_now_ms(), HOUR_MS);
    /* The write did happen, and the caller's own record of it will meet the same failure. */
    store_check(forge->store, NULL);
}

gboolean forge_note_failure(Forge *forge, gboolean done)
{
    if (!done)
        forge_note_write(forge, FALSE);
    return done;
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
    *permission = FORGE_NO_ACCESS;
    return !login || forge->ops->permission(forge, repo, login, permission, error);
}

gboolean forge_in_org(Forge *forge, const char *repo, const char *org, const char *login,
                      gboolean *member, GError **error)
{
    return forge_in_team(forge, repo, org, NULL, login, member, error);
}

gboolean forge_in_team(Forge *forge, const char *repo, const char *org, const char *team,
                       const char *login, gboolean *member, GError **error)
{
    *member = FALSE;
    return !login || forge->ops->membership(forge, repo, org, team, login, member, error);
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

void forge_repo_free(ForgeRepo *repo)
{
    if (!repo)
        return;
    g_free(repo->clone_url);
    g_free(repo);
}

void forge_comment_free(ForgeComment *comment)
{
    if (!comment)
        return;
    g_free(comment->user.login);
    g_free(comment->body);
    g_free(comment->head);
    g_free(comment);
}

void forge_pull_free(ForgePull *pull)
{
    if (!pull)
        return;
    g_free(pull->title);
    g_free(pull->body);
    g_free(pull->author.login);
    g_free(pull->url);
    g_free(pull->milestone);
    g_free(pull->head);
    g_free(pull->head_ref);
    g_free(pull->head_clone_url);
    g_free(pull->base_ref);
    g_free(pull);
}

void forge_feed_free(ForgeFeed *feed)
{
    if (!feed)
        return;
    g_ptr_array_unref(feed->items);
    g_free(feed->tag);
    g_free(feed);
}
