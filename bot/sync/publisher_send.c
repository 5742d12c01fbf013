/* Sends one write, once. It is recorded as in doubt before it goes, so after a crash or a lost
 * reply we know to look at the forge before trying again. */
#include "bot/sync/publisher_diff.h"
#include "mpitally/util/clock.h"

typedef struct {
    const PublishContext *channel;
    const DirtyPull *pull;
    Write *write;
    Sent *sent;
    RetryState *effort;
} SendContext;

static void set_text(char **field, const char *value)
{
    g_free(*field);
    *field = g_strdup(value);
}

static gboolean save(const SendContext *errand, GError **error)
{
    Store *store = errand->channel->store;

    store_begin(store);
    sent_put(store, forge_is_dry(errand->channel->forge), errand->pull, errand->sent);
    return store_commit(store, error);
}

/* Whether this is the very write that is in doubt. */
static gboolean is_repeat(const SendContext *errand)
{
    return errand->sent->doubt && g_str_equal(errand->sent->digest, errand->write->digest);
}

static gboolean record_intent(const SendContext *errand, GError **error)
{
    Sent *sent = errand->sent;

    sent->was_green |= g_str_equal(sent->state, "success");
    sent->doubt = TRUE;
    sent->sent_ms = clock_now_ms();
    set_text(&sent->state, errand->write->state);
    set_text(&sent->digest, errand->write->digest);
    return save(errand, error);
}

static SendResult record_arrival(const SendContext *errand, GError **error)
{
    Sent *sent = errand->sent;

    sent->doubt = FALSE;
    sent->was_green = FALSE;
    sent->writes++;
    set_text(&sent->state, errand->write->state);
    set_text(&sent->digest, errand->write->digest);
    return save(errand, error) ? DELIVERY_DONE : DELIVERY_FAILED;
}

static SendResult send_status(const SendContext *errand, GError **error)
{
    Forge *forge = errand->channel->forge;
    const CommitStatus *status = errand->write->status;
    gboolean shown = FALSE;

    if (errand->sent->doubt &&
        !forge_shows_status(forge, errand->pull->repo, status, &shown, error))
        return DELIVERY_FAILED;
    /* Another status in doubt may have arrived, and counts towards the limit. */
    if (errand->sent->doubt && !is_repeat(errand))
        errand->sent->writes++;
    if (!shown && !(record_intent(errand, error) &&
                    forge_post_status(forge, errand->pull->repo, status, error)))
        return DELIVERY_FAILED;
    return record_arrival(errand, error);
}

/* A finished check run cannot start again, nor lose its annotations: another result needs another
 * run, and the forge shows the latest. */
static gboolean needs_new_check(const Sent *sent, const CommitStatus *status)
{
    gboolean ended = !g_str_equal(sent->state, "pending");

    return !sent->external_id ||
           (ended && (sent->job_id != status->job_id || g_str_equal(status->state, "pending")));
}

static SendResult send_check(const SendContext *errand, GError **error)
{
    Forge *forge = errand->channel->forge;
    const char *repo = errand->pull->repo;
    const CommitStatus *status = errand->write->status;
    Sent *sent = errand->sent;
    CheckRun run = {
        .external_id = sent->external_id, .id = sent->forge_id, .annotations = sent->annotations};

    if (!forge_takes_checks(forge, repo))
        return DELIVERY_DONE;
    if (sent->doubt && sent->external_id && !forge_find_check(forge, repo, status, &run, error))
        return DELIVERY_FAILED;
    if (run.shown && is_repeat(errand)) {
        sent->forge_id = run.id;
        sent->annotations = run.annotations;
        return record_arrival(errand, error);
    }
    if (needs_new_check(sent, status)) {
        g_free(sent->external_id);
        sent->external_id = g_uuid_string_random();
        run = (CheckRun){.external_id = sent->external_id};
    }
    sent->job_id = status->job_id;
    sent->forge_id = run.id;
    sent->annotations = run.annotations;

    g_autoptr(GError) failure = NULL;
    if (!record_intent(errand, error))
        return DELIVERY_FAILED;
    if (!forge_put_check(forge, repo, status, &run, &failure)) {
        if (run.id && forge_error_is(failure, FORGE_GONE)) {
            set_text(&sent->external_id, NULL);
            return DELIVERY_MORE;
        }
        g_propagate_error(error, g_steal_pointer(&failure));
        return DELIVERY_FAILED;
    }
    sent->forge_id = run.id;
    sent->annotations = run.annotations;
    return record_arrival(errand, error);
}

