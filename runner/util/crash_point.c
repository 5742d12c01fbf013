/* Crash points, for the tests that stop a process at each durable step in turn. */
#include "mpitally/util/crash_point.h"

#include <glib.h>
#include <signal.h>

#ifdef MPITALLY_CRASH_POINTS
void crash_point(void)
{
    static gint passed;
    const char *at = g_getenv("MPITALLY_CRASH_AT");
    const char *command = g_getenv("MPITALLY_CRASH_IN");

    if (command && !g_str_has_suffix(g_get_prgname(), command))
        return;
    if (at && g_atomic_int_add(&passed, 1) + 1 == g_ascii_strtoll(at, NULL, 10))
        raise(SIGKILL);
}
#endif
