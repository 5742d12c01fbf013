/* Compares two rates of failure. */
#include "bot/triage/rates.h"

#include <math.h>

static double log_choose(int n, int k)
{
    int sign = 0;
    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

double rate_chance_if_alike(Rate here, Rate there)
{
    int failures = here.failures + there.failures;
    double all = log_choose(here.tries + there.tries, failures), chance = 0;

    for (int k = here.failures; k <= here.tries && k <= failures; k++)
        chance += exp(log_choose(here.tries, k) + log_choose(there.tries, failures - k) - all);
    return chance;
}
