/* The one way to start a program, outside the agent. Only child_wait and child_free block. Whoever
 * sends a child input must ignore SIGPIPE. */
#pragma once

#include <glib.h>

/* A stream without a pipe is this process's own. */
typedef enum {
    CHILD_PIPE_INPUT = 1 << 0,
    CHILD_PIPE_OUTPUT = 1 << 1,
    CHILD_PIPE_ERRORS = 1 << 2,
    CHILD_PIPES = CHILD_PIPE_INPUT | CHILD_PIPE_OUTPUT | CHILD_PIPE_ERRORS,
    CHILD_ERRORS_TO_OUTPUT = 1 << 3, /* one stream, which keeps their order */
    CHILD_OWN_SESSION = 1 << 4,      /* a terminal's Ctrl-C does not reach it */
    CHILD_DIES_WITH_PARENT = 1 << 5, /* is killed when the thread that started it ends */
    CHILD_NO_SECRETS = 1 << 6,       /* gets no variable that looks like a secret, or is ours */
    CHILD_KEEPS_DESCRIPTORS = 1 << 7,
    CHILD_SELF = 1 << 8, /* this very program; argv[0] is only its name */
} ChildFlags;

#define CHILD_POLL_FDS 3

typedef struct {
    GPid pid;
    int in, out, err;        /* non-blocking; -1 without a pipe, or once it is closed */
    GString *unsent;         /* append its input here */
    GString *output;         /* what it has printed; the caller may erase from it */
    GString *errors;         /* the last MiB */
    gboolean input_is_whole; /* set this to have its input end once all is sent */
    gboolean ended;
    int status; /* as waitpid gives it, once it has ended */
    ChildFlags flags;
} Child;

/* Searches $PATH. Returns NULL with the error "cannot run NAME: CAUSE". */
Child *child_start(const char *const *argv, ChildFlags flags, GError **error);
/* What to wait for before child_pump. A descriptor may be -1. */
void child_poll_fds(const Child *child, GPollFD fds[CHILD_POLL_FDS]);
/* Sends and receives what is ready. */
void child_pump(Child *child);
/* Pumps, and says whether it has ended; all that it printed is then there. Its pipes do not tell
 * that, since a process that it left behind may hold them. */
gboolean child_poll(Child *child);
/* The same, waiting up to that long for its end. */
gboolean child_wait(Child *child, gint64 timeout_ms);
/* For one that a GLib child watch has reaped. */
void child_set_ended(Child *child, int status);
/* As a shell gives it: 128 and the number after a signal. */
int child_exit_code(const Child *child);
/* "exited with status 1", which the caller frees. */
char *child_describe_exit(const Child *child);
/* The last lines of some error output in one, or the fallback; the caller frees it. */
char *child_complaint(const char *errors, const char *fallback);
/* Kills one that runs, with its whole session if it has one, and waits a second at most. Accepts
 * NULL. */
void child_free(Child *child);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)
