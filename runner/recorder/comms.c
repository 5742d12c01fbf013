/* Gives each communicator, window and file an id on which its members agree without talking: a
 * digest of the parent's id, the place of the creating call among the parent's collectives, and the
 * members. */
#include "runner/recorder/recorder.h"

#define GROUP_COUNTERS 256

static Comm comms[RECORD_COMMS];
static HandleMap comm_handles; /* 1 + the index */
static unsigned comm_next_to_reuse;
static Word comm_world_group;

/* How often a communicator has been made from each set of members, where there is no parent. */
static struct {
    uint64_t members, count;
} group_counters[GROUP_COUNTERS];

Comm *comm_find(Word handle)
{
    if (handle == comms[0].handle && handle)
        return &comms[0];
    uint64_t index = map_get(&comm_handles, handle);
    return index ? &comms[index - 1] : NULL;
}

int *group_members(Word group, int *count)
{
    if (!comm_world_group || MPI(Group_size, group, (Word)count) != 0)
        return NULL;
    int *members = calloc(2 * (size_t)*count + 1, sizeof *members);
    if (!members || *count == 0)
        return members;
    int *ranks = members + *count;
    for (int i = 0; i < *count; i++)
        ranks[i] = i;
    bool is_known = MPI(Group_translate_ranks, group, (Word)*count, (Word)ranks, comm_world_group,
                        (Word)members) == 0;
    for (int i = 0; i < *count; i++)
        is_known = is_known && members[i] >= 0;
    if (is_known)
        return members;
    free(members);
    return NULL;
}

static int *comm_members(const char *getter, Word handle, int *count)
{
    Word group = 0;

    if (abi_call(getter, (const Word[MAX_ARGS]){handle, (Word)&group}) != 0)
        return NULL;
    int *members = group_members(abi_handle_at((Word)&group, 0), count);
    MPI(Group_free, (Word)&group);
    return members;
}

static uint64_t comm_digest_members(const int *members, int count)
{
    uint64_t digest = 0;

    for (int i = 0; i < count; i++)
        digest = record_mix(digest, (uint64_t)members[i]);
    return digest;
}

static Comm *comm_take_slot(void)
{
    if (record->head.used[TABLE_COMMS] < RECORD_COMMS)
        return &comms[record->head.used[TABLE_COMMS]++];
    for (unsigned tries = 0; tries < RECORD_COMMS; tries++) {
        Comm *comm = &comms[comm_next_to_reuse++ % RECORD_COMMS];

        if (comm->shared->freed)
            return comm;
    }
    return NULL;
}

/* Takes over fresh.peers. */
static void comm_add(Comm fresh, RecordComm shared)
{
    Comm *comm = comm_take_slot();

    if (!comm) {
        /* The other members may still have room, and count what this rank does not. */
        record->head.gaps |= GAP_TRAFFIC;
        free(fresh.peers);
        return;
    }
    free(comm->peers);
    *comm = fresh;
    comm->shared = &record->comms[comm - comms];
    *comm->shared = shared;
    comm->shared->id = comm->id;
    comm->shared->rank = comm->rank;
    map_set(&comm_handles, comm->handle, (uint64_t)(comm - comms) + 1);
}

void comm_forget(Comm *comm, Word handle)
{
    if (comm_find(handle) == comm)
        map_set(&comm_handles, handle, 0);
    repeat_forget_all();
    comm->shared->freed = true;
    comm->handle = 0;
}

static uint64_t comm_count_group(uint64_t members)
{
    for (unsigned i = 0; i < GROUP_COUNTERS; i++) {
        if (!group_counters[i].count)
            group_counters[i].members = members;
        if (group_counters[i].members == members)
            return ++group_counters[i].count;
    }
    record->head.gaps |= GAP_TRAFFIC;
    return 0;
}

