/* A call is taken to block wherever the standard lets it: a standard send until it is received, a
 * collective until all have entered it. A library that would have let it through has done so long
 * before anybody asks. */
#include "parsers/launch/obstacles.h"

struct Obstacles {
    const World *world;
    GHashTable *receives;  /* by rank: its pending receives, as RecordCall */
    GHashTable *conflicts; /* by communicator: the first Conflict of order */
};

Obstacles *obstacles_new(const World *world)
{
    Obstacles *obstacles = g_new(Obstacles, 1);

    obstacles->world = world;
    obstacles->receives =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    obstacles->conflicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return obstacles;
}

void obstacles_free(Obstacles *obstacles)
{
    g_hash_table_unref(obstacles->receives);
    g_hash_table_unref(obstacles->conflicts);
    g_free(obstacles);
}

static const RecordCall *pending_request(const RankRecord *record, guint index)
{
    return record->requests[index].state == REQUEST_PENDING ? &record->requests[index].call : NULL;
}

static const GPtrArray *pending_receives(Obstacles *obstacles, int rank)
{
    const RankRecord *record = world_record(obstacles->world, rank);
    GPtrArray *receives = g_hash_table_lookup(obstacles->receives, GINT_TO_POINTER(rank));

    if (receives)
        return receives;
    receives = g_ptr_array_new();
    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *call = pending_request(record, i);

        if (call && call->recv.peer != RECORD_NOBODY)
            g_ptr_array_add(receives, (gpointer)call);
    }
    for (guint i = 0; i < RECORD_THREADS; i++) {
        const RecordCall *call = record_call(record, record->head.in_call[i]);

        if (call && call_is_message(call) && call->recv.peer != RECORD_NOBODY)
            g_ptr_array_add(receives, (gpointer)call);
    }
    g_hash_table_insert(obstacles->receives, GINT_TO_POINTER(rank), receives);
    return receives;
}

/* Those that were posted earlier with the same arguments are served first. */
static gint64 receives_ahead(Obstacles *obstacles, int rank, const RecordCall *receive)
{
    const GPtrArray *receives = pending_receives(obstacles, rank);
    gint64 count = 0;

    if (world_record(obstacles->world, rank)->head.gaps & GAP_ORDER)
        return 0;
    for (guint i = 0; i < receives->len; i++) {
        const RecordCall *other = receives->pdata[i];

        count += other->number < receive->number && other->comm == receive->comm &&
                 other->recv.peer == receive->recv.peer && other->recv.tag == receive->recv.tag &&
                 !(other->flags & CALL_CANCELLED);
    }
    return count;
}

static Obstacle of_receive(Obstacles *obstacles, int rank, const RecordCall *call)
{
    const GPtrArray *inbound = obstacles->world->inbound[rank];
    int peer = call->recv.peer;
    gint64 arriving = 0;

    if (peer == RECORD_NOBODY)
        return (Obstacle){.kind = OBSTACLE_NONE};
    if (peer == RECORD_UNKNOWN || world_is_unsure(obstacles->world, peer, rank))
        return (Obstacle){.kind = OBSTACLE_UNKNOWN};
    for (guint i = 0; i < inbound->len; i++) {
        const Flow *flow = inbound->pdata[i];
        arriving += flow_fits(flow, call) ? flow->in_flight : 0;
    }
    if (arriving && arriving > receives_ahead(obstacles, rank, call))
        return (Obstacle){.kind = OBSTACLE_NONE};
    return (Obstacle){.kind = OBSTACLE_NO_SEND, .operation = call, .peer = peer};
}

static Obstacle of_send(Obstacles *obstacles, int rank, const RecordCall *call)
{
    const World *world = obstacles->world;
    int peer = call->send.peer;

    if (peer == RECORD_NOBODY || call_mode(call) == MODE_BUFFERED)
        return (Obstacle){.kind = OBSTACLE_NONE};
    if (peer < 0 || world_is_unsure(world, rank, peer))
        return (Obstacle){.kind = OBSTACLE_UNKNOWN};
    const Flow *flow = world_flow(world, call->comm, rank, peer, call->send.tag);
    if (!flow || flow->in_flight <= 0)
        return (Obstacle){.kind = OBSTACLE_NONE};
    /* Its place among the messages in flight; the first, where that is not known. */
    gint64 place = 1;
    if (call->ordinal && flow->sender && !(world_record(world, rank)->head.gaps & GAP_ORDER))
        place = flow->in_flight - (guint32)(flow->sender->sent - call->ordinal);
    const GPtrArray *receives = pending_receives(obstacles, peer);
    for (guint i = 0; i < receives->len; i++)
        place -= flow_fits(flow, receives->pdata[i]);
    if (place <= 0)
        return (Obstacle){.kind = OBSTACLE_NONE};
    return (Obstacle){.kind = OBSTACLE_NO_RECEIVE, .operation = call, .peer = peer};
}

