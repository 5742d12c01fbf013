/* Tells whether the disk of the state is full, and waits until it is not. */
#include <sys/stat.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "runner/collector/internal.h"

#define ROOM_LOOK_MS 250

gboolean disk_full_is_cause(const GError *error)
{
    return g_error_matches(error, MPITALLY_ERROR, ERROR_NO_ROOM);
}

/* Under a quota, only a write tells. */
gboolean disk_is_full(const Host *host)
{
    static const char block[65536];
    g_autofree char *path = g_build_filename(host->dir, "room.note", NULL);
    g_autoptr(GError) error = NULL;

    if (!files_has_room(host->dir, 0))
        return TRUE;
    files_write(path, block, sizeof block, &error);
    unlink(path);
    return disk_full_is_cause(error);
}

gboolean disk_holds_job(const Host *host)
{
    struct stat state, work;

    return host->folder && stat(host->folder, &work) == 0 && stat(host->dir, &state) == 0 &&
           state.st_dev == work.st_dev;
}

gboolean disk_wait_for_room(Host *host, GError **error)
{
    for (int looks = 1; disk_is_full(host); looks++) {
        if (!host_wait(host, NULL, 0, ROOM_LOOK_MS, error))
            return FALSE;
        if (looks % (LEASE_RENEWAL_MS / ROOM_LOOK_MS) == 0 && host->folder)
            session_renew_lease(host, NULL);
    }
    return TRUE;
}

void disk_wait_for_min_free(Host *host, GError **error)
{
    gint64 deadline_ms = clock_steady_ms() + host->spec->lost_timeout_ms;

    host_progress(host, "waiting for min_free on the state's disk");
    while (!files_has_room(host->dir, host->spec->min_free_bytes) &&
           clock_steady_ms() < deadline_ms) {
        if (!host_wait(host, NULL, 0, ROOM_LOOK_MS, error))
            return;
    }
}
