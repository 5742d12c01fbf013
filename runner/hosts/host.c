/* What every kind of host uses: its errors, waits that the scheduler can end, and scripts. */
#include "runner/hosts/host.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "runner/build_dir_internal.h"
#include "runner/util/child.h"

GQuark host_error_quark(void)
{
    return g_quark_from_static_string("mpitally-host-error");
}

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
    return host->ending || !build_dir_has(host->dir, MARK_CANCEL) ||
           host_fail(error, HOST_CANCELLED, "cancelled");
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

void host_progress(Host *host, const char *phase, const guint counts[TEST_STATUS_COUNT])
{
    build_dir_write_progress(host->dir, host->number, phase, counts);
}

gboolean host_script(Host *host, const char *script, const char *input, gint64 timeout_ms,
                     HostReply *reply, GError **error)
{
    g_auto(GStrv) argv = host->ops->command(host, script);
    return child_run(host, argv, input, timeout_ms, reply, error);
}

void host_reply_clear(HostReply *reply)
{
    g_clear_pointer(&reply->out, g_free);
    g_clear_pointer(&reply->err, g_free);
}
