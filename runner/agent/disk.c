/* Watches the disk during a step. The copies that the agent has made go before the job lacks room:
 * first the kept builds, then the snapshots. */
#include "runner/agent/agent.h"

/* With less than this left, some write has probably failed. */
#define FULL_DISK_BYTES (256 * 1024)

bool disk_is_nearly_full(void)
{
    return tree_free_bytes(".") < FULL_DISK_BYTES;
}

void disk_watch(DiskWatch *watch)
{
    bool was_full = disk_is_nearly_full();

    watch->looked_ms = now_ms();
    if (kept_make_room(was_full ? INT64_MAX : kept_reserve_bytes()) && was_full)
        watch->was_full_of_builds = true;
    if (tree_free_bytes(".") < kept_setting("min_free") / 2 || disk_is_nearly_full()) {
        watch->was_full |= disk_is_nearly_full();
        snapshots_drop();
    }
}

/* A quota does not show in the free space, and a file that did not fit may be gone by now. */
void disk_read_output(DiskWatch *watch, const char *output, size_t len)
{
    static const int causes[] = {ENOSPC, EDQUOT};

    for (size_t i = 0; i < sizeof causes / sizeof *causes && !watch->was_named; i++) {
        const char *message = strerror(causes[i]);

        watch->was_named = memmem(output, len, message, strlen(message)) != NULL;
    }
}