/* Asks MPI who is in a new communicator. Returns false if some are in another launch. */
static bool comm_ask_members(Comm *fresh, RecordComm *shared)
{
    int is_inter = 0;

    MPI(Comm_test_inter, fresh->handle, (Word)&is_inter);
    MPI(Comm_rank, fresh->handle, (Word)&fresh->rank);
    fresh->peers = comm_members("PMPI_Comm_group", fresh->handle, &fresh->peer_count);
    if (!fresh->peers)
        return false;
    fresh->id = comm_digest_members(fresh->peers, fresh->peer_count);
    shared->size = fresh->peer_count;
    if (!is_inter)
        return true;
    free(fresh->peers);
    fresh->peers = comm_members("PMPI_Comm_remote_group", fresh->handle, &fresh->peer_count);
    if (!fresh->peers)
        return false;
    fresh->id += comm_digest_members(fresh->peers, fresh->peer_count);
    shared->size += fresh->peer_count;
    shared->kind = COMM_INTER;
    return true;
}

static bool comm_copy_members(Comm *fresh, RecordComm *shared, const Comm *parent)
{
    size_t bytes = (size_t)parent->peer_count * sizeof *parent->peers;

    fresh->rank = parent->rank;
    fresh->peer_count = parent->peer_count;
    shared->size = parent->shared->size;
    shared->kind = parent->shared->kind;
    if (!parent->peers)
        return true;
    fresh->peers = malloc(bytes);
    if (fresh->peers)
        memcpy(fresh->peers, parent->peers, bytes);
    return fresh->peers;
}

static void comm_describe_window(const Call *call, RecordComm *shared)
{
    shared->kind = COMM_WINDOW;
    if (call_has(call, 'u')) {
        shared->window_bytes = (intptr_t)call_word(call, 'a');
        shared->window_unit = call_count(call, 'u');
    }
}

void comm_created(const Call *call)
{
    RecordMode mode = call->entry->mode;
    Word out = call_word(call, 'm');
    Comm fresh = {.handle = mode == MODE_NEW_FILE ? *(const Word *)out : abi_handle_at(out, 0)};
    RecordComm shared = {.window_bytes = -1,
                         .window_unit = -1,
                         .site = call->noted->site,
                         .function = call->entry->function};
    /* The result of MPI_Comm_idup must not be used yet. */
    bool is_copy = mode == MODE_NEW_WINDOW || mode == MODE_NEW_FILE || call_has(call, 'q');

    if (fresh.handle == abi.comm_null || (!call->comm && mode != MODE_NEW_GROUPS))
        return;
    if (!(is_copy ? comm_copy_members(&fresh, &shared, call->comm)
                  : comm_ask_members(&fresh, &shared)))
        return;
    if (mode == MODE_NEW_WINDOW)
        comm_describe_window(call, &shared);
    if (mode == MODE_NEW_FILE)
        shared.kind = COMM_FILE;
    if (mode == MODE_NEW_GROUPS) {
        /* Threads that make several at once tell them apart by their tags. */
        if (call->entry->function == FUNCTION_Comm_create_group)
            fresh.id = record_mix(fresh.id, (uint32_t)call_int(call, 'a'));
        else if (record->head.gaps & GAP_ORDER)
            record->head.gaps |= GAP_TRAFFIC;
        fresh.id = record_mix(fresh.id, comm_count_group(fresh.id));
    } else {
        fresh.id = record_mix(record_mix(fresh.id, call->comm->id), call->noted->ordinal);
    }
    comm_add(fresh, shared);
}

void comms_start(Word world_group, bool has_world)
{
    int rank = record->head.rank, size = record->head.size;
    int *self = has_world ? malloc(sizeof *self) : NULL;

    comm_world_group = world_group;
    if (!self)
        return;
    *self = rank;
    comm_add((Comm){.id = RECORD_WORLD, .handle = abi.world, .rank = rank, .peer_count = size},
             (RecordComm){.size = size, .name = record_intern("MPI_COMM_WORLD")});
    comm_add((Comm){.id = record_mix(RECORD_WORLD, (uint64_t)rank + 2),
                    .handle = abi.self,
                    .peer_count = 1,
                    .peers = self},
             (RecordComm){.size = 1, .name = record_intern("MPI_COMM_SELF")});
}

void comms_stop(void)
{
    uint32_t as_int = (uint32_t)comm_world_group;

    if (comm_world_group)
        MPI(Group_free, abi.is_open_mpi ? (Word)&comm_world_group : (Word)&as_int);
    comm_world_group = 0;
}
