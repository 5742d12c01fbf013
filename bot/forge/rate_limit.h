/* When the next write may be sent. Pure: it is handed the time, on any clock that does not jump. */
#pragma once

#include "bot/forge/forge.h"

#define HOUR_MS ((gint64)3600 * 1000)
#define MINUTE_MS ((gint64)60 * 1000)

typedef struct {
    gint64 gap_ms;
    int per_hour;    /* 0: no budget */
    GArray *counted; /* of gint64, ascending: the last hour's writes */
    gint64 gap_ends_ms;
    gint64 pause_ends_ms;
    int unexplained_limits; /* in a row */
} Pace;

void pace_init(Pace *pace, gint64 gap_ms, int per_hour);
void pace_clear(Pace *pace);
/* Starts the gap after a write that was tried. */
void pace_tried(Pace *pace, gint64 now_ms);
/* Charges a write to the budget. */
void pace_count(Pace *pace, gint64 now_ms);
/* Stops all requests for that long; with 0, for a minute, and twice as long each further time. */
void pace_pause(Pace *pace, gint64 wait_ms, gint64 now_ms);
gint64 pace_pause_ms(const Pace *pace, gint64 now_ms);
gint64 pace_write_wait_ms(const Pace *pace, ForgeUrgency urgency, gint64 now_ms);
