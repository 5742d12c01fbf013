/* Joins the ranks' counts into flows, and their collectives into rounds. */
#include "parsers/launch/world.h"

#include <stdlib.h>

/* What two ranks counted of their messages apart from the flows that both know. */
typedef struct {
    gint64 key;
    guint32 count;
    guint64 digest;
} Remainder;

static gint64 pair_key(int from, int to)
{
    return (gint64)from * (1 << 21) + to;
}

static guint flow_hash(gconstpointer data)
{
    const Flow *flow = data;
    return (guint)record_mix(record_channel_digest(flow->comm, flow->tag),
                             (guint64)pair_key(flow->from, flow->to));
}

static gboolean flow_equal(gconstpointer left, gconstpointer right)
{
    const Flow *a = left, *b = right;
    return a->comm == b->comm && a->from == b->from && a->to == b->to && a->tag == b->tag;
}

const Flow *world_flow(const World *world, guint64 comm, int from, int to, int tag)
{
    Flow key = {.comm = comm, .from = from, .to = to, .tag = tag};
    return g_hash_table_lookup(world->flows_by_key, &key);
}

static Flow *ensure_flow(World *world, guint64 comm, int from, int to, int tag)
{
    Flow *flow = (Flow *)world_flow(world, comm, from, to, tag);

    if (flow)
        return flow;
    flow = g_new(Flow, 1);
    *flow = (Flow){.comm = comm, .from = from, .to = to, .tag = tag};
    g_ptr_array_add(world->flows, flow);
    g_hash_table_add(world->flows_by_key, flow);
    return flow;
}

static void add_channels(World *world, int rank)
{
    const RankRecord *record = world_record(world, rank);

    for (guint i = 0; i < record->head.used[TABLE_CHANNELS]; i++) {
        const RecordChannel *channel = &record->channels[i];

        if (channel->sent) {
            Flow *flow = ensure_flow(world, channel->comm, rank, channel->peer, channel->tag);

            flow->sender = channel;
            flow->send_site = channel->send_site;
            flow->send_function = channel->send_function;
        }
        if (channel->received)
            ensure_flow(world, channel->comm, channel->peer, rank, channel->tag)->receiver =
                channel;
    }
}

static RecordPeer spill_of(const World *world, int rank, int peer)
{
    const RankRecord *record = world_record(world, rank);
    return (guint)peer < record->head.used[TABLE_PEERS] ? record->peers[peer] : (RecordPeer){0};
}

/* A side without the channel has counted nothing of it, unless it has run out of channels. */
static gboolean flow_is_exact(const World *world, const Flow *flow)
{
    if (!flow->sender && spill_of(world, flow->from, flow->to).sent)
        return FALSE;
    return flow->receiver || !spill_of(world, flow->to, flow->from).received;
}

static void add_remainder(GHashTable *remainders, int from, int to, guint32 count, guint64 digest)
{
    gint64 key = pair_key(from, to);
    Remainder *remainder = g_hash_table_lookup(remainders, &key);

    if (!count)
        return;
    if (!remainder) {
        remainder = g_new0(Remainder, 1);
        remainder->key = key;
        g_hash_table_add(remainders, remainder);
    }
    remainder->count += count;
    remainder->digest += digest;
}

static void count_in_flight(World *world, GHashTable *remainders)
{
    for (guint i = 0; i < world->flows->len; i++) {
        Flow *flow = world->flows->pdata[i];
        gint32 difference = (gint32)((flow->sender ? flow->sender->sent : 0) -
                                     (flow->receiver ? flow->receiver->received : 0));

        if (flow_is_exact(world, flow))
            flow->in_flight = difference;
        else
            add_remainder(remainders, flow->from, flow->to, (guint32)difference,
                          (guint64)difference * record_channel_digest(flow->comm, flow->tag));
    }
    for (int rank = 0; rank < world->size; rank++) {
        const RankRecord *record = world_record(world, rank);

        for (int peer = 0; peer < (int)record->head.used[TABLE_PEERS]; peer++) {
            const RecordPeer *spill = &record->peers[peer];

            add_remainder(remainders, rank, peer, spill->sent, spill->sent_digest);
            add_remainder(remainders, peer, rank, -spill->received, -spill->received_digest);
        }
    }
}

