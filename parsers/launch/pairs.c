/* Messages of one flow do not overtake each other, so its nth receive takes its nth send. */
#include "parsers/launch/pairs.h"

typedef struct {
    GPtrArray *sends;     /* RecordCall, with consecutive ordinals */
    guint32 completed;    /* receives in the ring that have completed */
    guint32 next_ordinal; /* of the next receive; 0 until the first */
} FlowCalls;

static void flow_calls_free(gpointer data)
{
    g_ptr_array_unref(((FlowCalls *)data)->sends);
    g_free(data);
}

static const Flow *flow_of_receive(const World *world, int rank, const RecordCall *call)
{
    if (call->recv.peer < 0 || !call_is_message(call) || (call->flags & CALL_CANCELLED))
        return NULL;
    return world_flow(world, call->comm, call->recv.peer, rank, call->recv.tag);
}

static void collect_sends(const World *world, int rank, GHashTable *by_flow)
{
    const RankRecord *record = world_record(world, rank);

    for (guint i = 0; i < record->call_count; i++) {
        const RecordCall *call = &record->calls[i];

        if (call->send.peer < 0 || !call->ordinal || !call_is_message(call))
            continue;
        const Flow *flow = world_flow(world, call->comm, rank, call->send.peer, call->send.tag);
        FlowCalls *calls = g_hash_table_lookup(by_flow, flow);
        if (flow && !calls) {
            calls = g_new0(FlowCalls, 1);
            calls->sends = g_ptr_array_new();
            g_hash_table_insert(by_flow, (gpointer)flow, calls);
        }
        if (calls)
            g_ptr_array_add(calls->sends, (gpointer)call);
    }
}

/* A pending receive may already have taken a message. Unless it is known which, the receives that
 * were posted after it cannot be numbered. Returns the number of the first such one. */
static guint32 first_unsure_receive(const RankRecord *record)
{
    guint32 first = G_MAXUINT32;

    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *call = &record->requests[i].call;

        if (record->requests[i].state != REQUEST_PENDING || !call_is_message(call) ||
            call->recv.peer == RECORD_NOBODY)
            continue;
        if ((call->flags & (CALL_ANY_SOURCE | CALL_ANY_TAG | CALL_CANCELLED)) ||
            !record_call(record, call->number))
            first = MIN(first, call->number);
    }
    return first;
}

/* Past the start of a ring, receives are numbered back from the count. That needs a rank that was
 * not killed between writing the one and the other. */
static gboolean receives_can_be_numbered(const RankRecord *record)
{
    const RecordHead *head = &record->head;

    if (head->gaps & GAP_ORDER)
        return FALSE;
    if (head->last_call <= RECORD_CALLS)
        return TRUE;
    return head->end != END_NONE || head->phase >= PHASE_FINALIZING || record_idle_ms(record) > 0;
}

static const RecordCall *take_send(const RankRecord *receiver, const Flow *flow, FlowCalls *calls)
{
    if (!calls->next_ordinal && receiver->head.last_call <= RECORD_CALLS)
        calls->next_ordinal = 1;
    if (!calls->next_ordinal && flow->receiver)
        calls->next_ordinal = flow->receiver->received - calls->completed + 1;
    if (!calls->next_ordinal && !receiver->head.used[TABLE_PEERS])
        calls->next_ordinal = 1;
    if (!calls->next_ordinal)
        return NULL;
    guint32 ordinal = calls->next_ordinal++;
    guint32 index = ordinal - ((const RecordCall *)calls->sends->pdata[0])->ordinal;
    const RecordCall *send = index < calls->sends->len ? calls->sends->pdata[index] : NULL;
    return send && send->ordinal == ordinal ? send : NULL;
}

static void pair_receives(const World *world, int rank, GHashTable *by_flow, GArray *pairs)
{
    const RankRecord *record = world_record(world, rank);
    guint32 unsure = first_unsure_receive(record);

    for (guint i = 0; i < record->call_count; i++) {
        FlowCalls *calls =
            g_hash_table_lookup(by_flow, flow_of_receive(world, rank, &record->calls[i]));

        if (calls && record->calls[i].done)
            calls->completed++;
    }
    for (guint i = 0; i < record->call_count && record->calls[i].number < unsure; i++) {
        const RecordCall *call = &record->calls[i];
        const Flow *flow = flow_of_receive(world, rank, call);
        FlowCalls *calls = g_hash_table_lookup(by_flow, flow);
        const RecordCall *send = calls ? take_send(record, flow, calls) : NULL;

        if (send) {
            Pair pair = {{flow->from, send}, {rank, call}};
            g_array_append_val(pairs, pair);
        }
    }
}

GArray *pairs_find(const World *world)
{
    g_autoptr(GHashTable) by_flow = g_hash_table_new_full(NULL, NULL, NULL, flow_calls_free);
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(Pair));

    for (int rank = 0; rank < world->size; rank++) {
        if (!(world_record(world, rank)->head.gaps & GAP_ORDER))
            collect_sends(world, rank, by_flow);
    }
    for (int rank = 0; rank < world->size; rank++) {
        if (receives_can_be_numbered(world_record(world, rank)))
            pair_receives(world, rank, by_flow, pairs);
    }
    return pairs;
}
