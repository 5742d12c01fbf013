/* Where a build's files come from. The agent includes this too, so it needs no library. */
#pragma once

/* The numbers are stored. */
typedef enum {
    ORIGIN_FRESH = 0,
    ORIGIN_REUSED = 1,      /* a kept build of the same commit: nothing was built */
    ORIGIN_INCREMENTAL = 2, /* built on top of the kept build of the base */
} BuildOrigin;
