/* Growing waits between tries. */
#include "bot/util/backoff.h"

#include "mpitally/util/clock.h"

#define FIRST_WAIT_MS ((gint64)100)
#define LONGEST_WAIT_MS 60000
#define STUCK_FAILURES 5

void backoff_fail(Backoff *backoff)
{
    gint64 wait_ms = FIRST_WAIT_MS << MIN(backoff->failures, 16);

    backoff->failures++;
    backoff->due_ms = clock_steady_ms() + MIN(wait_ms, LONGEST_WAIT_MS);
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
