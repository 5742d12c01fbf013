/* Puts calls and their arguments into words. */
#include "parsers/launch/describe.h"

#include "mpitally/util/text.h"
#include "parsers/launch/signature.h"

#define RANK_LIST_MAX_CHARS 60
#define COMM_NAME_MAX_CHARS 64

char *launch_comm_text(const RankRecord *record, guint64 id)
{
    static const char *const kinds[] = {[COMM_INTRA] = "communicator",
                                        [COMM_INTER] = "intercommunicator",
                                        [COMM_WINDOW] = "window",
                                        [COMM_FILE] = "file"};
    const RecordComm *comm = record_comm(record, id);

    if (!comm)
        return g_strdup("another communicator");
    if (*record_text(record, comm->name))
        return text_line(record_text(record, comm->name), -1, COMM_NAME_MAX_CHARS);
    return g_strdup_printf("the %s from %s", kinds[comm->kind],
                           record_function(comm->function)->name);
}

char *launch_peer_text(int peer)
{
    if (peer >= 0)
        return g_strdup_printf("rank %d", peer);
    if (peer == RECORD_ANY)
        return g_strdup("any rank");
    return g_strdup(peer == RECORD_NOBODY ? "MPI_PROC_NULL" : "an unknown rank");
}

char *launch_tag_text(int tag)
{
    return tag == RECORD_ANY ? g_strdup("any tag") : g_strdup_printf("tag %d", tag);
}

char *launch_ranks_text(const GArray *ranks)
{
    g_autofree char *list = text_ranks(ranks);

    if (strlen(list) <= RANK_LIST_MAX_CHARS)
        return g_strconcat(ranks->len == 1 ? "rank " : "ranks ", list, NULL);
    *g_strrstr_len(list, RANK_LIST_MAX_CHARS, ",") = '\0';
    return g_strdup_printf("%u ranks (%s and more)", ranks->len, list);
}

const char *launch_op_text(guint op)
{
#define OP_NAME(name, symbol) "MPI_" #name,
    static const char *const names[] = {"no operation", RECORD_OPS(OP_NAME) "a user's operation"};
    return names[op];
}

static void add_side(GPtrArray *parts, const char *direction, const RecordSide *side,
                     gboolean tagged)
{
    g_autofree char *peer = launch_peer_text(side->peer);

    g_ptr_array_add(parts, g_strconcat(direction, " ", peer, NULL));
    if (tagged)
        g_ptr_array_add(parts, launch_tag_text(side->tag));
}

static void add_payload(GPtrArray *parts, const RecordCall *call, Payload payload)
{
    if (payload.type && !(call_mode(call) >= MODE_REDUCE_SCATTER))
        g_ptr_array_add(parts, payload_text(payload));
}

static char *describe_arguments(const RankRecord *record, const RecordCall *call)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    gboolean is_known = !(call->flags & CALL_OPAQUE);

    if (call_takes(call, 'd') && is_known)
        add_side(parts, call_takes(call, 'g') ? "to" : "at", &call->send, call_takes(call, 'g'));
    add_payload(parts, call, payload_sent(record, call));
    if (call_takes(call, 's') && is_known)
        add_side(parts, "from", &call->recv, TRUE);
    if (call_takes(call, 's') || !call->send_type)
        add_payload(parts, call, payload_received(record, call));
    if (call->op)
        g_ptr_array_add(parts, g_strdup(launch_op_text(call->op)));
    if (call_takes(call, 'r') && call->send.peer != RECORD_NOBODY)
        g_ptr_array_add(parts, g_strdup_printf("root %d", call->send.peer));
    if (call_kind(call) == KIND_WAIT && call->send.count > 1)
        g_ptr_array_add(parts, g_strdup_printf("%" G_GINT64_FORMAT " requests", call->send.count));
    if (call->comm) {
        g_autofree char *comm = launch_comm_text(record, call->comm);
        g_ptr_array_add(parts, g_strconcat("on ", comm, NULL));
    }
    if (call->flags & (CALL_BY_START | CALL_EMPTY | CALL_FAILED))
        g_ptr_array_add(parts, g_strdup(call->flags & CALL_BY_START ? "started"
                                        : call->flags & CALL_EMPTY  ? "found nothing"
                                                                    : "returned an error"));
    g_ptr_array_add(parts, NULL);
    return g_strjoinv(", ", (char **)parts->pdata);
}

static void launch_call_free(gpointer data)
{
    LaunchCall *call = data;

    g_free(call->function);
    g_free(call->arguments);
    g_array_unref(call->frames);
    g_free(call->test);
    g_free(call);
}

GPtrArray *launch_rank_last_calls(const LaunchRank *rank, guint at_most)
{
    const RankRecord *record = rank->record;
    GPtrArray *calls = g_ptr_array_new_with_free_func(launch_call_free);

    for (guint i = record->call_count - MIN(at_most, record->call_count); i < record->call_count;
         i++) {
        const RecordCall *raw = &record->calls[i];
        const RecordSite *site = record_site(record, raw->site);
        LaunchCall *call = g_new0(LaunchCall, 1);

        call->function = g_strdup(call_name(raw));
        call->arguments = describe_arguments(record, raw);
        call->returned = (raw->flags & CALL_RETURNED) != 0;
        call->frames = record_frames(record, site);
        call->test = site && site->test ? g_strdup(record_text(record, site->test)) : NULL;
        g_ptr_array_add(calls, call);
    }
    return calls;
}
