/* Sends one write, once. It is recorded as unconfirmed before it goes, so after a crash or a lost
 * reply we know to look at the forge before trying again. */
#include "bot/sync/publisher_diff.h"
#include "mpitally/util/clock.h"

typedef struct {
    const PublishContext *publishing;
    const DirtySubject *subject;
    DiffWrite *write;
    Published *sent;
    RetryState *retry;
} SendContext;

static void set_text(char **field, const char *value)
{
    g_free(*field);
    *field = g_strdup(value);
}

static gboolean save_published(const SendContext *sending, GError **error)
{
    Store *store = sending->publishing->store;

    store_begin(store);
    published_put(store, forge_is_dry(sending->publishing->forge), sending->subject, sending->sent);
    return store_commit(store, error);
}

/* Whether this is the very write that is unconfirmed. */
static gboolean is_repeat(const SendContext *sending)
{
    return sending->sent->unconfirmed && g_str_equal(sending->sent->digest, sending->write->digest);
}

static gboolean record_intent(const SendContext *sending, GError **error)
{
    Published *sent = sending->sent;

    sent->was_green |= sent->state == STATUS_SUCCESS;
    sent->unconfirmed = TRUE;
    sent->sent_ms = clock_now_ms();
    sent->state = sending->write->state;
    set_text(&sent->digest, sending->write->digest);
    return save_published(sending, error);
}

static SendResult record_arrival(const SendContext *sending, GError **error)
{
    Published *sent = sending->sent;

    sent->unconfirmed = FALSE;
    sent->was_green = FALSE;
    sent->writes++;
    sent->state = sending->write->state;
    set_text(&sent->digest, sending->write->digest);
    return save_published(sending, error) ? SEND_DONE : SEND_FAILED;
}

static SendResult send_status(const SendContext *sending, GError **error)
{
    Forge *forge = sending->publishing->forge;
    const CommitStatus *status = sending->write->status;
    gboolean shown = FALSE;

    if (sending->sent->unconfirmed &&
        !forge_shows_status(forge, sending->subject->repo, status, &shown, error))
        return SEND_FAILED;
    /* Another status unconfirmed may have arrived, and counts towards the limit. */
    if (sending->sent->unconfirmed && !is_repeat(sending))
        sending->sent->writes++;
    if (!shown && !(record_intent(sending, error) &&
                    forge_post_status(forge, sending->subject->repo, status, error)))
        return SEND_FAILED;
    return record_arrival(sending, error);
}

/* A finished check run cannot start again, nor lose its annotations: another result needs another
 * run, and the forge shows the latest. */
static gboolean needs_new_check(const Published *sent, const CommitStatus *status)
{
    gboolean ended = sent->state != STATUS_PENDING;

    return !sent->external_id ||
           (ended && (sent->job_id != status->job_id || status->state == STATUS_PENDING));
}

