/* The one error domain. A code says whose problem it is, which decides the exit status. */
#pragma once

#include <glib.h>

#define MPITALLY_ERROR (error_quark())

typedef enum {
    ERROR_INPUT,   /* wrong usage, configuration or input, or input past a limit */
    ERROR_SERVICE, /* a host, the forge, the disk or the database failed */
    ERROR_NO_ROOM, /* likewise, but only for want of space on one of this machine's disks */
} ErrorCode;

GQuark error_quark(void);

/* Each sets error and returns FALSE, so that `return error_input(error, ...)` reads well. */
gboolean error_input(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean error_service(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* An ERROR_SERVICE or ERROR_NO_ROOM whose message ends in ": " and the text for errno. */
gboolean error_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
