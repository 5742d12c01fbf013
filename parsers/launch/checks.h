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
gboolean check_deadlock(Findings *findings, const Waiting *waiting);
void check_stuck(Findings *findings, const Waiting *waiting);
void check_mismatch(Findings *findings, const GArray *pairs);
void check_unmatched(Findings *findings);
void check_buffering(Findings *findings, const GArray *pairs);

/* Whether the world is whole, and every rank has at least entered MPI_Finalize. */
static inline gboolean world_has_finished(const World *world)
{
    for (int rank = 0; world->is_whole && rank < world->size; rank++) {
        if (world_record(world, rank)->head.phase < PHASE_FINALIZING)
            return FALSE;
    }
    return world->is_whole;
}
