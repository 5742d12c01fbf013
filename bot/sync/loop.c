/* Takes turns among the parts that talk to the forge. Final results go first, then the answers to
 * commands, then progress; they share one write gap, so whoever writes makes the others wait. */
#include "bot/sync/loop.h"

#include "bot/forge/statuses.h"
#include "bot/sync/outbox.h"
#include "bot/sync/poller.h"
#include "bot/sync/publisher.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

/* While it never rests, the health is written this often. */
#define HEALTH_MS 1000

struct ForgeSync {
    Store *store;
    gboolean dry_run;
    Forge *forge; /* it keeps the configuration alive for the others */
    Poller *poller;
    Outbox *outbox;
    Publisher *publisher;
    gboolean has_stepped; /* since the parts were made */
    char *health;         /* all that note_health last wrote, or NULL */
    gint64 health_due_ms;
};

static void note_number(Store *store, const char *key, gint64 value)
{
    g_autofree char *digits = g_strdup_printf("%" G_GINT64_FORMAT, value);
    store_meta_set(store, key, digits);
}

/* For `status`. It writes only a change, so that an idle step costs the disk nothing. */
static void note_health(ForgeSync *forge_sync)
{
    Store *store = forge_sync->store;
    ForgeAllowance allowance = forge_allowance(forge_sync->forge);
    gint64 polled_ms = poller_last_ms(forge_sync->poller);
    const char *failure = poller_error(forge_sync->poller);
    g_autofree char *health =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s",
                        allowance.remaining, allowance.reset_ms, polled_ms, failure ? failure : "");

    forge_sync->health_due_ms = clock_steady_ms() + HEALTH_MS;
    if (g_strcmp0(health, forge_sync->health) == 0)
        return;
    store_begin(store);
    if (allowance.limit) {
        note_number(store, "api.limit", allowance.limit);
        note_number(store, "api.remaining", allowance.remaining);
        note_number(store, "api.reset_ms", allowance.reset_ms);
    }
    if (polled_ms)
        note_number(store, "poll.last_ms", polled_ms);
    store_meta_set(store, "poll.error", failure);
    g_free(forge_sync->health);
    /* The parts that need the state have logged its failure already. */
    forge_sync->health = store_commit(store, NULL) ? g_steal_pointer(&health) : NULL;
}

static void drop_parts(ForgeSync *forge_sync)
{
    if (forge_sync->has_stepped)
        note_health(forge_sync);
    g_clear_pointer(&forge_sync->publisher, publisher_free);
    g_clear_pointer(&forge_sync->outbox, outbox_free);
    g_clear_pointer(&forge_sync->poller, poller_free);
    g_clear_pointer(&forge_sync->forge, forge_free);
}

gboolean forge_sync_reload(ForgeSync *forge_sync, Config *config, GError **error)
{
    Forge *forge = forge_new(config, forge_sync->store, forge_sync->dry_run, error);

    if (!forge)
        return FALSE;
    if (forge_sync->forge)
        forge_inherit_waits(forge, forge_sync->forge);
    drop_parts(forge_sync);
    forge_sync->forge = forge;
    forge_sync->poller = poller_new(config, forge_sync->store, forge);
    forge_sync->outbox = outbox_new(config, forge_sync->store, forge);
    forge_sync->publisher = publisher_new(config, forge_sync->store, forge);
    forge_sync->has_stepped = FALSE;
    return TRUE;
}

ForgeSync *forge_sync_new(Config *config, Store *store, gboolean dry_run, GError **error)
{
    g_autoptr(ForgeSync) forge_sync = g_new0(ForgeSync, 1);

    forge_sync->store = store;
    forge_sync->dry_run = dry_run;
    return forge_sync_reload(forge_sync, config, error) ? g_steal_pointer(&forge_sync) : NULL;
}

void forge_sync_free(ForgeSync *forge_sync)
{
    drop_parts(forge_sync);
    g_free(forge_sync->health);
    g_free(forge_sync);
}

void forge_sync_poll_soon(ForgeSync *forge_sync)
{
    poller_poll_soon(forge_sync->poller);
}

/* MIN would take a step twice. */
static gint64 sooner(gint64 a_ms, gint64 b_ms)
{
    return MIN(a_ms, b_ms);
}

static gint64 send_something(ForgeSync *forge_sync, gint64 now_ms)
{
    publisher_look(forge_sync->publisher);
    gint64 wait_ms = publisher_step(forge_sync->publisher, QUEUE_RESULTS);

    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, outbox_step(forge_sync->outbox, now_ms));
    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, publisher_step(forge_sync->publisher, QUEUE_RETRIES));
    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, publisher_step(forge_sync->publisher, QUEUE_PROGRESS));
    return wait_ms;
}

gint64 forge_sync_step(ForgeSync *forge_sync, gint64 now_ms)
{
    Forge *forge = forge_sync->forge;
    gint64 renew_ms = forge_wait_ms(forge);

    if (renew_ms == 0)
        renew_ms = forge_renew_tokens(forge);
    if (renew_ms == 0)
        return 0;
    gint64 poll_ms = forge_wait_ms(forge);
    if (poll_ms == 0)
        poll_ms = poller_step(forge_sync->poller, now_ms);
    gint64 send_ms = send_something(forge_sync, now_ms);
    gint64 pause_ms = forge_wait_ms(forge);
    gint64 wait_ms = MAX(pause_ms, MIN(renew_ms, MIN(poll_ms, send_ms)));

    forge_sync->has_stepped = TRUE;
    if (wait_ms > 0 || clock_steady_ms() >= forge_sync->health_due_ms)
        note_health(forge_sync);
    return wait_ms;
}

static ForgeSyncState replies_state(ForgeSync *forge_sync, GError **error)
{
    ForgeSyncState state = outbox_state(forge_sync->outbox, error);

    if (state != SYNC_BUSY ||
        forge_write_wait_ms(forge_sync->forge, FORGE_REPLY) <= SYNC_LONG_WAIT_MS)
        return state;
    error_service(error, "replies wait to be sent, but the forge's limit on writes is reached");
    return SYNC_STUCK;
}

ForgeSyncState forge_sync_state(ForgeSync *forge_sync, GError **error)
{
    GError *reasons[3] = {NULL};
    ForgeSyncState states[] = {
        poller_state(forge_sync->poller, &reasons[0]),
        publisher_state(forge_sync->publisher, &reasons[1]),
        replies_state(forge_sync, &reasons[2]),
    };
    gboolean busy = !forge_sync->has_stepped;
    g_autoptr(GError) reason = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(states); i++) {
        busy |= states[i] == SYNC_BUSY;
        if (!reason)
            reason = g_steal_pointer(&reasons[i]);
        g_clear_error(&reasons[i]);
    }
    if (busy && forge_wait_ms(forge_sync->forge) > SYNC_LONG_WAIT_MS) {
        g_autofree char *wait = text_duration(forge_wait_ms(forge_sync->forge));
        error_service(error, "the forge's rate limit holds for another %s", wait);
        return SYNC_STUCK;
    }
    if (busy || !reason)
        return busy ? SYNC_BUSY : SYNC_IDLE;
    error_service(error, "%s", reason->message);
    return SYNC_STUCK;
}
