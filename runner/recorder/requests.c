/* Follows each request from the call that makes it to the one that completes it.
 *
 * Both families give one shared handle to every send that has completed at once, so a handle leads
 * to a queue of requests. A wait takes its requests out of their queues first, because MPI may hand
 * a completed request's handle to another thread before the wait has returned. */
#include "runner/recorder/recorder.h"

#define QUEUE_SEARCH 8
#define LINE_LENGTH 128

/* Slots are numbered from 1 here, so that 0 is none. */
typedef struct {
    Word handle, address; /* the latter is where the program had the handle put */
    const Comm *comm;
    uint16_t next; /* in its queue, or among the free slots */
    bool is_persistent, is_cancelled;
} RequestLink;

static RequestLink request_links[RECORD_REQUESTS + 1];
static HandleMap request_queues; /* the first slot, plus the last one shifted by 16 bits */
static uint16_t request_first_free;

typedef struct {
    Word handle, address;
    RecordRequest *request;
    RecordChannel *channel; /* of its receive */
} LinedUp;

static LinedUp request_line[LINE_LENGTH];
static unsigned line_start, line_end;

static inline RecordRequest *request_at(unsigned slot)
{
    return &record->requests[slot - 1];
}

RecordRequest *request_new(const RecordCall *noted, RecordRequestState state)
{
    unsigned slot = request_first_free;

    if (slot) {
        request_first_free = request_links[slot].next;
    } else if (record->head.used[TABLE_REQUESTS] < RECORD_REQUESTS) {
        slot = ++record->head.used[TABLE_REQUESTS];
    } else {
        record->head.gaps |= GAP_TRAFFIC;
        return NULL;
    }
    RecordRequest *request = request_at(slot);
    request->call = *noted;
    request->state = state;
    request->waiter = 0;
    return request;
}

void request_release(RecordRequest *request)
{
    unsigned slot = (unsigned)(request - record->requests) + 1;

    request->state = REQUEST_FREE;
    request_links[slot].next = request_first_free;
    request_first_free = slot;
}

static inline void request_enqueue(unsigned slot)
{
    RequestLink *link = &request_links[slot];
    uint64_t queue = map_get(&request_queues, link->handle);

    link->next = 0;
    if (queue)
        request_links[queue >> 16].next = slot;
    map_set(&request_queues, link->handle, (queue ? (uint16_t)queue : slot) | slot << 16);
}

/* Of several with one handle, takes the one that was put at this address, or else the oldest. */
static SLOW unsigned request_dequeue_shared(Word handle, Word address, uint64_t queue)
{
    unsigned first = (uint16_t)queue, last = queue >> 16, before = 0, slot = first;

    for (int i = 0; slot && request_links[slot].address != address; i++) {
        before = slot;
        slot = i < QUEUE_SEARCH ? request_links[slot].next : 0;
    }
    if (!slot || request_links[request_links[slot].next].address == address)
        record->head.gaps |= GAP_REQUESTS;
    if (!slot) {
        before = 0;
        slot = first;
    }
    if (before)
        request_links[before].next = request_links[slot].next;
    else
        first = request_links[slot].next;
    map_set(&request_queues, handle, first | (slot == last ? before : last) << 16);
    return slot;
}

static inline unsigned request_dequeue(Word handle, Word address)
{
    uint64_t queue = map_get(&request_queues, handle);

    if ((uint16_t)queue != queue >> 16)
        return request_dequeue_shared(handle, address, queue);
    if (queue)
        map_set(&request_queues, handle, 0);
    return (uint16_t)queue;
}

static unsigned request_peek(const Call *call, int index)
{
    Word array = call_word(call, 'Q');
    return array ? (uint16_t)map_get(&request_queues, abi_handle_at(array, index)) : 0;
}

void request_created(const Call *call, RecordRequestState state)
{
    RecordRequest *request = request_new(call->noted, state);
    Word address = call_word(call, 'q');

    if (UNLIKELY(!request))
        return;
    unsigned slot = (unsigned)(request - record->requests) + 1;
    request_links[slot] = (RequestLink){.handle = abi_handle_at(address, 0),
                                        .address = address,
                                        .comm = call->comm,
                                        .is_persistent = state == REQUEST_INACTIVE};
    request_enqueue(slot);
}

