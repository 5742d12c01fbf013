/* Decides what to do with a call: record it, keep track of its handles, or only pass it on. */
#include "runner/recorder/recorder.h"

#define ERROR_NO_SUCH_FUNCTION 16

static Entry entries[FUNCTION_COUNT][FORM_COUNT];

static SLOW bool entry_prepare(Entry *entry, unsigned function, unsigned form)
{

#define ENTRY_IS_HOT(name, kind, mode, roles) [FUNCTION_##name] = true,
    static const bool is_hot[FUNCTION_COUNT] = {
        RECORD_FUNCTIONS(WRAP_NOTHING, WRAP_NOTHING, ENTRY_IS_HOT, ENTRY_IS_HOT)};
    const RecordFunctionInfo *info = record_function(function);
    char name[64];

    entry->function = function;
    entry->kind = info->kind;
    entry->mode = info->mode;
    entry->large = form & FORM_LARGE;
    entry->is_hot = is_hot[function] && !entry->large;
    for (unsigned i = 0; info->roles[i]; i++)
        entry->position[info->roles[i] - 'A'] = i + 1;
    snprintf(name, sizeof name, "%s%s%s", form & FORM_PROFILING ? "P" : "", info->name,
             entry->large ? "_c" : "");
    __atomic_store_n(&entry->real, (MpiFunction)abi_next(name), __ATOMIC_RELEASE);
    return entry->real;
}

static inline const Entry *entry_find(unsigned function, unsigned form)
{
    Entry *entry = &entries[function][form];

    if (UNLIKELY(!__atomic_load_n(&entry->real, __ATOMIC_ACQUIRE)))
        return entry_prepare(entry, function, form) ? entry : NULL;
    return entry;
}

/* These calls may run the program's callbacks, whose own calls are then recorded like any other. */
static SLOW int intercept_handles(Call *call)
{
    RecordKind kind = call->entry->kind;
    Word handle = 0;

    if (kind == KIND_TYPE_NEW && current_call)
        return invoke(call->entry->real, call->args);

    if (kind == KIND_COMM_FREE && call_word(call, 'C'))
        handle = abi_handle_at(call_word(call, 'C'), 0);
    if (kind == KIND_COMM_NAME)
        handle = call_handle(call, 'c');
    call_lock();
    Comm *comm = comm_find(handle);
    if (kind == KIND_TYPE_FREE && call_word(call, 'a'))
        type_forget(abi_handle_at(call_word(call, 'a'), 0));
    call_unlock();

    int result = invoke(call->entry->real, call->args);
    if (result != 0)
        return result;
    call_lock();
    if (kind == KIND_TYPE_NEW)
        type_created(call);
    if (kind == KIND_COMM_FREE && comm)
        comm_forget(comm, handle);
    if (kind == KIND_COMM_NAME && comm)
        comm->shared->name = record_intern((const char *)call_word(call, 'a'));
    call_unlock();
    return result;
}

/* Components of MPI make calls of their own for these, on the communicator that it was given. */
static bool intercept_expects_inner_calls(const Call *outer)
{
    RecordMode mode = outer->entry->mode;

    if (mode >= MODE_NEW_WINDOW || outer->entry->kind <= KIND_SESSION_INIT)
        return true;
    return call_has(outer, 'f') || call_has(outer, 'F');
}

/* A call within a call comes from a profiler on its way to PMPI, from MPI itself, or from a
 * callback. None is recorded, so the program's own on a known communicator leave a gap. */
static SLOW int intercept_inner(Call *call, Word caller)
{
    Call *outer = current_call;
    RecordKind kind = call->entry->kind;

    if (kind == KIND_ABORT && ending_claim(END_ABORT, call_int(call, 'a'))) {
        current_call = NULL;
        ending_locate();
        current_call = outer;
    }
    unsigned function = outer->entry->function;
    bool is_same =
        call->entry->function == function || call->entry->function == shake_function(function);
    /* Without the lock: MPI may hold its own here, which the lock's holder may be waiting for. */
    bool talks =
        call_has(call, 'c') ? comm_find(call_handle(call, 'c')) != NULL : kind == KIND_START;
    if (talks && !is_same && !stack_is_mpi_code(caller) && !intercept_expects_inner_calls(outer))
        __atomic_fetch_or(&record->head.gaps, GAP_TRAFFIC, __ATOMIC_RELAXED);
    return invoke(call->entry->real, call->args);
}

/* An error handler can leave a call by longjmp or an exception. */
static void intercept_check_abandoned(const Call *call)
{
    if ((Word)call < (Word)current_call)
        return;
    current_call = NULL;
    record->head.gaps |= GAP_TRAFFIC;
    memset(record->head.in_call, 0, sizeof record->head.in_call);
}

static SLOW int intercept_unusual(Call *call, Word caller, bool *is_done)
{
    RecordKind kind = call->entry->kind;

    *is_done = true;
    if (kind == KIND_INIT || kind == KIND_SESSION_INIT)
        return lifetime_init(call, caller);
    if (!record)
        lifetime_note_early_call(call, caller);
    if (!record)
        return invoke(call->entry->real, call->args);
    if (current_call)
        intercept_check_abandoned(call);
    if (kind >= KIND_COMM_FREE)
        return intercept_handles(call);
    if (current_call)
        return intercept_inner(call, caller);
    if (kind == KIND_FINALIZE)
        return lifetime_finalize(call, caller);
    if (kind == KIND_SESSION_FINALIZE)
        return lifetime_finalize_session(call, caller);
    *is_done = false;
    return 0;
}

static SLOW MpiFunction intercept_shake(Call *call, unsigned form)
{
    unsigned function = call->entry->function;
    const Entry *unbuffered = entry_find(shake_function(function), form);

    if (call->entry->mode != MODE_POLL)
        shake_delay();
    return unbuffered ? unbuffered->real : call->entry->real;
}

__attribute__((noinline, hot)) int intercept(unsigned function, unsigned form, Word *args,
                                             Word caller, const Word *frame)
{
    Call call;

    call.entry = entry_find(function, form);
    call.args = args;
    if (UNLIKELY(!call.entry))
        return ERROR_NO_SUCH_FUNCTION;
    RecordKind kind = call.entry->kind;
    if (UNLIKELY(!record || current_call || kind <= KIND_FINALIZE || kind >= KIND_COMM_FREE)) {
        bool is_done;
        int result = intercept_unusual(&call, caller, &is_done);

        if (is_done)
            return result;
    }
    MpiFunction real = UNLIKELY(shake_is_on) ? intercept_shake(&call, form) : call.entry->real;
    call_begin(&call, site_of_call(caller, frame));
    int result = invoke(real, args);
    call_end(&call, result);
    if (UNLIKELY(shake_is_on) && call.entry->mode != MODE_POLL)
        shake_delay();
    if (call.entry->is_hot && record)
        repeat_remember(&call, form);
    return result;
}
