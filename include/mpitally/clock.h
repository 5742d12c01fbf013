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
