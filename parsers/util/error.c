/* The error domain. */
#include "mpitally/util/error.h"

#include <errno.h>

G_DEFINE_QUARK(mpitally_error, error)

G_GNUC_PRINTF(3, 0)
static void set(GError **error, ErrorCode code, const char *format, va_list args)
{
    g_propagate_error(error, g_error_new_valist(MPITALLY_ERROR, code, format, args));
}

gboolean error_input(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(error, ERROR_INPUT, format, args);
    va_end(args);
    return FALSE;
}

gboolean error_service(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set(error, ERROR_SERVICE, format, args);
    va_end(args);
    return FALSE;
}

gboolean error_errno(GError **error, const char *format, ...)
{
    int code = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    g_propagate_error(error,
                      g_error_new(MPITALLY_ERROR,
                                  code == ENOSPC || code == EDQUOT ? ERROR_NO_ROOM : ERROR_SERVICE,
                                  "%s: %s", what, g_strerror(code)));
    return FALSE;
}
