/* Errors that say whether to try again, and whether the commit is to blame. */
#include "runner/checkout/internal.h"

G_DEFINE_QUARK(mpitally_checkout, checkout)

gboolean checkout_fail(GError **error, CheckoutFault fault, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(CHECKOUT_ERROR, fault, format, args));
    va_end(args);
    return FALSE;
}

gboolean checkout_ok(int result, GError **error, const char *format, ...)
{
    if (result >= 0)
        return TRUE;

    const git_error *cause = git_error_last();
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return checkout_fail(error,
                         cause && cause->klass == GIT_ERROR_OS ? FAULT_TRANSIENT : FAULT_LASTING,
                         "%s: %s", what, cause ? cause->message : "libgit2 gave no reason");
}
