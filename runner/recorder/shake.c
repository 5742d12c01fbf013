/* Brings out races: delays calls by amounts that follow from the seed, the rank and the number of
 * the call, and makes standard sends synchronous. */
#include "runner/recorder/recorder.h"

/* Delays become rarer as calls go by, so that they add up to a second or two at most. */
#define SHAKE_EAGER_CALLS 64
#define SHAKE_SHORTEST_US 64
#define SHAKE_DOUBLINGS 9

bool shake_is_on;

static uint64_t shake_seed;
static uint64_t shake_calls;

void shake_start(void)
{
    const char *seed = getenv(RECORD_SHAKE_VARIABLE);

    if (!seed || !*seed)
        return;
    shake_seed = record_mix(record_mix(0, strtoull(seed, NULL, 10)), (uint64_t)record->head.rank);
    shake_is_on = true;
}

void shake_delay(void)
{
    uint64_t number = __atomic_fetch_add(&shake_calls, 1, __ATOMIC_RELAXED);
    uint64_t chance = record_mix(record_mix(shake_seed, number), 0);
    uint64_t length = record_mix(chance, 1);

    if (chance % (2 + number / SHAKE_EAGER_CALLS) != 0)
        return;
    long limit_us = (long)SHAKE_SHORTEST_US << length % (SHAKE_DOUBLINGS + 1);
    long delay_us = limit_us / 2 + (long)((length >> 16) % (uint64_t)(limit_us / 2));
    nanosleep(&(struct timespec){.tv_nsec = delay_us * 1000}, NULL);
}

unsigned shake_function(unsigned function)
{
    if (function == FUNCTION_Send)
        return FUNCTION_Ssend;
    if (function == FUNCTION_Isend)
        return FUNCTION_Issend;
    return function == FUNCTION_Send_init ? FUNCTION_Ssend_init : function;
}
