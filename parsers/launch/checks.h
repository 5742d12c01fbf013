/* The diagnoses. Each function adds those of its kind that the records prove. */
#pragma once

#include "parsers/launch/pairs.h"
#include "parsers/launch/waiting.h"

/* So that one mistake in a loop, or on every rank, does not fill the answer. */
#define DIAGNOSES_OF_A_KIND_MAX 3

/* Whether every rank has finished, or has been blocked for quiet_ms with no thread that could make
 * a call. That needs the heads alone. */
gboolean deadlock_is_possible(const Launch *launch, guint quiet_ms);
/* For such a launch. Returns whether it added one. */
gboolean diagnose_deadlock(Diagnoser *diagnoser, const Waiting *waiting);
/* was_killed says that nobody knows of a time-out. */
void diagnose_stuck(Diagnoser *diagnoser, const Waiting *waiting, gboolean was_killed);
void diagnose_mismatch(Diagnoser *diagnoser, const GArray *pairs);
void diagnose_unmatched(Diagnoser *diagnoser);
void diagnose_buffering(Diagnoser *diagnoser, const GArray *pairs);

/* Whether the world is whole, and every rank has at least entered MPI_Finalize. */
static inline gboolean world_has_finished(const World *world)
{
    for (int rank = 0; world->is_whole && rank < world->size; rank++) {
        if (world_record(world, rank)->head.phase < PHASE_FINALIZING)
            return FALSE;
    }
    return world->is_whole;
}
