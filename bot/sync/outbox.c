/* Sends the writes that happen once. All but a reply are harmless to repeat; a reply carries a
 * marker, by which it is looked for before it is sent again. */
#include "bot/sync/outbox.h"

#include "bot/forge/statuses.h"
#include "bot/store/outbox.h"
#include "bot/util/backoff_table.h"
#include "bot/util/log.h"
#include "bot/util/reply.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define GIVE_UP_MS ((gint64)24 * 3600 * 1000)
#define MAX_REPLY_BYTES (FORGE_MAX_COMMENT_BYTES - 1000)

struct Outbox {
    const Config *config;
    Store *store;
    Forge *forge;
    Retry loading;
    GHashTable *retries;
    GHashTable *looks; /* of Retry too: when a reply that was not found is looked for again */
};

Outbox *outbox_new(const Config *config, Store *store, Forge *forge)
{
    Outbox *outbox = g_new(Outbox, 1);

    *outbox = (Outbox){config, store, forge, .retries = retries_new(), .looks = retries_new()};
    return outbox;
}

void outbox_free(Outbox *outbox)
{
    if (!outbox)
        return;
    retry_clear(&outbox->loading);
    g_hash_table_unref(outbox->retries);
    g_hash_table_unref(outbox->looks);
    g_free(outbox);
}

static gboolean post_reply(Outbox *outbox, const QueuedWrite *queued, const char *body,
                           GError **error)
{
    queued_write_set_attempted(outbox->store, queued->id, TRUE);
    if (!store_check(outbox->store, error))
        return FALSE;
    crash_point();
    if (forge_create_comment(outbox->forge, queued->repo, queued->number, body, error))
        return TRUE;
    if (!forge_error_is(*error, FORGE_MAYBE))
        queued_write_set_attempted(outbox->store, queued->id, FALSE);
    return FALSE;
}

/* Returns FALSE without an error where it is too early to say that an earlier try was lost. */
static gboolean send_reply(Outbox *outbox, const QueuedWrite *queued, GError **error)
{
    g_autofree char *state_id = store_meta_get(outbox->store, "id");
    g_autofree char *marker = g_strdup_printf("<!-- mpitally reply %s %" G_GINT64_FORMAT " -->",
                                              state_id ? state_id : "", queued->id);
    g_autofree char *text = text_clip(queued->write.text, -1, MAX_REPLY_BYTES);
    g_autoptr(GString) body = g_string_new(NULL);
    gint64 found = 0;

    if (*text == '-')
        reply_append(body, "%s did not carry out:\n\n", outbox->config->site);
    g_string_append_printf(body, "%s\n%s", g_strchug(text), marker);
    if (queued->attempted &&
        !forge_find_comment(outbox->forge, queued->repo, queued->number, marker, &found, error))
        return FALSE;
    if (queued->attempted && !found && !retries_find(outbox->looks, queued->id)) {
        retries_get(outbox->looks, queued->id)->backoff.due_ms =
            clock_steady_ms() + forge_listing_lag_ms(outbox->forge);
        return FALSE;
    }
    g_hash_table_remove(outbox->looks, &queued->id);
    return found || post_reply(outbox, queued, body->str, error);
}

static gboolean send_reaction(Outbox *outbox, const QueuedWrite *queued, GError **error)
{
    if (!queued_write_had_success(outbox->store, queued))
        return store_check(outbox->store, error);
    return forge_react(outbox->forge, queued->repo, (ForgeCommentKind)queued->source,
                       queued->source_id, "+1", error);
}

static gboolean send_write(Outbox *outbox, const QueuedWrite *queued, GError **error)
{
    const Write *write = &queued->write;
    Forge *forge = outbox->forge;

    switch (write->kind) {
    case WRITE_LABEL:
        return forge_set_label(forge, queued->repo, queued->number, write->text, write->present,
                               error);
    case WRITE_MILESTONE:
        return forge_set_milestone(forge, queued->repo, queued->number, write->text, error);
    case WRITE_ASSIGNEE:
        return forge_set_assignee(forge, queued->repo, queued->number, write->text, write->present,
                                  error);
    case WRITE_REVIEWER:
        return forge_request_review(forge, queued->repo, queued->number, write->text, error);
    case WRITE_REACTION:
        return send_reaction(outbox, queued, error);
    default:
        return send_reply(outbox, queued, error);
    }
}

/* refusal is NULL where it was sent. */
static void finish(Outbox *outbox, const QueuedWrite *queued, const char *refusal, GError **error)
{
    store_begin(outbox->store);
    if (refusal && queued->command_id) {
        g_autofree char *detail = reply_format("The forge did not make the change: %s", refusal);
        g_autofree char *command = reply_format("- %s: ", queued->command_text);
        g_autofree char *line = g_strconcat(command, detail, "\n", NULL);
        inbox_settle(outbox->store, queued->command_id, OUTCOME_REFUSED, detail);
        queued_write_add_to_reply(outbox->store, queued, line);
    } else if (!refusal && queued->write.kind == WRITE_MILESTONE && !forge_is_dry(outbox->forge)) {
        queued_write_note_milestone(outbox->store, queued);
    }
    queued_write_finish(outbox->store, queued);
    store_commit(outbox->store, error);
}

