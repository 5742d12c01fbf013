/* Requests to the agent's `serve`, through whatever command reaches its host. */
#include "runner/agent_client/connection.h"

#include <string.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

struct AgentConnection {
    Host *host;
    char *folder; /* as first named: its true path may pass to another job */
    Child *child; /* NULL: not connected */
    gboolean greeted;
};

AgentConnection *connection_new(Host *host)
{
    AgentConnection *connection = g_new0(AgentConnection, 1);

    connection->host = host;
    return connection;
}

static void connection_close(AgentConnection *connection)
{
    g_clear_pointer(&connection->child, child_free);
    connection->greeted = FALSE;
}

void connection_free(AgentConnection *connection)
{
    if (connection) {
        connection_close(connection);
        g_free(connection->folder);
    }
    g_free(connection);
}

static gboolean connection_connect(AgentConnection *connection, GError **error)
{
    g_autofree char *agent = text_shell_word(connection->host->agent);
    g_autofree char *folder = text_shell_word(connection->folder);
    g_autofree char *script = g_strdup_printf("exec %s serve %s", agent, folder);
    g_auto(GStrv) argv = connection->host->ops->command(connection->host, script);

    return (connection->child = host_start_child(argv, error)) != NULL;
}

static gboolean has_record(AgentConnection *connection, Record *record)
{
    GString *input = connection->child->output;

    if (!connection->greeted) {
        const char *at = memmem(input->str, input->len, AGENT_GREETING, strlen(AGENT_GREETING));

        if (!at)
            return FALSE;
        g_string_erase(input, 0, at - input->str + (gssize)strlen(AGENT_GREETING));
        connection->greeted = TRUE;
    }
    if (input->len < RECORD_HEAD_BYTES)
        return FALSE;
    *record = record_decode(input->str);
    return input->len - RECORD_HEAD_BYTES >= record->len;
}

static gboolean wait_for_record(AgentConnection *connection, gint64 busy_ms, Record *record,
                                GError **error)
{
    Child *child = connection->child;
    gint64 silence_ms = CLAMP(connection->host->spec->lost_timeout_ms, 10000, 60000);
    gint64 heard_ms = clock_steady_ms();

    while (!has_record(connection, record)) {
        gsize before = child->output->len - child->unsent->len;
        gint64 limit_ms = silence_ms + (connection->greeted ? busy_ms : 0);
        gint64 left_ms = heard_ms + limit_ms - clock_steady_ms();

        if (child->out < 0) {
            /* Its final output may come after its output has ended. */
            if (child->err >= 0 && !host_pump(connection->host, child, 200, error))
                return FALSE;
            g_autofree char *cause = child_complaint(child->errors->str, "the connection was lost");
            return host_fail(error, HOST_UNREACHABLE, "%s", cause);
        }
        if (child->output->len > (gsize)REQUEST_MAX_BYTES)
            return host_fail(error, HOST_UNFIT, "what answers is not this version's agent");
        if (left_ms <= 0)
            return host_fail(error, HOST_UNREACHABLE, "%s",
                             connection->greeted || !child->output->len
                                 ? "it does not answer"
                                 : "what answers is not this version's agent");
        if (!host_pump(connection->host, child, left_ms, error))
            return FALSE;
        if (child->output->len - child->unsent->len != before)
            heard_ms = clock_steady_ms();
    }
    return TRUE;
}

gboolean connection_receive(AgentConnection *connection, gint64 busy_ms, Record *record,
                            GString *reply, GError **error)
{
    if (!wait_for_record(connection, busy_ms, record, error)) {
        connection_close(connection);
        return FALSE;
    }
    g_string_truncate(reply, 0);
    g_string_append_len(reply, connection->child->output->str + RECORD_HEAD_BYTES, record->len);
    g_string_erase(connection->child->output, 0, (gssize)RECORD_HEAD_BYTES + record->len);
    return record->type != REPLY_FAILED ||
           host_fail(error, HOST_UNFIT, "the agent on %s failed: %s", connection->host->spec->name,
                     reply->str);
}

gboolean connection_ask(AgentConnection *connection, int type, const char *body, gsize len,
                        gint64 busy_ms, Record *record, GString *reply, GError **error)
{
    unsigned char head[RECORD_HEAD_BYTES];

    if (len > (gsize)REQUEST_MAX_BYTES)
        return host_fail(error, HOST_SITE, "a step is over the limit of 64 MiB");
    if (!connection->folder)
        connection->folder = g_strdup(connection->host->folder);
    if (!connection->child && !connection_connect(connection, error))
        return FALSE;
    record_encode(&(Record){type, 0, -1, (guint32)len}, head);
    g_string_append_len(connection->child->unsent, (const char *)head, sizeof head);
    g_string_append_len(connection->child->unsent, body, (gssize)len);
    return connection_receive(connection, busy_ms, record, reply, error);
}
