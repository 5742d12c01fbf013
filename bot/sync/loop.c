/* Takes turns among the parts that talk to the forge. Final results go first, then the answers to
 * commands, then progress; they share one write gap, so whoever writes makes the others wait. */
#include "bot/sync/loop.h"

#include "bot/forge/statuses.h"
#include "bot/sync/outbox.h"
#include "bot/sync/poller.h"
#include "bot/sync/publisher.h"
#include "bot/util/backoff.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

/* While it never rests, the health is written this often. */
#define HEALTH_MS 1000

struct Liaison {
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
static void note_health(Liaison *liaison)
{
    Store *store = liaison->store;
    ForgeAllowance allowance = forge_allowance(liaison->forge);
    gint64 polled_ms = poller_last_ms(liaison->poller);
    const char *failure = poller_error(liaison->poller);
    g_autofree char *health =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s",
                        allowance.remaining, allowance.reset_ms, polled_ms, failure ? failure : "");

    liaison->health_due_ms = clock_steady_ms() + HEALTH_MS;
    if (g_strcmp0(health, liaison->health) == 0)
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
    g_free(liaison->health);
    /* The parts that need the state have logged its failure already. */
    liaison->health = store_commit(store, NULL) ? g_steal_pointer(&health) : NULL;
}

static void drop_parts(Liaison *liaison)
{
    if (liaison->has_stepped)
        note_health(liaison);
    g_clear_pointer(&liaison->publisher, publisher_free);
    g_clear_pointer(&liaison->outbox, outbox_free);
    g_clear_pointer(&liaison->poller, poller_free);
    g_clear_pointer(&liaison->forge, forge_free);
}

gboolean liaison_reload(Liaison *liaison, Config *config, GError **error)
{
    Forge *forge = forge_new(config, liaison->store, liaison->dry_run, error);

    if (!forge)
        return FALSE;
    if (liaison->forge)
        forge_inherit_waits(forge, liaison->forge);
    drop_parts(liaison);
    liaison->forge = forge;
    liaison->poller = poller_new(config, liaison->store, forge);
    liaison->outbox = outbox_new(config, liaison->store, forge);
    liaison->publisher = publisher_new(config, liaison->store, forge);
    liaison->has_stepped = FALSE;
    return TRUE;
}

Liaison *liaison_new(Config *config, Store *store, gboolean dry_run, GError **error)
{
    g_autoptr(Liaison) liaison = g_new0(Liaison, 1);

    liaison->store = store;
    liaison->dry_run = dry_run;
    return liaison_reload(liaison, config, error) ? g_steal_pointer(&liaison) : NULL;
}

void liaison_free(Liaison *liaison)
{
    if (!liaison)
        return;
    drop_parts(liaison);
    g_free(liaison->health);
    g_free(liaison);
}

void liaison_poll_soon(Liaison *liaison)
{
    poller_poll_soon(liaison->poller);
}

/* MIN would take a step twice. */
static gint64 sooner(gint64 a_ms, gint64 b_ms)
{
    return MIN(a_ms, b_ms);
}

static gint64 send_something(Liaison *liaison, gint64 now_ms)
{
    publisher_look(liaison->publisher);
    gint64 wait_ms = publisher_step(liaison->publisher, LANE_RESULTS);

    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, outbox_step(liaison->outbox, now_ms));
    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, publisher_step(liaison->publisher, LANE_RETRIES));
    if (wait_ms > 0)
        wait_ms = sooner(wait_ms, publisher_step(liaison->publisher, LANE_PROGRESS));
    return wait_ms;
}

gint64 liaison_step(Liaison *liaison, gint64 now_ms)
{
    Forge *forge = liaison->forge;
    gint64 renew_ms = forge_wait_ms(forge);

    if (renew_ms == 0)
        renew_ms = forge_renew_tokens(forge);
    if (renew_ms == 0)
        return 0;
    gint64 poll_ms = forge_wait_ms(forge);
    if (poll_ms == 0)
        poll_ms = poller_step(liaison->poller, now_ms);
    gint64 send_ms = send_something(liaison, now_ms);
    gint64 pause_ms = forge_wait_ms(forge);
    gint64 wait_ms = MAX(pause_ms, MIN(renew_ms, MIN(poll_ms, send_ms)));

    liaison->has_stepped = TRUE;
    if (wait_ms > 0 || clock_steady_ms() >= liaison->health_due_ms)
        note_health(liaison);
    return wait_ms;
}

static LiaisonState replies_state(Liaison *liaison, GError **error)
{
    LiaisonState state = outbox_state(liaison->outbox, error);

    if (state != LIAISON_BUSY ||
        forge_write_wait_ms(liaison->forge, FORGE_REPLY) <= LIAISON_LONG_WAIT_MS)
        return state;
    error_service(error, "replies wait to be sent, but the forge's limit on writes is reached");
    return LIAISON_STUCK;
}

LiaisonState liaison_state(Liaison *liaison, GError **error)
{
    GError *reasons[3] = {NULL};
    LiaisonState states[] = {
        poller_state(liaison->poller, &reasons[0]),
        publisher_state(liaison->publisher, &reasons[1]),
        replies_state(liaison, &reasons[2]),
    };
    gboolean busy = !liaison->has_stepped;
    g_autoptr(GError) reason = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(states); i++) {
        busy |= states[i] == LIAISON_BUSY;
        if (!reason)
            reason = g_steal_pointer(&reasons[i]);
        g_clear_error(&reasons[i]);
    }
    if (busy && forge_wait_ms(liaison->forge) > LIAISON_LONG_WAIT_MS) {
        g_autofree char *wait = text_duration(forge_wait_ms(liaison->forge));
        error_service(error, "the forge's rate limit holds for another %s", wait);
        return LIAISON_STUCK;
    }
    if (busy || !reason)
        return busy ? LIAISON_BUSY : LIAISON_IDLE;
    error_service(error, "%s", reason->message);
    return LIAISON_STUCK;
}