/* While we have no access to the repository, every write is refused, whatever it is. */
static gboolean is_refusal(const Outbox *outbox, const QueuedWrite *queued, const GError *error)
{
    if (!forge_error_is(error, FORGE_REFUSED) && !forge_error_is(error, FORGE_GONE))
        return FALSE;
    g_autoptr(ForgeRepo) repo = forge_repo(outbox->forge, queued->repo, NULL);
    return repo != NULL;
}

static gboolean is_hopeless(const Outbox *outbox, const QueuedWrite *queued, const GError *error,
                            gint64 now_ms)
{
    const Retry *retry = retries_find(outbox->retries, queued->id);
    Backoff backoff = retry ? retry->backoff : (Backoff){0};

    /* This failure counts too: `serve --until-idle` makes no try after the one that gets stuck. */
    backoff_fail(&backoff);
    return is_refusal(outbox, queued, error) ||
           (backoff_is_stuck(&backoff) && now_ms - queued->created_ms > GIVE_UP_MS);
}

static void try_write(Outbox *outbox, const QueuedWrite *queued, gint64 now_ms)
{
    g_autofree char *where = g_strdup_printf("%s#%" G_GINT64_FORMAT, queued->repo, queued->number);
    g_autoptr(GError) error = NULL;
    g_autoptr(GError) refusal = NULL;

    if (!send_write(outbox, queued, &error) && !error)
        return;
    if (error && is_hopeless(outbox, queued, error, now_ms)) {
        refusal = g_steal_pointer(&error);
        log_line("%s: %s", where, refusal->message);
    }
    if (!error)
        finish(outbox, queued, refusal ? refusal->message : NULL, &error);
    if (error && forge_wait_ms(outbox->forge) == 0)
        retry_fail(retries_get(outbox->retries, queued->id),
                   g_strdup_printf("%s: %s", where, error->message));
}

/* Without the writes for repositories that have left the configuration. */
static GPtrArray *load_ready(Outbox *outbox, GError **error)
{
    g_autoptr(GPtrArray) ready = queued_writes_ready(outbox->store, forge_is_dry(outbox->forge));

    for (guint i = ready->len; i-- > 0;)
        if (!config_find_repo(outbox->config, ((const QueuedWrite *)ready->pdata[i])->repo))
            g_ptr_array_remove_index(ready, i);
    return store_check(outbox->store, error) ? g_steal_pointer(&ready) : NULL;
}

static void forget_the_finished(Outbox *outbox, const GPtrArray *ready)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(gint64));

    for (guint i = 0; i < ready->len; i++)
        g_array_append_val(ids, ((const QueuedWrite *)ready->pdata[i])->id);
    retries_keep(outbox->retries, ids);
    retries_keep(outbox->looks, ids);
}

gint64 outbox_step(Outbox *outbox, gint64 now_ms)
{
    gint64 wait_ms = forge_write_wait_ms(outbox->forge, FORGE_REPLY);

    if (wait_ms > 0)
        return wait_ms;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) ready = load_ready(outbox, &error);
    if (!ready) {
        retry_fail(&outbox->loading, g_strdup(error->message));
        return backoff_wait_ms(&outbox->loading.backoff);
    }
    retry_clear(&outbox->loading);
    forget_the_finished(outbox, ready);

    wait_ms = WAIT_FOREVER_MS;
    for (guint i = 0; i < ready->len && wait_ms > 0; i++) {
        const QueuedWrite *queued = ready->pdata[i];
        gint64 own_ms = MAX(retries_wait_ms(outbox->retries, queued->id),
                            retries_wait_ms(outbox->looks, queued->id));
        if (own_ms == 0)
            try_write(outbox, queued, now_ms);
        wait_ms = MIN(wait_ms, own_ms);
    }
    return wait_ms;
}

ForgeSyncState outbox_state(Outbox *outbox, GError **error)
{
    g_autoptr(GPtrArray) ready = load_ready(outbox, error);
    const Retry *retry = NULL;

    if (!ready)
        return SYNC_STUCK;
    for (guint i = 0; i < ready->len; i++) {
        retry = retries_find(outbox->retries, ((const QueuedWrite *)ready->pdata[i])->id);
        if (!retry || !backoff_is_stuck(&retry->backoff))
            return SYNC_BUSY;
    }
    if (!retry)
        return SYNC_IDLE;
    error_service(error, "%s", retry->error);
    return SYNC_STUCK;
}
