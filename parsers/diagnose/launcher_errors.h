/* Why a job died, and which rank began it, from what launchers, shells and make print. */
#pragma once

#include <glib.h>

/* Zeroed is "nothing known". */
typedef struct {
    const char *cause; /* static: "crash", "abort", "timeout" or "exit" */
    char *message;
    GArray *culprits; /* of int, or NULL: not the ranks that the launcher then killed */
} Death;

/* Fills a zeroed death from clean text, if that tells of one. */
gboolean death_read(Death *death, const char *text);
/* The same from an exit status, which may only say a signal or a time-out. */
gboolean death_from_exit(Death *death, int exit_code);
/* Whether one rank's own output shows that it crashed by itself. */
gboolean death_is_own(const char *bytes, gsize len);
/* Whether one line is a launcher's or a shell's word that a job has died. */
gboolean death_is_told(const char *line, gsize len);
void death_clear(Death *death);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Death, death_clear)
