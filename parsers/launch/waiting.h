/* What each rank of a launch is doing, and the words for it. */
#pragma once

#include "parsers/launch/obstacles.h"

typedef struct {
    const LaunchRank *rank;
    RankCall call;       /* the one that it is in or keeps making; or else its last; or none */
    gboolean is_in_call; /* or polling */
    Obstacle obstacle;   /* of its thread that is likeliest to go on */
} Waiting;

/* One for each rank that was seen, in the launch's order. */
Waiting *waiting_of_ranks(const World *world);
/* "waits for tag 42 from rank 0" or "wait in MPI_Barrier for rank 3". names_call adds "in MPI_Recv"
 * even where the rest makes that plain. */
char *waiting_text(Diagnoser *diagnoser, const Waiting *waiting, gboolean is_plural,
                   gboolean names_call);
/* Cites the call, and the one that made the request for which it waits. */
void waiting_cite(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, const Waiting *waiting);