/* The messages in flight are usually the latest, and the digest shows whether they are. */
static gboolean explain_remainder(World *world, int from, int to, Remainder left)
{
    const RankRecord *record = world_record(world, from);
    g_autoptr(GPtrArray) sends = g_ptr_array_new();

    for (guint i = record->call_count; i-- > 0 && left.count;) {
        const RecordCall *call = &record->calls[i];

        if (call->send.peer != to || !call_is_message(call))
            continue;
        const Flow *flow = world_flow(world, call->comm, from, to, call->send.tag);
        if (flow && flow_is_exact(world, flow))
            continue;
        g_ptr_array_add(sends, (gpointer)call);
        left.count--;
        left.digest -= record_channel_digest(call->comm, call->send.tag);
    }
    if (left.count || left.digest)
        return FALSE;
    for (guint i = 0; i < sends->len; i++) {
        const RecordCall *call = sends->pdata[i];
        Flow *flow = ensure_flow(world, call->comm, from, to, call->send.tag);

        flow->in_flight++;
        flow->send_site = call->site;
        flow->send_function = call->function;
    }
    return TRUE;
}

static void add_unsure_pair(World *world, int from, int to)
{
    gint64 *key = g_new(gint64, 1);

    *key = pair_key(from, to);
    g_hash_table_add(world->unsure_pairs, key);
}

static guint pair_hash(gconstpointer key)
{
    return (guint)record_mix(0, *(const guint64 *)key);
}

static void join_flows(World *world)
{
    g_autoptr(GHashTable) remainders =
        g_hash_table_new_full(pair_hash, g_int64_equal, g_free, NULL);
    GHashTableIter iter;
    Remainder *remainder;

    for (int rank = 0; rank < world->size; rank++)
        add_channels(world, rank);
    count_in_flight(world, remainders);
    g_hash_table_iter_init(&iter, remainders);
    while (g_hash_table_iter_next(&iter, (gpointer *)&remainder, NULL)) {
        int from = (int)(remainder->key >> 21), to = (int)(remainder->key % (1 << 21));

        if (!explain_remainder(world, from, to, *remainder)) {
            add_unsure_pair(world, from, to);
            add_unsure_pair(world, RECORD_ANY, to);
        }
    }
    world->inbound = g_new(GPtrArray *, world->size);
    for (int rank = 0; rank < world->size; rank++)
        world->inbound[rank] = g_ptr_array_new();
    for (guint i = 0; i < world->flows->len; i++) {
        Flow *flow = world->flows->pdata[i];

        if (flow->in_flight > 0)
            g_ptr_array_add(world->inbound[flow->to], flow);
    }
}

gboolean world_is_unsure(const World *world, int from, int to)
{
    gint64 key = pair_key(from, to);
    return g_hash_table_contains(world->unsure_pairs, &key);
}

gboolean flow_fits(const Flow *flow, const RecordCall *receive)
{
    if (receive->comm != flow->comm)
        return FALSE;
    if (receive->recv.peer != flow->from && receive->recv.peer != RECORD_ANY)
        return FALSE;
    return receive->recv.tag == flow->tag || receive->recv.tag == RECORD_ANY;
}

static void round_free(gpointer data)
{
    g_array_unref(((Round *)data)->calls);
    g_free(data);
}

static void communicator_free(gpointer data)
{
    Communicator *comm = data;

    g_array_unref(comm->members);
    g_ptr_array_unref(comm->rounds);
    g_hash_table_unref(comm->rounds_by_ordinal);
    g_free(comm);
}

const Communicator *world_comm(const World *world, guint64 id)
{
    return g_hash_table_lookup(world->comms_by_id, &id);
}

static void add_member(World *world, Member member)
{
    Communicator *comm = (Communicator *)world_comm(world, member.comm->id);

    if (!comm) {
        comm = g_new0(Communicator, 1);
        comm->id = member.comm->id;
        comm->members = g_array_new(FALSE, FALSE, sizeof(Member));
        comm->rounds = g_ptr_array_new_with_free_func(round_free);
        comm->rounds_by_ordinal = g_hash_table_new(NULL, NULL);
        g_ptr_array_add(world->comms, comm);
        g_hash_table_insert(world->comms_by_id, &comm->id, comm);
    }
    /* One id for two communicators, or a size on which the members disagree. */
    if (comm->members->len) {
        const Member *last = &g_array_index(comm->members, Member, comm->members->len - 1);

        world->is_whole &= last->rank != member.rank && last->comm->size == member.comm->size;
    }
    g_array_append_val(comm->members, member);
}

const Round *world_round(const World *world, const RecordCall *call)
{
    const Communicator *comm = world_comm(world, call->comm);

    if (!comm || call_kind(call) != KIND_COLLECTIVE)
        return NULL;
    return g_hash_table_lookup(comm->rounds_by_ordinal, GUINT_TO_POINTER(call->ordinal));
}

