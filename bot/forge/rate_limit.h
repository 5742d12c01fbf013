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
} RateLimit;

void rate_limit_init(RateLimit *rate_limit, gint64 gap_ms, int per_hour);
void rate_limit_clear(RateLimit *rate_limit);
/* Starts the gap after a write that was tried. */
void rate_limit_tried(RateLimit *rate_limit, gint64 now_ms);
/* Charges a write to the budget. */
void rate_limit_count(RateLimit *rate_limit, gint64 now_ms);
/* Stops all requests for that long; with 0, for a minute, and twice as long each further time. */
void rate_limit_pause(RateLimit *rate_limit, gint64 wait_ms, gint64 now_ms);
gint64 rate_limit_pause_ms(const RateLimit *rate_limit, gint64 now_ms);
gint64 rate_limit_write_wait_ms(const RateLimit *rate_limit, ForgeUrgency urgency, gint64 now_ms);
