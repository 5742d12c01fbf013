/* How long a forge's callers must wait, and the record of writes that decides it. */
#include "bot/forge/backend.h"

#include "bot/store/published.h"
#include "mpitally/util/clock.h"

#define LISTING_GAPS 30
#define LEAST_LISTING_MS 1000

/* The budget outlives the process, or a daemon that cron starts would get a new one each time. */
gboolean forge_load_write_times(Forge *forge, GError **error)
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
