/* What a batch system's login node shares with an ssh host. */
#pragma once

#include "runner/hosts/host.h"

/* The operations of the same names in HostOps. ssh_prepare also serves a host without an address,
 * whose agent must lie in the workdir because other machines run it. */
GStrv ssh_command(Host *host, const char *script);
gboolean ssh_prepare(Host *host, GError **error);

/* The start of a script, which the caller frees: it exports the host's env. */
GString *ssh_script_new(const Host *host);
/* Appends a space and the word, quoted. */
void ssh_script_add_word(GString *script, const char *word);
/* A login script may print anything, so our own lines of output start with "mpitally-KEY ". Returns
 * what follows on each such line; the caller frees it. */
GStrv ssh_reply_lines(const HostReply *reply, const char *key);
