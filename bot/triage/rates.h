/* How often a test fails. */
#pragma once

typedef struct {
    int failures;
    int tries;
} Rate;

/* The chance of at least so many failures falling to here, if both had one rate: the one-sided
 * value of Fisher's exact test. */
double rate_chance_if_alike(Rate here, Rate there);
