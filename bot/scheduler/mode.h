/* Which runs a scheduler takes, and how patient it is. */
#pragma once

typedef enum {
    SCHEDULE_FOREVER,    /* every run but local ones; waits out a forge that is down */
    SCHEDULE_UNTIL_IDLE, /* the same, but gives up on a fetch after a few tries */
    SCHEDULE_OWN,        /* only the run given to scheduler_own */
} ScheduleMode;
