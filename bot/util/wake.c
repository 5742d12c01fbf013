/* Wake-ups through named pipes in the state folder, and the daemon's claim on that folder. */
#include "bot/util/wake.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

static char *pipe_path(const char *state_dir, Wake wake)
{
    static const char *const names[] = {[WAKE_SCHEDULER] = "scheduler.wake",
                                        [WAKE_PUBLISHER] = "publisher.wake",
                                        [WAKE_POLLER] = "poller.wake"};
    return g_build_filename(state_dir, names[wake], NULL);
}

static char *lock_path(const char *state_dir)
{
    return g_build_filename(state_dir, "daemon.lock", NULL);
}

/* Opening both ends never blocks, never raises SIGPIPE, and never gives an end of file. */
static int open_pipe(const char *path)
{
    return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

void wake_send(const char *state_dir, Wake wake)
{
    g_autofree char *path = pipe_path(state_dir, wake);
    int fd = open_pipe(path);

    if (fd < 0)
        return;
    /* A pipe that is full has a wake-up in it already. */
    G_GNUC_UNUSED ssize_t written = write(fd, "", 1);
    close(fd);
}

int wake_listen(const char *state_dir, Wake wake, GError **error)
{
    g_autofree char *path = pipe_path(state_dir, wake);
    struct stat info;

    /* A copy of the folder may have turned the pipe into a plain file. */
    if (lstat(path, &info) == 0 && !S_ISFIFO(info.st_mode))
        unlink(path);
    int fd = mkfifo(path, 0660) == 0 || errno == EEXIST ? open_pipe(path) : -1;
    if (fd < 0)
        error_errno(error, "cannot make %s", path);
    return fd;
}

gboolean wake_take(int fd)
{
    char bytes[256];
    gboolean woken = FALSE;

    while (read(fd, bytes, sizeof bytes) > 0)
        woken = TRUE;
    return woken;
}

gboolean wake_daemon_runs(const char *state_dir)
{
    g_autofree char *path = lock_path(state_dir);
    return files_is_locked(path);
}

gboolean wake_claim(const char *state_dir, GError **error)
{
    g_autofree char *path = lock_path(state_dir);
    g_autoptr(GError) cause = NULL;

    if (!files_make_dir(state_dir, error))
        return FALSE;
    if (files_lock(path, FALSE, &cause) >= 0)
        return TRUE;
    if (!cause)
        return error_input(error, "another daemon is already running on %s", state_dir);
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
}
