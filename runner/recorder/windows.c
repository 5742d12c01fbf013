/* One-sided synchronisation. MPI_Win_post and MPI_Win_complete count as messages to their peers,
 * for which the other side has a pending receive. A lock is a request for as long as it is held. */
#include "runner/recorder/recorder.h"

static bool window_owns(const Call *call, const RecordRequest *request, unsigned function)
{
    return request->state == REQUEST_PENDING && request->call.comm == call->comm->id &&
           request->call.function == function;
}

static void window_send_signal(const Call *call, int peer, int tag)
{
    RecordCall signal = *call->noted;

    signal.send = (RecordSide){.peer = peer, .tag = tag};
    channel_count_send(&signal);
}

static void window_open_epoch(Call *call, int awaited_tag)
{
    Word group = call_handle(call, 'a');
    int count = 0;
    int *members = group && group != abi.group_null ? group_members(group, &count) : NULL;
    RecordCall awaited = *call->noted;

    if (!members)
        record->head.gaps |= GAP_TRAFFIC;
    for (int i = 0; members && i < count; i++) {
        awaited.recv = (RecordSide){.peer = members[i], .tag = awaited_tag};
        request_new(&awaited, REQUEST_PENDING);
        if (awaited_tag == RECORD_TAG_COMPLETE)
            window_send_signal(call, members[i], RECORD_TAG_POST);
    }
    free(members);
}

static void window_signal_completion(const Call *call)
{
    for (uint32_t i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        if (window_owns(call, &record->requests[i], FUNCTION_Win_start))
            window_send_signal(call, record->requests[i].call.recv.peer, RECORD_TAG_COMPLETE);
    }
}

/* Ends what `function` began: with every peer, or with the one that the call names. */
static void window_close_epoch(const Call *call, unsigned function)
{
    for (uint32_t i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        RecordRequest *request = &record->requests[i];

        if (!window_owns(call, request, function))
            continue;
        if (call_has(call, 'd') && request->call.send.peer != call->noted->send.peer)
            continue;
        channel_count_receive(&request->call);
        request_release(request);
    }
}

static void window_read_access(Call *call)
{
    RecordCall *noted = call->noted;
    intptr_t displacement = (intptr_t)call_word(call, 'a');

    /* With MPI_NO_OP the origin's arguments are ignored, so those of the result are read. */
    argument_read_data(call, "bnt", &noted->send, &noted->send_type);
    bool is_predefined = argument_read_data(call, "BNT", &noted->recv, &noted->recv_type);
    if (is_predefined && displacement >= 0 && displacement <= (intptr_t)INT32_MAX) {
        noted->ordinal = (uint32_t)displacement;
        noted->flags |= CALL_PREDEFINED;
    }
}

void window_begin(Call *call)
{
    RecordKind kind = call->entry->kind;

    if (!call->comm)
        return;
    call->noted->send.peer = call_has(call, 'd') ? argument_peer(call, 'd') : RECORD_ANY;
    if (kind == KIND_ACCESS && call_has(call, 'n'))
        window_read_access(call);
    else if (kind == KIND_ACCESS_START)
        window_open_epoch(call, RECORD_TAG_POST);
    else if (kind == KIND_COMPLETE)
        window_signal_completion(call);
    else if (kind == KIND_LOCK && call_has(call, 'a') && call_int(call, 'a') == abi.lock_exclusive)
        call->noted->flags |= CALL_EXCLUSIVE;
}

void window_end(Call *call)
{
    RecordKind kind = call->entry->kind;

    if (call_has(call, 'k') && !*(const int *)call_word(call, 'k')) {
        call->noted->flags |= CALL_EMPTY;
        return;
    }
    if (!call->comm)
        return;
    if (kind == KIND_POST)
        window_open_epoch(call, RECORD_TAG_COMPLETE);
    else if (kind == KIND_COMPLETE)
        window_close_epoch(call, FUNCTION_Win_start);
    else if (kind == KIND_EXPOSURE_END)
        window_close_epoch(call, FUNCTION_Win_post);
    else if (kind == KIND_LOCK)
        request_new(call->noted, REQUEST_PENDING);
    else if (kind == KIND_UNLOCK)
        window_close_epoch(call, call_has(call, 'd') ? FUNCTION_Win_lock : FUNCTION_Win_lock_all);
}
