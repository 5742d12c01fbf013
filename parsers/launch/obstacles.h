/* Whether a call that has not returned still can, given what every rank has done so far. */
#pragma once

#include "parsers/launch/rounds.h"

typedef enum {
    OBSTACLE_UNKNOWN, /* it may return, for all that the records show */
    OBSTACLE_NONE,    /* what it needs from the others is there */
    /* With each of these, it cannot return until another rank does something. */
    OBSTACLE_NO_SEND,
    OBSTACLE_NO_RECEIVE,
    OBSTACLE_ABSENT,   /* a member has not entered the collective */
    OBSTACLE_CONFLICT, /* the members have entered different ones */
    OBSTACLE_LOCK,
    OBSTACLE_FINALIZE,
} ObstacleKind;

typedef struct {
    ObstacleKind kind;
    const RecordCall
        *operation; /* the call itself, or the one that made the request it waits for */
    int peer;       /* a rank that it waits for, or RECORD_ANY */
    Conflict conflict;
} Obstacle;

static inline gboolean obstacle_blocks(const Obstacle *obstacle)
{
    return obstacle->kind > OBSTACLE_NONE;
}

typedef struct Obstacles Obstacles;

Obstacles *obstacles_new(const World *world);
void obstacles_free(Obstacles *obstacles);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Obstacles, obstacles_free)

Obstacle obstacles_find(Obstacles *obstacles, RankCall call);
/* The ranks that have not entered the collective, ascending. */
GArray *obstacle_absent_ranks(const World *world, const RecordCall *collective);
