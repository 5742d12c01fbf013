/* Cleans up after jobs whose host was out of reach when they ended. Each leaves a note, which is
 * acted on when any later job or probe has reached that host. */
#include <unistd.h>

#include "mpitally/util/files.h"
#include "runner/agent_client/session.h"

/* The host has just answered, so a job that cannot reach it had another address. */
#define PATIENCE_MS 10000

/* Fails only where it was interrupted. */
static gboolean end_again(const Host *host, const char *dir, GError **error)
{
    g_autoptr(BuildRequest) request = build_dir_read_request(dir, NULL);
    g_autoptr(GError) failure = NULL;

    if (!request)
        return TRUE;
    request->host->lost_timeout_ms = PATIENCE_MS;
    Host old = {.ops = host_ops(request->host->kind),
                .request = request,
                .spec = request->host,
                .dir = dir,
                .keep_dir = host->keep_dir,
                .news_fd = host->news_fd,
                .ending = TRUE};
    session_end(&old, FALSE, &failure);
    session_forget(&old);
    if (host_was_interrupted(failure))
        return host_fail(error, HOST_INTERRUPTED, "%s", failure->message);
    return TRUE;
}

static gboolean end_the_noted(const Host *host, const char *notes_dir, GError **error)
{
    g_autoptr(GDir) notes = g_dir_open(notes_dir, 0, NULL);

    for (const char *name; notes && (name = g_dir_read_name(notes));) {
        g_autofree char *note = g_build_filename(notes_dir, name, NULL);
        g_autofree char *dir = g_file_read_link(note, NULL);

        if (dir && !end_again(host, dir, error))
            return FALSE;
        unlink(note);
    }
    return TRUE;
}

gboolean cleanup_host(Host *host, gboolean keep_artifacts, GError **error)
{
    g_autofree char *notes_dir = g_build_filename(host->keep_dir, "unclean", NULL);
    g_autofree char *note = g_build_filename(notes_dir, host->request->id, NULL);
    g_autoptr(GError) failure = NULL;

    if (host->ops->caps.is_this_machine)
        return session_end(host, keep_artifacts, error);
    if (session_end(host, keep_artifacts, &failure))
        return host->base ? end_the_noted(host, notes_dir, error) : TRUE;
    if (!host_was_interrupted(failure) && files_make_dir(notes_dir, NULL) &&
        symlink(host->dir, note) == 0)
        g_prefix_error(&failure, "it is tried again when the host is back: ");
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
