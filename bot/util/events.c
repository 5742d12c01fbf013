/* Signals, wake-ups and time-outs as sources of the main context. */
#include "bot/util/events.h"

#include <glib-unix.h>

#include "bot/util/wake.h"

static gboolean arrived[NSIG];

static gboolean set_flag(gpointer flag)
{
    *(gboolean *)flag = TRUE;
    return G_SOURCE_CONTINUE;
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

void events_catch_signals(void)
{
    g_unix_signal_add(SIGHUP, set_flag, &arrived[SIGHUP]);
    g_unix_signal_add(SIGINT, set_flag, &arrived[SIGINT]);
    g_unix_signal_add(SIGTERM, set_flag, &arrived[SIGTERM]);
    /* Caught rather than ignored, because tests would inherit an ignored one. */
    signal(SIGPIPE, do_nothing);
}

gboolean events_take_signal(int number)
{
    gboolean came = arrived[number];

    arrived[number] = FALSE;
    return came;
}

static gboolean take_wake(int fd, G_GNUC_UNUSED GIOCondition condition, G_GNUC_UNUSED gpointer data)
{
    wake_take(fd);
    return G_SOURCE_CONTINUE;
}

void events_watch_wakes(int fd)
{
    g_unix_fd_add(fd, G_IO_IN, take_wake, NULL);
}

void events_wait(gint64 max_ms)
{
    gboolean expired = FALSE;
    guint timer = g_timeout_add((guint)MAX(max_ms, 0), set_flag, &expired);

    g_main_context_iteration(NULL, TRUE);
    g_source_remove(timer);
}
