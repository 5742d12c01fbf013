/* Why a job died, and which rank began it, from what launchers, shells and make print. */
#pragma once

#include <glib.h>

/* Zeroed is "nothing known". */
typedef struct {
    const char *cause; /* static: "crash", "abort", "timeout" or "exit" */
    char *message;
    GArray *culprits; /* of int, or NULL: not the ranks that the launcher then killed */
} LaunchError;

/* Fills a zeroed death from clean text, if that tells of one. */
gboolean launch_error_read(LaunchError *launch_error, const char *text);
/* The same for an end that a failed test does not explain: a crash, a sanitizer's report, a time
 * limit or an error in MPI, but not an exit status or a call of MPI_Abort. */
gboolean launch_error_read_fault(LaunchError *launch_error, const char *text);
/* Where such a message starts that was glued to an unfinished line, or NULL. */
const char *launch_error_find_start(const char *text, gsize len);
/* As launch_error_read, from an exit status, which may only say a signal or a time-out. */
gboolean launch_error_from_exit(LaunchError *launch_error, int exit_code);
/* Whether one rank's own output shows that it crashed by itself. */
gboolean launch_error_is_own(const char *bytes, gsize len);
/* Whether one line is a launcher's or a shell's word that a job has died. */
gboolean launch_error_is_in_line(const char *line, gsize len);
void launch_error_clear(LaunchError *launch_error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchError, launch_error_clear)
