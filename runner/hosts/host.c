/* What every kind of host uses: its errors, waits that the scheduler can end, and scripts. */
#include "runner/hosts/host.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"
#include "runner/build_dir_internal.h"

#define REPLY_MAX_BYTES ((gsize)1024 * 1024)

char *host_keep_dir(const char *state_dir, const HostSpec *spec)
{
    g_autofree char *name = g_uri_escape_string(spec->name, NULL, FALSE);
    return g_build_filename(state_dir, "hosts", name, NULL);
}

G_DEFINE_QUARK(mpitally_host_error, host_error)

gboolean host_fail(GError **error, HostError code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(HOST_ERROR, (int)code, format, args));
    va_end(args);
    return FALSE;
}

gboolean host_was_interrupted(const GError *error)
{
    return g_error_matches(error, HOST_ERROR, HOST_INTERRUPTED);
}

static gboolean is_wanted(const Host *host, GError **error)
{
    if (!host->ending && build_dir_has(host->dir, MARK_CANCEL))
        return host_fail(error, HOST_CANCELLED, "cancelled");
    return TRUE;
}

static gboolean take_news(const Host *host, GError **error)
{
    char bytes[256];
    gssize got = read(host->news_fd, bytes, sizeof bytes);

    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
        return host_fail(error, HOST_INTERRUPTED, "the scheduler has left");
    return is_wanted(host, error);
}

gboolean host_wait(Host *host, GPollFD *fds, guint count, gint64 timeout_ms, GError **error)
{
    g_autofree GPollFD *all = g_new0(GPollFD, count + 1);
    gint64 deadline_ms = clock_steady_ms() + timeout_ms;
    gboolean ready = FALSE;

    if (!is_wanted(host, error))
        return FALSE;
    do {
        gint64 left_ms = deadline_ms - clock_steady_ms();

        for (guint i = 0; i < count; i++)
            all[i] = (GPollFD){fds[i].fd, fds[i].events, 0};
        all[count] = (GPollFD){host->news_fd, G_IO_IN, 0};
        g_poll(all, count + 1, (int)CLAMP(left_ms, 0, G_MAXINT));
        if (all[count].revents && !take_news(host, error))
            return FALSE;
        for (guint i = 0; i < count; i++)
            ready |= (fds[i].revents = all[i].revents) != 0;
    } while (!ready && clock_steady_ms() < deadline_ms);
    return TRUE;
}

void host_progress(Host *host, const char *phase)
{
    BuildProgress progress = {.number = host->number, .phase = (char *)phase};

    build_dir_write_progress(host->dir, &progress);
}

Child *host_start_child(char **argv, GError **error)
{
    return child_start((const char *const *)argv,
                       CHILD_PIPES | CHILD_OWN_SESSION | CHILD_DIES_WITH_PARENT | CHILD_NO_SECRETS,
                       error);
}

gboolean host_pump(Host *host, Child *child, gint64 timeout_ms, GError **error)
{
    GPollFD fds[CHILD_POLL_FDS];

    child_poll_fds(child, fds);
    if (!host_wait(host, fds, CHILD_POLL_FDS, timeout_ms, error))
        return FALSE;
    child_pump(child);
    return TRUE;
}

gboolean host_run(Host *host, char **argv, const char *input, gint64 timeout_ms, HostReply *reply,
                  GError **error)
{
    g_autoptr(Child) child = host_start_child(argv, error);
    gint64 deadline_ms = clock_steady_ms() + timeout_ms;

    if (!child)
        return FALSE;
    g_string_append(child->unsent, input ? input : "");
    child->input_is_whole = TRUE;
    for (int pause_ms = 1; !child_poll(child); pause_ms = MIN(pause_ms + 1, 100)) {
        if (clock_steady_ms() > deadline_ms) {
            g_autofree char *limit = text_duration(timeout_ms);
            return host_fail(error, HOST_UNREACHABLE, "no answer within %s", limit);
        }
        if (!host_pump(host, child, child->out < 0 ? pause_ms : 200, error))
            return FALSE;
        if (child->output->len > REPLY_MAX_BYTES)
            g_string_erase(child->output, 0, (gssize)(child->output->len - REPLY_MAX_BYTES));
    }
    if (child_exit_code(child) == 255) {
        g_autofree char *cause = child_complaint(child->errors->str, "the connection was lost");
        return host_fail(error, HOST_UNREACHABLE, "%s", cause);
    }
    host_reply_clear(reply);
    *reply = (HostReply){child_exit_code(child), g_strdup(child->output->str),
                         g_strdup(child->errors->str)};
    return TRUE;
}

gboolean host_script(Host *host, const char *script, const char *input, gint64 timeout_ms,
                     HostReply *reply, GError **error)
{
    g_auto(GStrv) argv = host->ops->command(host, script);
    return host_run(host, argv, input, timeout_ms, reply, error);
}

void host_reply_clear(HostReply *reply)
{
    g_clear_pointer(&reply->out, g_free);
    g_clear_pointer(&reply->err, g_free);
}
