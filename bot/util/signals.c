/* Turns signals into flags and a readable descriptor. */
#include "bot/util/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int event = -1;
static atomic_int arrived[NSIG];

static void on_signal(int number)
{
    int saved = errno;

    arrived[number] = TRUE;
    eventfd_write(event, 1);
    errno = saved;
}

int signals_catch(void)
{
    /* SIGPIPE is caught rather than ignored, because tests would inherit an ignored one. */
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    if (event < 0)
        event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (guint i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    return event;
}

gboolean signals_take(int number)
{
    return atomic_exchange(&arrived[number], FALSE);
}
