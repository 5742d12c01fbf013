/* Collectives on communicators, windows and files. Only the arguments that count on this rank are
 * read: the others may be anything. */
#include "runner/recorder/recorder.h"

/* Where each rank has its own count, every message adds its bytes with a weight that depends on its
 * two ends. What all ranks send then adds up to what all expect only if each message agrees. */
static uint64_t collective_weight(int from, int to)
{
    return record_mix(record_mix(0, (uint64_t)from), (uint64_t)to) | 1;
}

/* from and to are ranks, or -1 for the index in the array of counts. */
static void collective_sum_counts(Call *call, const char *roles, int from, int to)
{
    bool sends = roles[0] == 'v';
    TypeUse type = type_find(call_handle(call, roles[1]));
    uint64_t sum = 0;

    if (!type.index || !call_word(call, roles[0]))
        return;
    for (int i = 0; i < call->comm->peer_count; i++) {
        uint64_t bytes = (uint64_t)call_count_at(call, roles[0], i) * (uint64_t)type_bytes(type);
        sum += bytes * collective_weight(from < 0 ? i : from, to < 0 ? i : to);
    }
    (sends ? &call->noted->send : &call->noted->recv)->count = (int64_t)sum;
    *(sends ? &call->noted->send_type : &call->noted->recv_type) = type.index;
}

static void collective_weigh_one(Call *call, const char *roles, int from, int to)
{
    bool sends = roles[1] == 'n';
    RecordSide *side = sends ? &call->noted->send : &call->noted->recv;
    uint16_t *type = sends ? &call->noted->send_type : &call->noted->recv_type;

    argument_read_data(call, roles, side, type);
    uint64_t bytes = (uint64_t)side->count * (uint64_t)type_bytes((TypeUse){*type, false, 1});
    side->count = (int64_t)(bytes * collective_weight(from, to));
}

/* In place, a rank's own part is what its array of counts says. */
static void collective_weigh_own_part(Call *call, const char *roles, int from, int to)
{
    RecordCall *noted = call->noted;
    TypeUse type = type_find(call_handle(call, roles[1]));
    bool sends = roles[0] == 'V';

    if (!call_word(call, roles[0]))
        return;
    uint64_t count = (uint64_t)call_count_at(call, roles[0], call->comm->rank);
    (sends ? &noted->send : &noted->recv)->count =
        (int64_t)(count * (uint64_t)type_bytes(type) * collective_weight(from, to));
    *(sends ? &noted->send_type : &noted->recv_type) = type.index;
}

static void collective_read_counts(Call *call, int root, bool in_place)
{
    RecordMode mode = call->entry->mode;
    int rank = call->comm->rank;

    if (mode == MODE_GATHERV || mode == MODE_ALLGATHERV) {
        if (in_place)
            collective_weigh_own_part(call, "VT", rank, 0);
        else
            collective_weigh_one(call, "bnt", rank, 0);
        if (mode == MODE_ALLGATHERV || rank == root)
            collective_sum_counts(call, "VT", -1, 0);
    } else if (mode == MODE_SCATTERV) {
        if (in_place)
            collective_weigh_own_part(call, "vt", 0, rank);
        else
            collective_weigh_one(call, "BNT", 0, rank);
        if (rank == root)
            collective_sum_counts(call, "vt", 0, -1);
    } else if (mode == MODE_ALLTOALLV && !in_place) {
        collective_sum_counts(call, "vt", rank, -1);
        collective_sum_counts(call, "VT", -1, rank);
    } else if (mode == MODE_REDUCE_SCATTER) {
        collective_sum_counts(call, "vt", 0, -1);
    }
}

static void collective_read_data(Call *call, int root)
{
    RecordCall *noted = call->noted;
    RecordMode mode = call->entry->mode;
    bool is_root = root == call->comm->rank;
    bool scatters = mode == MODE_SCATTER || mode == MODE_SCATTERV;
    bool in_place = mode != MODE_BCAST && call_word(call, scatters ? 'B' : 'b') == abi.in_place;

    if (in_place)
        noted->flags |= CALL_IN_PLACE;
    if (in_place && call_has(call, 'r') && !is_root)
        return;
    if (mode >= MODE_REDUCE_SCATTER) {
        collective_read_counts(call, root, in_place);
        return;
    }
    if (mode < MODE_GATHER || (scatters ? is_root : !in_place))
        argument_read_data(call, "bnt", &noted->send, &noted->send_type);
    if (mode == MODE_ALLGATHER || (scatters ? !in_place : mode == MODE_GATHER && is_root))
        argument_read_data(call, "BNT", &noted->recv, &noted->recv_type);
}

static void collective_read_op(Call *call)
{
    Word handle = call_handle(call, 'o');
    unsigned op = OP_NONE + 1;

    while (op < OP_USER && abi.ops[op] != handle)
        op++;
    call->noted->op = op;
    if (handle == abi.op_null)
        argument_refuse(call, "the operation is MPI_OP_NULL");
}

/* On an intercommunicator the two groups give different arguments, and none is compared. */
static void collective_read_arguments(Call *call)
{
    RecordMode mode = call->entry->mode;
    int root = RECORD_NOBODY;

    if (call_has(call, 'o'))
        collective_read_op(call);
    if (call_has(call, 'r')) {
        root = call->noted->send.peer = call_int(call, 'r');
        if ((unsigned)root >= (unsigned)call->comm->peer_count)
            argument_refuse(call, "the root is rank %d, but the ranks are 0 to %d", root,
                            call->comm->peer_count - 1);
    }
    if (mode >= MODE_BCAST && mode <= MODE_ALLTOALLV)
        collective_read_data(call, root);
}

void collective_begin(Call *call)
{
    RecordCall *noted = call->noted;

    if (!call->comm)
        return;
    RecordComm *shared = call->comm->shared;
    if (shared->kind == COMM_INTRA)
        collective_read_arguments(call);
    if (UNLIKELY(call->is_invalid))
        return;
    call->earlier_digest = shared->digest;
    noted->ordinal = ++shared->collectives;
    shared->digest = record_mix(shared->digest, (uint64_t)(uint32_t)noted->send.peer << 16 |
                                                    noted->op << 8 | noted->function);
}

void collective_take_back(Call *call)
{
    call->comm->shared->collectives--;
    call->comm->shared->digest = call->earlier_digest;
    call->noted->ordinal = 0;
}

void collective_end(Call *call)
{
    if (call_has(call, 'm'))
        comm_created(call);
    if ((call_has(call, 'C') || call_has(call, 'F')) && call->comm)
        comm_forget(call->comm, call->comm->handle);
    if (call_has(call, 'q'))
        request_created(call, REQUEST_PENDING);
    else
        call->noted->done = call->number;
}
