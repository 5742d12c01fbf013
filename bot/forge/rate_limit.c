/* The write gap, the budgets of a minute and an hour, and the pauses that a forge asks for. */
#include "bot/forge/rate_limit.h"

#include "mpitally/util/backoff.h"

/* GitHub allows 80 writes a minute beside its 500 an hour. */
#define MINUTE_PERCENT 16

/* How much of a budget may be spent before writes of each urgency have to wait. */
static const int share_percent[] = {[FORGE_FINAL] = 100, [FORGE_REPLY] = 85, [FORGE_PROGRESS] = 50};

void rate_limit_init(RateLimit *rate_limit, gint64 gap_ms, int per_hour)
{
    *rate_limit = (RateLimit){.gap_ms = gap_ms,
                              .per_hour = per_hour,
                              .counted = g_array_new(FALSE, FALSE, sizeof(gint64))};
}

void rate_limit_clear(RateLimit *rate_limit)
{
    g_clear_pointer(&rate_limit->counted, g_array_unref);
}

void rate_limit_tried(RateLimit *rate_limit, gint64 now_ms)
{
    rate_limit->gap_ends_ms = now_ms + rate_limit->gap_ms;
}

void rate_limit_count(RateLimit *rate_limit, gint64 now_ms)
{
    guint old = 0;

    if (!rate_limit->per_hour)
        return;
    while (old < rate_limit->counted->len &&
           g_array_index(rate_limit->counted, gint64, old) < now_ms - HOUR_MS)
        old++;
    if (old)
        g_array_remove_range(rate_limit->counted, 0, old);
    g_array_append_val(rate_limit->counted, now_ms);
}

void rate_limit_pause(RateLimit *rate_limit, gint64 wait_ms, gint64 now_ms)
{
    if (wait_ms <= 0) {
        wait_ms =
            backoff_delay_ms(++rate_limit->unexplained_limits, MINUTE_MS, HOUR_MS + MINUTE_MS);
    }
    /* No limit lasts over an hour, so a longer wait is a mistake that must not stop us for good. */
    rate_limit->pause_ends_ms = now_ms + MIN(wait_ms, HOUR_MS + MINUTE_MS);
}

gint64 rate_limit_pause_ms(const RateLimit *rate_limit, gint64 now_ms)
{
    return MAX(rate_limit->pause_ends_ms - now_ms, 0);
}

/* When a window of that length will hold fewer than allowed writes. */
static gint64 window_opens_ms(const RateLimit *rate_limit, gint64 window_ms, gint64 allowed)
{
    allowed = MAX(allowed, 1);
    if (rate_limit->counted->len < allowed)
        return G_MININT64;
    return g_array_index(rate_limit->counted, gint64, rate_limit->counted->len - allowed) +
           window_ms;
}

gint64 rate_limit_write_wait_ms(const RateLimit *rate_limit, ForgeUrgency urgency, gint64 now_ms)
{
    gint64 allowed = (gint64)rate_limit->per_hour * share_percent[urgency] / 100;
    gint64 hour_ms = window_opens_ms(rate_limit, HOUR_MS, allowed);
    gint64 minute_ms = window_opens_ms(rate_limit, MINUTE_MS, allowed * MINUTE_PERCENT / 100);
    gint64 due_ms =
        MAX(MAX(hour_ms, minute_ms), MAX(rate_limit->gap_ends_ms, rate_limit->pause_ends_ms));

    return MAX(due_ms - now_ms, 0);
}