/* For a call that needs both. A missing message says more than a missing receive, whose send may
 * long have been buffered. */
static Obstacle both(Obstacle a, Obstacle b)
{
    if (obstacle_blocks(&a) && (a.kind != OBSTACLE_NO_RECEIVE || !obstacle_blocks(&b)))
        return a;
    if (obstacle_blocks(&b))
        return b.kind == a.kind ? a : b;
    return a.kind == OBSTACLE_UNKNOWN ? a : b;
}

GArray *obstacle_absent_ranks(const World *world, const RecordCall *collective)
{
    const Communicator *comm = world_comm(world, collective->comm);
    GArray *absent = g_array_new(FALSE, FALSE, sizeof(int));

    for (guint i = 0; comm && i < comm->members->len; i++) {
        const Member *member = &g_array_index(comm->members, Member, i);

        if (member->comm->collectives < collective->ordinal)
            g_array_append_val(absent, member->rank);
    }
    return absent;
}

/* After calls out of order nothing on a communicator can be relied on. Other conflicts only
 * explain the collective that they are in. */
static Conflict conflict_up_to(Obstacles *obstacles, const Communicator *comm,
                               const RecordCall *call)
{
    Conflict *first = g_hash_table_lookup(obstacles->conflicts, comm);
    const Round *round = world_round(obstacles->world, call);

    if (!first) {
        first = g_new(Conflict, 1);
        *first = communicator_conflict(obstacles->world, comm, TRUE);
        g_hash_table_insert(obstacles->conflicts, (gpointer)comm, first);
    }
    if (first->kind && first->round->ordinal <= call->ordinal)
        return *first;
    return round ? round_conflict(obstacles->world, round) : (Conflict){0};
}

static Obstacle of_collective(Obstacles *obstacles, int rank, const RecordCall *call)
{
    const Communicator *comm = world_comm(obstacles->world, call->comm);

    if (!comm || !call->ordinal)
        return (Obstacle){.kind = OBSTACLE_UNKNOWN};
    Conflict conflict = conflict_up_to(obstacles, comm, call);
    if (conflict.kind) {
        int other = conflict.first.rank == rank ? conflict.second.rank : conflict.first.rank;
        return (Obstacle){OBSTACLE_CONFLICT, call, other, conflict};
    }
    g_autoptr(GArray) absent = obstacle_absent_ranks(obstacles->world, call);
    if (absent->len)
        return (Obstacle){
            .kind = OBSTACLE_ABSENT, .operation = call, .peer = g_array_index(absent, int, 0)};
    /* MPI_Intercomm_create also waits for a second group. */
    const Round *round = world_round(obstacles->world, call);
    gboolean all_agree =
        round && call_mode(call) != MODE_NEW_GROUPS &&
        round->calls->len == (guint)g_array_index(comm->members, Member, 0).comm->size;
    return (Obstacle){.kind = all_agree ? OBSTACLE_NONE : OBSTACLE_UNKNOWN};
}

static Obstacle of_operation(Obstacles *obstacles, int rank, const RecordCall *call)
{
    if (call->flags & (CALL_OPAQUE | CALL_CANCELLED))
        return (Obstacle){.kind = OBSTACLE_UNKNOWN};
    if (call_kind(call) == KIND_COLLECTIVE)
        return of_collective(obstacles, rank, call);
    return both(of_receive(obstacles, rank, call), of_send(obstacles, rank, call));
}

static Obstacle of_wait(Obstacles *obstacles, int rank, const RecordCall *wait)
{
    const RankRecord *record = world_record(obstacles->world, rank);
    gboolean needs_one = call_takes(wait, 'x') || call_takes(wait, 'y');
    Obstacle found = {.kind = wait->flags & CALL_OPAQUE ? OBSTACLE_UNKNOWN : OBSTACLE_NONE};

    if (needs_one && found.kind == OBSTACLE_UNKNOWN)
        return found;
    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *call = pending_request(record, i);

        if (!call || record->requests[i].waiter != wait->number)
            continue;
        Obstacle obstacle = of_operation(obstacles, rank, call);
        if (needs_one && !obstacle_blocks(&obstacle))
            return obstacle;
        found = both(found, obstacle);
        if (!needs_one && obstacle_blocks(&found) && found.kind != OBSTACLE_NO_RECEIVE)
            break;
    }
    return found;
}

