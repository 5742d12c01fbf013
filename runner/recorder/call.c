/* Writes a call into the ring when it begins, and finishes that entry when it returns. This is the
 * path of most messages, so it makes no system call and, with one thread, takes no lock. */
#include "runner/recorder/recorder.h"

#define POLLS_TO_MERGE 8
#define ERROR_CLASS_TYPE 3

PER_THREAD Call *current_call;
pid_t calling_threads[RECORD_THREADS];
bool threads_may_call;

static PER_THREAD pid_t call_thread_id;
static bool call_has_first_thread;
static bool call_is_locked;

void call_lock(void)
{
    if (!UNLIKELY(threads_may_call))
        return;
    while (__atomic_exchange_n(&call_is_locked, true, __ATOMIC_ACQUIRE))
        sched_yield();
}

void call_unlock(void)
{
    __atomic_store_n(&call_is_locked, false, __ATOMIC_RELEASE);
}

static SLOW void call_meet_thread(void)
{
    call_thread_id = (pid_t)syscall(SYS_gettid);
    if (__atomic_exchange_n(&call_has_first_thread, true, __ATOMIC_ACQ_REL)) {
        threads_may_call = true;
        repeat_forget_all();
        __atomic_fetch_or(&record->head.gaps, GAP_ORDER, __ATOMIC_RELAXED);
    }
}

static SLOW void call_grow_ring(uint32_t number)
{
    /* After 2^32 calls the numbers start again, and no longer order anything. */
    if (record->head.used[TABLE_CALLS] == RECORD_CALLS)
        record->head.gaps |= GAP_TRAFFIC;
    else
        record->head.used[TABLE_CALLS] = number;
}

RecordCall *call_take_place(uint32_t *number)
{
    *number = ++record->head.last_call;
    if (UNLIKELY(*number <= RECORD_CALLS))
        call_grow_ring(*number);
    return &record->calls[(*number - 1) % RECORD_CALLS];
}

RecordCall *call_append(unsigned function, uint32_t site)
{
    uint32_t number;
    RecordCall *noted = call_take_place(&number);

    *noted = (RecordCall){.send.peer = RECORD_NOBODY,
                          .recv.peer = RECORD_NOBODY,
                          .number = number,
                          .site = site,
                          .function = function};
    return noted;
}

/* A loop of tests that find nothing must not push everything else out of the ring. */
static RecordCall *call_repeat_poll(unsigned function, uint32_t site)
{
    for (uint32_t back = 0; back < POLLS_TO_MERGE; back++) {
        RecordCall *noted = call_find(record->head.last_call - back);

        if (!noted || !(noted->flags & CALL_EMPTY))
            break;
        if (noted->function == function && noted->site == site) {
            noted->flags = 0;
            noted->done = 0;
            return noted;
        }
    }
    return call_append(function, site);
}

static inline void call_take_thread_slot(Call *call)
{
    unsigned slot = 0;

    while (UNLIKELY(record->head.in_call[slot])) {
        if (slot == RECORD_THREADS - 1) {
            record->head.gaps |= GAP_TRAFFIC;
            break;
        }
        slot++;
    }
    record->head.in_call[slot] = call->number;
    calling_threads[slot] = call_thread_id;
    call->thread_slot = slot;
}

static inline void call_read_arguments(Call *call)
{
    RecordKind kind = call->entry->kind;

    if (kind == KIND_WAIT) {
        requests_begin_wait(call);
        return;
    }
    argument_find_comm(call);
    if (kind == KIND_MESSAGE || kind == KIND_PERSISTENT || kind == KIND_PROBE)
        message_begin(call);
    else if (kind == KIND_COLLECTIVE)
        collective_begin(call);
    else if (kind == KIND_START)
        requests_start(call);
    else if (kind == KIND_CANCEL)
        request_cancel(call);
    else if (kind == KIND_REQUEST_FREE)
        request_free(call);
    else if (kind >= KIND_POST && kind <= KIND_ACCESS)
        window_begin(call);
    else if (kind == KIND_CONNECT)
        record->head.gaps |= GAP_OUTSIDERS;
    else if (kind == KIND_ABORT && ending_claim(END_ABORT, call_int(call, 'a')))
        ending_locate();
}

