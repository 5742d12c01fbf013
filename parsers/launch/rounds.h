/* Whether the calls that make up one collective agree. */
#pragma once

#include "parsers/launch/diagnoser.h"

typedef enum {
    CONFLICT_NONE,
    CONFLICT_FUNCTION,
    CONFLICT_ROOT,
    CONFLICT_OP,
    CONFLICT_DATA,     /* what one gives and what another gives */
    CONFLICT_TRANSFER, /* what one sends and what another expects */
    CONFLICT_ROOM,     /* what one expects and what another expects */
    CONFLICT_COUNTS,   /* arrays of counts */
} ConflictKind;

typedef struct {
    ConflictKind kind;
    const Round *round;
    RankCall first, second;
} Conflict;

Conflict round_conflict(const World *world, const Round *round);
/* The earliest on the communicator. With in_order_only, it is about functions and roots alone. */
Conflict communicator_conflict(const World *world, const Communicator *comm,
                               gboolean in_order_only);
/* "rank 0 calls MPI_Bcast where rank 1 calls MPI_Barrier". */
char *conflict_text(Diagnoser *diagnoser, const Conflict *conflict);
