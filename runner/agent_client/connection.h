/* The collector's line to `mpitally-agent serve` on a host. */
#pragma once

#include "runner/agent/protocol.h"
#include "runner/hosts/host.h"

typedef struct AgentConnection AgentConnection;

/* Connects on first use, and again after a failure. The host is borrowed. */
AgentConnection *connection_new(Host *host);
/* Sends a request and receives the first record of its reply, as connection_receive does. */
gboolean connection_ask(AgentConnection *connection, int type, const char *body, gsize len,
                        gint64 busy_ms, Record *record, GString *reply, GError **error);
/* The next record, whose body replaces reply. busy_ms is how long the host may rightly be silent.
 * REPLY_FAILED is HOST_UNFIT, and a line that fails is HOST_UNREACHABLE. */
gboolean connection_receive(AgentConnection *connection, gint64 busy_ms, Record *record,
                            GString *reply, GError **error);
/* Accepts NULL. */
void connection_free(AgentConnection *connection);