static inline void call_read_results(Call *call)
{
    RecordKind kind = call->entry->kind;

    if (kind == KIND_MESSAGE || kind == KIND_PERSISTENT || kind == KIND_PROBE)
        message_end(call);
    else if (kind == KIND_WAIT)
        requests_end_wait(call);
    else if (kind == KIND_COLLECTIVE)
        collective_end(call);
    else if (kind >= KIND_POST && kind <= KIND_ACCESS)
        window_end(call);
    else if (call->entry->mode == MODE_NEW_GROUPS)
        comm_created(call);
}

void call_begin(Call *call, uint32_t site)
{
    const Entry *entry = call->entry;

    if (UNLIKELY(!call_thread_id))
        call_meet_thread();
    call_lock();
    if (UNLIKELY(record->head.end))
        ending_withdraw();
    record->head.changes++;
    requests_file_line();
    call->noted = entry->mode == MODE_POLL ? call_repeat_poll(entry->function, site)
                                           : call_append(entry->function, site);
    call->number = call->noted->number;
    call->comm = NULL;
    call->is_invalid = false;
    call->allocated[0] = call->allocated[1] = NULL;
    current_call = call;
    call_read_arguments(call);
    call_take_thread_slot(call);
    if (UNLIKELY(threads_may_call))
        call->copy = *call->noted;
    call_unlock();
}

/* Whether an error says that MPI has not acted on the call. MPICH also reports a message that does
 * not fit its receive's type with the class for types. */
static bool call_was_refused(const Call *call, int result)
{
    int error_class = INT_MAX;

    MPI(Error_class, (Word)result, (Word)&error_class);
    if (error_class == ERROR_CLASS_TYPE && call->noted->recv_type)
        return false;
    return error_class <= abi.error_argument;
}

/* Takes back what call_begin has counted. Returns false where that cannot be done. */
static bool call_take_back(Call *call, int result)
{
    RecordKind kind = call->entry->kind;

    if (call->is_invalid || kind <= KIND_ABORT || kind >= KIND_LOCK || kind == KIND_POST)
        return true;
    /* Errors of files are everyday, and their collectives have still been entered. */
    if (call_has(call, 'f') || call_has(call, 'F') || call->entry->mode == MODE_NEW_FILE)
        return true;
    if (!call->comm)
        return kind != KIND_WAIT && kind != KIND_START;
    if (!call_was_refused(call, result))
        return call->entry->mode >= MODE_NEW_COMM;
    if (kind == KIND_COLLECTIVE)
        collective_take_back(call);
    else if (kind == KIND_MESSAGE)
        return channel_take_back_send(call->noted);
    return kind <= KIND_COLLECTIVE;
}

/* A call that looked invalid has not been counted, which is wrong if MPI has taken it. */
static SLOW void call_note_error(Call *call, int result)
{
    if (result != 0)
        call->noted->flags |= CALL_FAILED;
    if (result == 0 || !call_take_back(call, result))
        record->head.gaps |= GAP_TRAFFIC;
}

void call_end(Call *call, int result)
{
    current_call = NULL;
    if (UNLIKELY(!record))
        return;
    call_lock();
    /* Other threads, or a long MPI_Startall, have gone round the ring meanwhile. */
    if (UNLIKELY(call->noted->number != call->number)) {
        if (!threads_may_call)
            call->copy = (RecordCall){.flags = CALL_OPAQUE};
        call->noted = &call->copy;
    }
    if (UNLIKELY(result != 0 || call->is_invalid))
        call_note_error(call, result);
    else
        call_read_results(call);
    call->noted->flags |= CALL_RETURNED;
    record->head.in_call[call->thread_slot] = 0;
    record->head.changes++;
    if (UNLIKELY(record->head.end))
        ending_withdraw();
    call_unlock();
    if (UNLIKELY(call->allocated[0] || call->allocated[1])) {
        free(call->allocated[0]);
        free(call->allocated[1]);
    }
}
