/* When to try a failed thing again. It is on the monotonic clock and in memory, so neither a clock
 * that jumps nor a restart can postpone anything. */
#pragma once

#include <glib.h>

/* The wait of a part that has nothing to do. */
#define WAIT_FOREVER_MS ((gint64)24 * 3600 * 1000)

/* All zero: nothing has failed. */
typedef struct {
    int failures;
    gint64 due_ms;
} Backoff;

/* The wait after this many failures in a row, from 1: first_ms, doubling up to longest_ms. */
gint64 backoff_delay_ms(int failures, gint64 first_ms, gint64 longest_ms);
/* Counts a failure, and is due after that wait. */
void backoff_fail_between(Backoff *backoff, gint64 first_ms, gint64 longest_ms);
/* The wait starts at a tenth of a second and doubles, up to a minute. */
void backoff_fail(Backoff *backoff);
/* 0 when it is due. */
gint64 backoff_wait_ms(const Backoff *backoff);
/* Whether it has failed so often that `serve --until-idle` should not wait for it. */
gboolean backoff_is_stuck(const Backoff *backoff);
