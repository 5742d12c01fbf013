/* The two clocks, in milliseconds. */
#pragma once

#include <glib.h>

/* Since the epoch: for what is stored or shown. It can jump, so no wait may rest on it alone. */
static inline gint64 clock_now_ms(void)
{
    return g_get_real_time() / 1000;
}

/* For waits and deadlines. It never jumps, and means nothing after the machine restarts. */
static inline gint64 clock_steady_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

/* A steady time that an earlier process stored. If the machine has restarted since, the time that
 * seems to have passed is less than the true one, so no limit is reached early. */
static inline gint64 clock_steady_recall(gint64 stored_ms)
{
    gint64 now_ms = clock_steady_ms();
    return MIN(stored_ms, now_ms);
}