/* Returns DELIVERY_MORE, with a wait, while a comment in doubt may yet turn up in the list. */
static SendResult create_comment(const SendContext *errand, GError **error)
{
    Forge *forge = errand->channel->forge;
    Write *write = errand->write;
    Sent *sent = errand->sent;
    g_autoptr(GError) failure = NULL;

    if (sent->doubt && !errand->effort->has_waited && forge_kind(forge) != FORGE_LOCAL) {
        errand->effort->backoff.due_ms = clock_steady_ms() + forge_listing_lag_ms(forge);
        errand->effort->has_waited = TRUE;
        return DELIVERY_MORE;
    }
    if (!record_intent(errand, error))
        return DELIVERY_FAILED;
    errand->effort->has_waited = FALSE;
    sent->forge_id = forge_create_comment(forge, errand->pull->repo, errand->pull->number,
                                          write->body, &failure);
    if (sent->forge_id)
        return record_arrival(errand, error);
    if (!forge_error_is(failure, FORGE_MAYBE)) {
        sent->doubt = FALSE;
        set_text(&sent->state, "");
        set_text(&sent->digest, "");
        save(errand, NULL);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return DELIVERY_FAILED;
}

static SendResult edit_comment(const SendContext *errand, GError **error)
{
    Sent *sent = errand->sent;
    g_autoptr(GError) failure = NULL;

    if (!record_intent(errand, error))
        return DELIVERY_FAILED;
    if (forge_edit_comment(errand->channel->forge, errand->pull->repo, errand->pull->number,
                           sent->forge_id, errand->write->body, &failure))
        return record_arrival(errand, error);

    /* It was deleted, or belongs to the account of an earlier token: look for it again. */
    if (forge_error_is(failure, FORGE_GONE) || forge_error_is(failure, FORGE_REFUSED)) {
        sent->forge_id = 0;
        sent->doubt = FALSE;
        set_text(&sent->digest, "");
        save(errand, NULL);
        if (!errand->effort->has_looked_again) {
            errand->effort->has_looked_again = TRUE;
            return DELIVERY_MORE;
        }
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return DELIVERY_FAILED;
}

/* A dry run has written nothing that could be found. */
static gboolean find(const SendContext *errand, const char *ending, gint64 *id, GError **error)
{
    Forge *forge = errand->channel->forge;

    return forge_is_dry(forge) ||
           forge_find_comment(forge, errand->pull->repo, errand->pull->number, ending, id, error);
}

static SendResult send_comment(const SendContext *errand, GError **error)
{
    g_autofree char *marker = diff_marker(errand->channel->config);
    Sent *sent = errand->sent;
    gint64 same = 0;

    /* Also the first time, since a site that has lost its state still has its comment. */
    if (!sent->forge_id && !find(errand, marker, &sent->forge_id, error))
        return DELIVERY_FAILED;
    if (sent->forge_id && is_repeat(errand) && !find(errand, errand->write->body, &same, error))
        return DELIVERY_FAILED;
    if (same && same == sent->forge_id)
        return record_arrival(errand, error);
    return sent->forge_id ? edit_comment(errand, error) : create_comment(errand, error);
}

SendResult diff_deliver(const PublishContext *channel, const DirtyPull *pull, Write *write,
                        RetryState *effort, GError **error)
{
    static SendResult (*const senders[])(const SendContext *, GError **) = {
        [SENT_STATUS] = send_status, [SENT_CHECK] = send_check, [SENT_COMMENT] = send_comment};
    SendContext errand = {channel, pull, write, write->sent, effort};

    return senders[write->sent->kind](&errand, error);
}

gboolean diff_abandon(const PublishContext *channel, const DirtyPull *pull, Write *write,
                      GError **error)
{
    SendContext errand = {channel, pull, write, write->sent, NULL};
    return record_arrival(&errand, error) == DELIVERY_DONE;
}
