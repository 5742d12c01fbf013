/* A child process that runs one of mpitally's own commands, and is tried again if it fails. */
#pragma once

#include <glib.h>

typedef struct {
    GPid pid;  /* 0 while none runs */
    int input; /* these two while it runs; output is -1 after its end of file */
    int output;
    GString *said;   /* what it has printed, kept until the next start */
    gboolean exited; /* it has ended, and subprocess_take_exit has not said so yet */
    int status;
    gint64 started_ms; /* monotonic, as is every time here */
    gint64 retry_ms;
    int failures; /* in a row */
} Subprocess;

/* What becomes of a child when this process dies. */
typedef enum { ORPHAN_IS_KILLED, ORPHAN_SEES_END_OF_INPUT } OrphanFate;

/* Starts mpitally with these words, which end in NULL, on a zeroed or ended child. */
gboolean subprocess_start(Subprocess *child, const char *const *words, OrphanFate fate,
                          GError **error);
/* Moves a running child from spare, which is left zeroed, to a zeroed or ended one. */
void subprocess_take_over(Subprocess *child, Subprocess *spare);
/* Sends all of its input. Its time counts from here. */
void subprocess_ask(Subprocess *child, const char *request);
/* Sends a line, if it runs. Never blocks. */
void subprocess_nudge(const Subprocess *child);
/* Takes its output and, once it has ended, its status. Never blocks. */
void subprocess_poll(Subprocess *child);
/* TRUE once after each end. */
gboolean subprocess_take_exit(Subprocess *child);
/* How it ended, for a message; the caller frees it. */
char *subprocess_describe_exit(const Subprocess *child);
/* Counts a failure, and sets retry_ms: first_ms away, doubling up to a minute. */
void subprocess_back_off(Subprocess *child, gint64 first_ms);
/* Kills it, if it runs, and frees what it holds. */
void subprocess_clear(Subprocess *child);