static SendResult send_check(const SendContext *sending, GError **error)
{
    Forge *forge = sending->publishing->forge;
    const char *repo = sending->subject->repo;
    const CommitStatus *status = sending->write->status;
    Published *sent = sending->sent;
    CheckRun run = {
        .external_id = sent->external_id, .id = sent->forge_id, .annotations = sent->annotations};

    if (!forge_takes_checks(forge, repo))
        return SEND_DONE;
    if (sent->unconfirmed && sent->external_id &&
        !forge_find_check(forge, repo, status, &run, error))
        return SEND_FAILED;
    if (run.shown && is_repeat(sending)) {
        sent->forge_id = run.id;
        sent->annotations = run.annotations;
        return record_arrival(sending, error);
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
    if (!record_intent(sending, error))
        return SEND_FAILED;
    if (!forge_put_check(forge, repo, status, &run, &failure)) {
        if (run.id && forge_error_is(failure, FORGE_GONE)) {
            set_text(&sent->external_id, NULL);
            return SEND_MORE;
        }
        g_propagate_error(error, g_steal_pointer(&failure));
        return SEND_FAILED;
    }
    sent->forge_id = run.id;
    sent->annotations = run.annotations;
    return record_arrival(sending, error);
}

/* Returns SEND_MORE, with a wait, while a comment unconfirmed may yet turn up in the list. */
static SendResult create_comment(const SendContext *sending, GError **error)
{
    Forge *forge = sending->publishing->forge;
    DiffWrite *write = sending->write;
    Published *sent = sending->sent;
    g_autoptr(GError) failure = NULL;

    if (sent->unconfirmed && !sending->retry->has_waited &&
        forge_caps(&sending->publishing->config->forge)->is_remote) {
        sending->retry->backoff.due_ms = clock_steady_ms() + forge_listing_lag_ms(forge);
        sending->retry->has_waited = TRUE;
        return SEND_MORE;
    }
    if (!record_intent(sending, error))
        return SEND_FAILED;
    sending->retry->has_waited = FALSE;
    sent->forge_id = forge_create_comment(forge, sending->subject->repo, sending->subject->pr,
                                          write->body, &failure);
    if (sent->forge_id)
        return record_arrival(sending, error);
    if (!forge_error_is(failure, FORGE_MAYBE)) {
        sent->unconfirmed = FALSE;
        sent->state = STATUS_NONE;
        set_text(&sent->digest, "");
        save_published(sending, NULL);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return SEND_FAILED;
}

static SendResult edit_comment(const SendContext *sending, GError **error)
{
    Published *sent = sending->sent;
    g_autoptr(GError) failure = NULL;

    if (!record_intent(sending, error))
        return SEND_FAILED;
    if (forge_edit_comment(sending->publishing->forge, sending->subject->repo, sending->subject->pr,
                           sent->forge_id, sending->write->body, &failure))
        return record_arrival(sending, error);

    /* It was deleted, or belongs to the account of an earlier token: look for it again. */
    if (forge_error_is(failure, FORGE_GONE) || forge_error_is(failure, FORGE_REFUSED)) {
        sent->forge_id = 0;
        sent->unconfirmed = FALSE;
        set_text(&sent->digest, "");
        save_published(sending, NULL);
        if (!sending->retry->has_looked_again) {
            sending->retry->has_looked_again = TRUE;
            return SEND_MORE;
        }
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return SEND_FAILED;
}

/* A dry run has written nothing that could be found. */
static gboolean find_comment(const SendContext *sending, const char *ending, gint64 *id,
                             GError **error)
{
    Forge *forge = sending->publishing->forge;

    return forge_is_dry(forge) || forge_find_comment(forge, sending->subject->repo,
                                                     sending->subject->pr, ending, id, error);
}

static SendResult send_comment(const SendContext *sending, GError **error)
{
    g_autofree char *marker = diff_marker(sending->publishing->config);
    Published *sent = sending->sent;
    gint64 same = 0;

    /* Also the first time, since a site that has lost its state still has its comment. */
    if (!sent->forge_id && !find_comment(sending, marker, &sent->forge_id, error))
        return SEND_FAILED;
    if (sent->forge_id && is_repeat(sending) &&
        !find_comment(sending, sending->write->body, &same, error))
        return SEND_FAILED;
    if (same && same == sent->forge_id)
        return record_arrival(sending, error);
    return sent->forge_id ? edit_comment(sending, error) : create_comment(sending, error);
}

SendResult diff_deliver(const PublishContext *publishing, const DirtySubject *subject,
                        DiffWrite *write, RetryState *retry, GError **error)
{
    static SendResult (*const senders[])(const SendContext *,
                                         GError **) = {[PUBLISHED_STATUS] = send_status,
                                                       [PUBLISHED_CHECK] = send_check,
                                                       [PUBLISHED_COMMENT] = send_comment};
    SendContext sending = {publishing, subject, write, write->sent, retry};

    return senders[write->sent->kind](&sending, error);
}

gboolean diff_abandon(const PublishContext *publishing, const DirtySubject *subject,
                      DiffWrite *write, GError **error)
{
    SendContext sending = {publishing, subject, write, write->sent, NULL};
    return record_arrival(&sending, error) == SEND_DONE;
}
