/* Sends, receives and probes. A send counts when it is posted, a receive when it has completed. */
#include "runner/recorder/recorder.h"

bool message_need_statuses(Call *call, int count)
{
    Word *statuses = call_slot(call, 'S');

    if (*statuses != abi.status_ignore)
        return true;
    if (count <= FEW_REQUESTS) {
        memset(call->few_statuses, 0, count * abi.status_bytes);
        *statuses = (Word)call->few_statuses;
        return true;
    }
    call->allocated[1] = calloc(count, abi.status_bytes);
    if (call->allocated[1])
        *statuses = (Word)call->allocated[1];
    return call->allocated[1];
}

void message_resolve(RecordCall *noted, const Comm *comm, const int *status)
{
    int source = status[abi.status_source];

    if (comm->id != noted->comm || (unsigned)source >= (unsigned)comm->peer_count) {
        record->head.gaps |= GAP_TRAFFIC;
        return;
    }
    noted->recv.peer = comm_world_rank(comm, source);
    noted->recv.tag = status[abi.status_source + 1];
}

static inline void message_read_receive(Call *call)
{
    RecordCall *noted = call->noted;

    noted->recv.peer = argument_peer(call, 's');
    noted->recv.tag = argument_tag(call, 'G');
    if (call_has(call, 'N')) {
        if (argument_read_data(call, "BNT", &noted->recv, &noted->recv_type) &&
            !call_has(call, 'd')) {
            noted->send.count = (int64_t)call_word(call, 'B');
            noted->flags |= CALL_PREDEFINED;
        }
    } else {
        noted->recv.count = noted->send.count;
        noted->recv_type = noted->send_type;
    }
    if (noted->recv.peer == RECORD_NOBODY || !call->comm)
        return;
    if (noted->recv.peer == RECORD_ANY)
        noted->flags |= CALL_ANY_SOURCE;
    if (noted->recv.tag == RECORD_ANY)
        noted->flags |= CALL_ANY_TAG;
    if (!(noted->flags & (CALL_ANY_SOURCE | CALL_ANY_TAG)))
        return;
    if (call_has(call, 'S'))
        message_need_statuses(call, 1);
    /* MPICH leaves the status of MPI_Isendrecv unset. */
    else if (call_has(call, 'd'))
        record->head.gaps |= GAP_TRAFFIC;
}

void message_begin(Call *call)
{
    RecordCall *noted = call->noted;
    bool sends = call_has(call, 'd');

    if (sends) {
        noted->send.peer = argument_peer(call, 'd');
        noted->send.tag = argument_tag(call, 'g');
        argument_read_data(call, "bnt", &noted->send, &noted->send_type);
        if (UNLIKELY(shake_is_on) && shake_function(noted->function) != noted->function)
            noted->flags |= CALL_UNBUFFERED;
    }
    if (call_has(call, 's'))
        message_read_receive(call);
    if (sends && call->entry->kind == KIND_MESSAGE && !call->is_invalid)
        channel_count_send(noted);
}

void message_end(Call *call)
{
    RecordCall *noted = call->noted;

    if (call_has(call, 'q')) {
        request_created(call,
                        call->entry->kind == KIND_MESSAGE ? REQUEST_PENDING : REQUEST_INACTIVE);
        return;
    }
    if (call_has(call, 'k') && !*(const int *)call_word(call, 'k')) {
        noted->flags |= CALL_EMPTY;
        return;
    }
    noted->done = call->number;
    if (noted->flags & (CALL_ANY_SOURCE | CALL_ANY_TAG))
        message_resolve(noted, call->comm, (const int *)call_word(call, 'S'));
    if (call->entry->kind == KIND_MESSAGE)
        channel_count_receive(noted);
}
