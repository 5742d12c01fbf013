/* Growing waits between tries. */
#include "mpitally/util/backoff.h"

#include "mpitally/util/clock.h"

#define FIRST_WAIT_MS ((gint64)100)
#define LONGEST_WAIT_MS 60000
#define STUCK_FAILURES 5

gint64 backoff_delay_ms(int failures, gint64 first_ms, gint64 longest_ms)
{
    return MIN(first_ms << CLAMP(failures - 1, 0, 20), longest_ms);
}

void backoff_fail_between(Backoff *backoff, gint64 first_ms, gint64 longest_ms)
{
    backoff->failures++;
    backoff->due_ms = clock_steady_ms() + backoff_delay_ms(backoff->failures, first_ms, longest_ms);
}

void backoff_fail(Backoff *backoff)
{
    backoff_fail_between(backoff, FIRST_WAIT_MS, LONGEST_WAIT_MS);
}

gint64 backoff_wait_ms(const Backoff *backoff)
{
    gint64 wait_ms = backoff->due_ms - clock_steady_ms();
    return MAX(wait_ms, 0);
}

gboolean backoff_is_stuck(const Backoff *backoff)
{
    return backoff->failures >= STUCK_FAILURES;
}
