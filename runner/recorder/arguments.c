/* Reads a call's arguments, and notes those that no MPI may accept. The note is made before the
 * call, because MPI's way of refusing is usually to kill every rank. */
#include "runner/recorder/recorder.h"

#define MPICH_WIN_NULL 0x20000000

SLOW void argument_refuse(Call *call, const char *format, ...)
{
    va_list args;

    call->is_invalid = true;
    if (!ending_claim(END_REFUSED, 1))
        return;
    va_start(args, format);
    vsnprintf(record->head.end_reason, sizeof record->head.end_reason, format, args);
    va_end(args);
    ending_locate();
}

static SLOW void argument_find_other_comm(Call *call)
{
    if (call_has(call, 'f'))
        call->comm = comm_find(call_word(call, 'f'));
    else if (call_has(call, 'F') && call_word(call, 'F'))
        call->comm = comm_find(*(const Word *)call_word(call, 'F'));
    else if (call_has(call, 'C') && call_word(call, 'C'))
        call->comm = comm_find(abi_handle_at(call_word(call, 'C'), 0));
}

static SLOW void argument_check_unknown_comm(Call *call)
{
    Word handle = call_handle(call, 'c');

    if (handle == abi.comm_null)
        argument_refuse(call, "the communicator is MPI_COMM_NULL");
    else if (handle == MPICH_WIN_NULL && !abi.is_open_mpi)
        argument_refuse(call, "the window is MPI_WIN_NULL");
}

void argument_find_comm(Call *call)
{
    if (call_has(call, 'c')) {
        call->comm = comm_find(call_handle(call, 'c'));
        if (UNLIKELY(!call->comm))
            argument_check_unknown_comm(call);
    } else {
        argument_find_other_comm(call);
    }
    if (UNLIKELY(record->head.phase == PHASE_FINALIZED) && call->comm)
        argument_refuse(call, "MPI_Finalize has already been called");
    if (call->comm)
        call->noted->comm = call->comm->id;
    else
        call->noted->flags |= CALL_OPAQUE;
    if (call_has(call, 'q') && UNLIKELY(!call_word(call, 'q')))
        argument_refuse(call, "the pointer for the request is NULL");
}

static SLOW void argument_check_data(Call *call, const char *roles, TypeUse type)
{
    bool has_both = call_has(call, 'n') && call_has(call, 'N');
    const char *second = call->entry->kind == KIND_ACCESS ? "target " : "receive ";
    const char *first = call->entry->kind == KIND_ACCESS ? "origin " : "send ";
    const char *which = !has_both ? "" : roles[1] == 'n' ? first : second;
    int64_t count = call_count(call, roles[1]);

    if (count < 0)
        argument_refuse(call, "the %scount is %lld", which, (long long)count);
    else if (count > 0 && call_handle(call, roles[2]) == abi.type_null)
        argument_refuse(call, "the %sdatatype is MPI_DATATYPE_NULL", which);
    else if (count > 0 && type.is_predefined && call_has(call, roles[0]) &&
             !call_word(call, roles[0]) && call->entry->kind != KIND_COLLECTIVE &&
             (call->noted->send.peer != RECORD_NOBODY || call->noted->recv.peer != RECORD_NOBODY))
        argument_refuse(call, "the %sbuffer is NULL", which);
}

bool argument_read_data(Call *call, const char *roles, RecordSide *side, uint16_t *type_index)
{
    int64_t count = call_count(call, roles[1]);
    TypeUse type = type_find(call_handle(call, roles[2]));
    bool lacks_buffer = call_has(call, roles[0]) && !call_word(call, roles[0]);

    if (UNLIKELY(count < 0 || !type.index || lacks_buffer))
        argument_check_data(call, roles, type);
    *type_index = __builtin_mul_overflow(count, type.units, &side->count) ? 0 : type.index;
    return type.is_predefined;
}

static SLOW int argument_unusual_peer(Call *call, char role)
{
    int rank = call_int(call, role);

    if (rank == abi.proc_null)
        return RECORD_NOBODY;
    if (rank == abi.any_source && role == 's')
        return RECORD_ANY;
    if (call->comm)
        argument_refuse(call, "the %s is rank %d, but the ranks are 0 to %d",
                        role == 's'                      ? "source"
                        : call->entry->kind >= KIND_POST ? "target"
                                                         : "destination",
                        rank, call->comm->peer_count - 1);
    return RECORD_UNKNOWN;
}

int argument_peer(Call *call, char role)
{
    int rank = call_int(call, role);

    if (UNLIKELY(!call->comm || (unsigned)rank >= (unsigned)call->comm->peer_count))
        return argument_unusual_peer(call, role);
    return comm_world_rank(call->comm, rank);
}

/* MPI_ANY_TAG is RECORD_ANY in both families. */
int argument_tag(Call *call, char role)
{
    int tag = call_int(call, role);

    if (UNLIKELY(tag < 0) && !(role == 'G' && tag == RECORD_ANY))
        argument_refuse(call,
                        tag == RECORD_ANY ? "the tag is %d, which only a receive may use"
                                          : "the tag is %d",
                        tag);
    return tag;
}