static void add_to_round(World *world, RankCall entry)
{
    const Communicator *comm = world_comm(world, entry.call->comm);
    Round *round = (Round *)world_round(world, entry.call);

    if (!comm)
        return;
    if (!round) {
        round = g_new(Round, 1);
        *round = (Round){comm, entry.call->ordinal, g_array_new(FALSE, FALSE, sizeof(RankCall))};
        g_ptr_array_add(comm->rounds, round);
        g_hash_table_insert(comm->rounds_by_ordinal, GUINT_TO_POINTER(round->ordinal), round);
    }
    g_array_append_val(round->calls, entry);
}

const RankCall *round_root(const Round *round, int root)
{
    const GArray *members = round->comm->members;
    int world_rank_of_root = -1;

    for (guint i = 0; i < members->len && world_rank_of_root < 0; i++) {
        if (g_array_index(members, Member, i).comm->rank == root)
            world_rank_of_root = g_array_index(members, Member, i).rank;
    }
    for (guint i = 0; i < round->calls->len; i++) {
        if (g_array_index(round->calls, RankCall, i).rank == world_rank_of_root)
            return &g_array_index(round->calls, RankCall, i);
    }
    return NULL;
}

static int compare_rounds(gconstpointer a, gconstpointer b)
{
    guint32 left = (*(Round *const *)a)->ordinal, right = (*(Round *const *)b)->ordinal;
    return (left > right) - (left < right);
}

static void join_rounds(World *world)
{
    for (int rank = 0; rank < world->size; rank++) {
        const RankRecord *record = world_record(world, rank);

        for (guint i = 0; i < record->head.used[TABLE_COMMS]; i++)
            add_member(world, (Member){rank, &record->comms[i]});
        for (guint i = 0; i < record->call_count; i++) {
            if (call_kind(&record->calls[i]) == KIND_COLLECTIVE && record->calls[i].ordinal)
                add_to_round(world, (RankCall){rank, &record->calls[i]});
        }
    }
    for (guint i = 0; i < world->comms->len; i++)
        g_ptr_array_sort(((Communicator *)world->comms->pdata[i])->rounds, compare_rounds);
}

static gboolean launch_is_whole(const Launch *launch)
{
    for (guint i = 0; i < launch->ranks->len; i++) {
        const RecordHead *head = &((const LaunchRank *)launch->ranks->pdata[i])->record->head;

        if (head->size != launch->size || (head->gaps & GAP_TRAFFIC))
            return FALSE;
    }
    return launch->ranks->len == (guint)launch->size;
}

World *world_new(const Launch *launch)
{
    World *world = g_new0(World, 1);

    world->launch = launch;
    world->size = launch->size;
    world->is_whole = launch_is_whole(launch);
    world->flows = g_ptr_array_new_with_free_func(g_free);
    world->flows_by_key = g_hash_table_new(flow_hash, flow_equal);
    world->unsure_pairs = g_hash_table_new_full(pair_hash, g_int64_equal, g_free, NULL);
    world->comms = g_ptr_array_new_with_free_func(communicator_free);
    world->comms_by_id = g_hash_table_new(pair_hash, g_int64_equal);
    if (world->is_whole) {
        join_flows(world);
        join_rounds(world);
    }
    return world;
}

void world_free(World *world)
{
    for (int rank = 0; world->inbound && rank < world->size; rank++)
        g_ptr_array_unref(world->inbound[rank]);
    g_free(world->inbound);
    g_hash_table_unref(world->flows_by_key);
    g_ptr_array_unref(world->flows);
    g_hash_table_unref(world->unsure_pairs);
    g_hash_table_unref(world->comms_by_id);
    g_ptr_array_unref(world->comms);
    g_free(world);
}

static int compare_to_rank(const void *key, const void *item)
{
    return *(const int *)key - (*(LaunchRank *const *)item)->rank;
}

const LaunchRank *world_rank(const World *world, int rank)
{
    const GPtrArray *ranks = world->launch->ranks;

    if (ranks->len == (guint)world->size)
        return ranks->pdata[rank];
    LaunchRank **found =
        bsearch(&rank, ranks->pdata, ranks->len, sizeof(gpointer), compare_to_rank);
    return found ? *found : NULL;
}

const RankRecord *world_record(const World *world, int rank)
{
    return world_rank(world, rank)->record;
}
