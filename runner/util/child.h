/* A program that the collector talks to through pipes, without ever blocking on it. */
#pragma once

#include "runner/hosts/host.h"

typedef struct {
    GPid pid;
    int in, out, err; /* -1 once closed */
    GString *unsent, *output, *errors;
} Child;

/* Starts it in a session of its own, without the daemon's secrets in its environment. */
Child *child_start(char **argv, GError **error);
/* Waits until some bytes have moved or the time is up. Fails only as host_wait does. */
gboolean child_pump(Host *host, Child *child, gint64 timeout_ms, GError **error);
/* Runs a program to its end, as host_script does a script. */
gboolean child_run(Host *host, char **argv, const char *input, gint64 timeout_ms, HostReply *reply,
                   GError **error);
/* The last lines of its complaints in one, or the fallback; the caller frees it. */
char *child_complaint(const char *errors, const char *fallback);
/* Kills it, if need be. Accepts NULL. */
void child_free(Child *child);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)
