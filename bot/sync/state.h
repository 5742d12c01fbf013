/* How far a part of bot/sync has got, for `serve --until-idle`. */
#pragma once

#define SYNC_LONG_WAIT_MS 60000

typedef enum {
    SYNC_BUSY,
    SYNC_IDLE,  /* every repository was polled since the start, and everything is sent */
    SYNC_STUCK, /* all that is left keeps failing, or waits past SYNC_LONG_WAIT_MS */
} ForgeSyncState;