/* The posts or completions that an open epoch awaits, from one peer or from all. */
static Obstacle of_epoch(Obstacles *obstacles, int rank, const RecordCall *call, guint opener)
{
    const RankRecord *record = world_record(obstacles->world, rank);
    Obstacle found = {.kind = OBSTACLE_NONE};

    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *awaited = pending_request(record, i);

        if (!awaited || awaited->function != opener || awaited->comm != call->comm)
            continue;
        if (call->send.peer == RECORD_ANY || call->send.peer == awaited->recv.peer)
            found = both(found, of_receive(obstacles, rank, awaited));
    }
    return found;
}

static gboolean targets_overlap(const RecordCall *a, const RecordCall *b)
{
    if (a->comm != b->comm || a->send.peer == RECORD_NOBODY || b->send.peer == RECORD_NOBODY)
        return FALSE;
    return a->send.peer == b->send.peer || MIN(a->send.peer, b->send.peer) == RECORD_ANY;
}

/* A library may put off taking a lock. Of two ranks that are both at work on one target, either may
 * be the one that has it. */
static gboolean holds_against(const RankRecord *record, const RecordCall *wanted)
{
    for (guint i = 0; i < RECORD_THREADS; i++) {
        const RecordCall *call = record_call(record, record->head.in_call[i]);

        if (call && call_kind(call) > KIND_LOCK && targets_overlap(call, wanted))
            return FALSE;
    }
    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *held = pending_request(record, i);

        if (held && call_kind(held) == KIND_LOCK && targets_overlap(held, wanted) &&
            ((held->flags | wanted->flags) & CALL_EXCLUSIVE))
            return TRUE;
    }
    return FALSE;
}

static Obstacle of_lock(const World *world, int rank, const RecordCall *wanted)
{
    for (int other = 0; other < world->size; other++) {
        if (other != rank && holds_against(world_record(world, other), wanted))
            return (Obstacle){.kind = OBSTACLE_LOCK, .operation = wanted, .peer = other};
    }
    return (Obstacle){.kind = OBSTACLE_UNKNOWN};
}

static Obstacle of_access(Obstacles *obstacles, int rank, const RecordCall *call)
{
    const RankRecord *record = world_record(obstacles->world, rank);
    Obstacle found = of_epoch(obstacles, rank, call, FUNCTION_Win_start);

    for (guint i = 0; i < record->head.used[TABLE_REQUESTS] && !obstacle_blocks(&found); i++) {
        const RecordCall *own = pending_request(record, i);

        if (own && call_kind(own) == KIND_LOCK && targets_overlap(own, call))
            found = of_lock(obstacles->world, rank, own);
    }
    return obstacle_blocks(&found) ? found : (Obstacle){.kind = OBSTACLE_UNKNOWN};
}

static Obstacle of_finalize(const World *world, const RecordCall *call)
{
    for (int other = 0; other < world->size; other++) {
        if (world_record(world, other)->head.phase < PHASE_FINALIZING)
            return (Obstacle){.kind = OBSTACLE_FINALIZE, .operation = call, .peer = other};
    }
    return (Obstacle){.kind = OBSTACLE_NONE};
}

Obstacle obstacles_find(Obstacles *obstacles, RankCall entry)
{
    const RecordCall *call = entry.call;
    RecordKind kind = call_kind(call);
    Obstacle unknown = {.kind = OBSTACLE_UNKNOWN};

    if (!obstacles->world->is_whole)
        return unknown;
    if (kind == KIND_FINALIZE)
        return of_finalize(obstacles->world, call);
    if (kind == KIND_WAIT)
        return of_wait(obstacles, entry.rank, call);
    if ((call->flags & CALL_OPAQUE) || call_takes(call, 'q'))
        return unknown;
    switch (kind) {
    case KIND_MESSAGE:
    case KIND_PROBE:
    case KIND_COLLECTIVE:
        return of_operation(obstacles, entry.rank, call);
    case KIND_ACCESS_START:
    case KIND_COMPLETE:
        return of_epoch(obstacles, entry.rank, call, FUNCTION_Win_start);
    case KIND_EXPOSURE_END:
        return of_epoch(obstacles, entry.rank, call, FUNCTION_Win_post);
    case KIND_LOCK:
        return of_lock(obstacles->world, entry.rank, call);
    case KIND_UNLOCK:
    case KIND_FLUSH:
    case KIND_ACCESS:
        return of_access(obstacles, entry.rank, call);
    default:
        return unknown;
    }
}
