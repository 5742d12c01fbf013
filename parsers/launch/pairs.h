/* Which send each receive took, for the calls that the rings still hold. */
#pragma once

#include "parsers/launch/world.h"

typedef struct {
    RankCall send, receive;
} Pair;

/* Returns the Pair list of a whole world, by receiving rank and then in the order of posting. */
GArray *pairs_find(const World *world);
