/* The listening socket, and who may speak to it. */
#pragma once

#include <glib.h>

/* address is "HOST:PORT", with an IPv6 host in brackets. Logs where it listens. Returns the socket;
 * or -1, with error set. */
int listen_open(const char *address, gboolean *loopback, GError **error);
/* Whether a Host header, which may be NULL, is one that no stranger's DNS can point at us: a
 * number, localhost, or the host of address or of public_url. The latter may be NULL. */
gboolean listen_knows_host(const char *header, const char *address, const char *public_url);