static __attribute__((noinline)) void requests_file_each(void)
{
    for (; line_start < line_end; line_start++) {
        const LinedUp *lined = &request_line[line_start];
        unsigned slot = (unsigned)(lined->request - record->requests) + 1;

        request_links[slot] = (RequestLink){.handle = lined->handle, .address = lined->address};
        request_enqueue(slot);
    }
    line_start = line_end = 0;
}

void requests_file_line(void)
{
    if (line_end)
        requests_file_each();
}

void requests_line_up(const RecordCall *noted, uint32_t number, uint32_t ordinal, Word address,
                      RecordChannel *channel)
{
    RecordRequest *request = request_new(noted, REQUEST_PENDING);

    if (UNLIKELY(!request))
        return;
    request->call.number = number;
    request->call.ordinal = ordinal;
    if (UNLIKELY(line_end == LINE_LENGTH))
        requests_file_each();
    request_line[line_end++] = (LinedUp){abi_handle_at(address, 0), address, request, channel};
}

/* Another request may have the same handle at the same address, as bindings use one for all. */
static __attribute__((noinline)) bool requests_have_doubles(unsigned count)
{
    for (unsigned i = line_start; i < line_start + count; i++) {
        if (map_get(&request_queues, request_line[i].handle))
            return true;
    }
    for (unsigned i = line_start + count; i < line_end; i++) {
        if (request_line[i].address == request_line[line_start].address)
            return true;
    }
    return false;
}

bool requests_are_first_in_line(Word array, int count)
{
    const LinedUp *lined = &request_line[line_start];
    unsigned waiting = line_end - line_start;

    if ((unsigned)count > waiting)
        return false;
    for (const LinedUp *end = lined + count; lined < end; lined++, array += abi.handle_bytes) {
        if (lined->address != array || lined->handle != abi_handle_at(array, 0))
            return false;
    }
    return ((unsigned)count == waiting && !request_queues.count) || !requests_have_doubles(count);
}

void requests_await_first(int count, uint32_t number)
{
    for (int i = 0; i < count; i++)
        request_line[line_start + i].request->waiter = number;
}

void requests_complete_first(int count, uint32_t number)
{
    for (; count > 0 && line_start < line_end; count--) {
        const LinedUp *lined = &request_line[line_start++];
        RecordCall *outcome = call_find(lined->request->call.number);

        if (outcome)
            outcome->done = number;
        lined->channel->received++;
        request_release(lined->request);
    }
    if (line_start == line_end)
        line_start = line_end = 0;
}

/* Each request that is started gets an entry of its own in the ring, as if it were posted now. */
void requests_start(Call *call)
{
    int count = call_has(call, 'i') ? call_int(call, 'i') : 1;
    uint32_t site = call->noted->site;

    for (int i = 0; i < count; i++) {
        unsigned slot = request_peek(call, i);

        if (!slot || request_at(slot)->state != REQUEST_INACTIVE)
            continue;
        RecordRequest *request = request_at(slot);
        RecordCall *started = call_append(request->call.function, site);
        request->call.number = started->number;
        request->call.site = site;
        request->call.flags |= CALL_BY_START | CALL_RETURNED;
        request->state = REQUEST_PENDING;
        channel_count_send(&request->call);
        *started = request->call;
    }
}

static inline bool request_needs_status(unsigned slot)
{
    return (request_at(slot)->call.flags & (CALL_ANY_SOURCE | CALL_ANY_TAG)) ||
           request_links[slot].is_cancelled;
}

static SLOW void requests_make_room(Call *call)
{
    call->requests = call->allocated[0] = malloc(call->request_count * sizeof *call->requests);
    if (call->requests)
        return;
    call->request_count = 0;
    call->noted->flags |= CALL_OPAQUE;
    record->head.gaps |= GAP_TRAFFIC;
}

