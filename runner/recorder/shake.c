/* Brings out races: delays a rank before and after its calls, by amounts that follow from the seed,
 * the rank and the number of the call, and makes standard sends synchronous. */
#include "runner/recorder/recorder.h"

/* Up to `often` chances, every other one is a delay. After that they become rarer, so that those of
 * a rank add up to a few seconds however many calls it makes. */
static const struct {
    uint64_t often, longest_us;
} shake_delays[] = {{16, 64000}, {1024, 500}};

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

    for (size_t i = 0; i < COUNT_OF(shake_delays); i++) {
        uint64_t chance = record_mix(record_mix(shake_seed, number), i);
        uint64_t delay_us = record_mix(chance, 0) % shake_delays[i].longest_us;

        if (chance % (2 * (1 + number / shake_delays[i].often)) == 0)
            nanosleep(&(struct timespec){.tv_nsec = (long)delay_us * 1000}, NULL);
    }
}

unsigned shake_function(unsigned function)
{
    if (function == FUNCTION_Send)
        return FUNCTION_Ssend;
    if (function == FUNCTION_Isend)
        return FUNCTION_Issend;
    return function == FUNCTION_Send_init ? FUNCTION_Ssend_init : function;
}