void requests_begin_wait(Call *call)
{
    Word array = call_word(call, 'Q');
    bool needs_statuses = false;

    call->request_count = !array ? 0 : call_has(call, 'i') ? call_int(call, 'i') : 1;
    call->requests = call->few_requests;
    if (UNLIKELY(call->request_count > FEW_REQUESTS))
        requests_make_room(call);
    call->noted->send.count = call->request_count;
    for (int i = 0; i < call->request_count; i++) {
        Word handle = abi_handle_at(array, i);
        unsigned slot = request_dequeue(handle, array + i * abi.handle_bytes);

        call->requests[i] = slot;
        if (slot) {
            request_at(slot)->waiter = call->number;
            needs_statuses |= request_needs_status(slot);
        } else if (handle != abi.request_null) {
            call->noted->flags |= CALL_OPAQUE;
        }
    }
    if (needs_statuses &&
        !message_need_statuses(call, call_has(call, 'x') ? 1 : call->request_count))
        record->head.gaps |= GAP_TRAFFIC;
}

/* A cancelled send would shift the ordinals of those after it. */
static SLOW void request_read_status(unsigned slot, RecordCall *outcome, const int *status)
{
    int was_cancelled = 0;

    if (!status) {
        record->head.gaps |= GAP_TRAFFIC;
        return;
    }
    if (request_links[slot].is_cancelled)
        MPI(Test_cancelled, (Word)status, (Word)&was_cancelled);
    if (was_cancelled && outcome->send.peer >= 0)
        record->head.gaps |= GAP_TRAFFIC;
    if (was_cancelled)
        outcome->flags |= CALL_CANCELLED;
    else if (outcome->flags & (CALL_ANY_SOURCE | CALL_ANY_TAG))
        message_resolve(outcome, request_links[slot].comm, status);
    request_links[slot].is_cancelled = false;
}

/* The request keeps its arguments as they were posted, for a persistent one needs them again. */
static inline void request_complete(unsigned slot, uint32_t number, const int *status)
{
    RecordRequest *request = request_at(slot);
    RecordCall *outcome = call_find(request->call.number);
    RecordCall spare;

    if (request->state != REQUEST_PENDING)
        return;
    if (UNLIKELY(!outcome)) {
        spare = request->call;
        spare.flags &= ~CALL_CANCELLED;
        outcome = &spare;
    }
    outcome->done = number;
    if (UNLIKELY(request_needs_status(slot)))
        request_read_status(slot, outcome, status);
    if (!(outcome->flags & CALL_CANCELLED))
        channel_count_receive(outcome);
    request->call.flags &= ~CALL_CANCELLED;
    request->state = REQUEST_INACTIVE;
}

static inline void requests_complete_one(Call *call, int index, int status_index)
{
    Word statuses = call_word(call, 'S');
    Word status = statuses == abi.status_ignore ? 0 : statuses + status_index * abi.status_bytes;

    if ((unsigned)index < (unsigned)call->request_count && call->requests[index])
        request_complete(call->requests[index], call->number, (const int *)status);
}

void requests_end_wait(Call *call)
{
    bool found = !call_has(call, 'k') || *(const int *)call_word(call, 'k');

    if (call_has(call, 'y')) {
        int count = *(const int *)call_word(call, 'y');

        found = count != 0;
        for (int i = 0; i < count; i++)
            requests_complete_one(call, ((const int *)call_word(call, 'X'))[i], i);
    } else if (found && call_has(call, 'x')) {
        requests_complete_one(call, *(const int *)call_word(call, 'x'), 0);
    } else if (found) {
        for (int i = 0; i < call->request_count; i++)
            requests_complete_one(call, i, i);
    }
    if (!found)
        call->noted->flags |= CALL_EMPTY;
    for (int i = 0; i < call->request_count; i++) {
        unsigned slot = call->requests[i];

        if (!slot)
            continue;
        if (request_at(slot)->state == REQUEST_PENDING || request_links[slot].is_persistent)
            request_enqueue(slot);
        else
            request_release(request_at(slot));
    }
}

void request_cancel(const Call *call)
{
    unsigned slot = request_peek(call, 0);

    if (!slot || request_at(slot)->state != REQUEST_PENDING)
        return;
    request_links[slot].is_cancelled = true;
    request_at(slot)->call.flags |= CALL_CANCELLED;
}

/* A receive that is freed while pending still takes its message, so it counts now. Whose message a
 * wildcard takes, or whether a cancellation worked, is never learnt. */
void request_free(Call *call)
{
    Word address = call_word(call, 'Q');
    unsigned slot = address ? request_dequeue(abi_handle_at(address, 0), address) : 0;

    if (!slot)
        return;
    request_complete(slot, call->number, NULL);
    request_release(request_at(slot));
}
