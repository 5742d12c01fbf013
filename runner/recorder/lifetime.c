/* Starts recording at MPI_Init or the first MPI_Session_init, and ends it with MPI. */
#include "runner/recorder/recorder.h"

#define THREAD_MULTIPLE 3

static bool lifetime_has_tried, lifetime_has_world;
static int lifetime_sessions;

/* The call to MPI_Finalize, between the program's making it and MPI's starting on it. */
static Call *lifetime_finalizing;
static uint32_t lifetime_finalize_site;

static bool lifetime_open_record(void)
{
    if (__atomic_exchange_n(&lifetime_has_tried, true, __ATOMIC_ACQ_REL))
        return false;
    if (!getenv(RECORD_DIR_VARIABLE) || !abi_detect() || !record_open())
        return false;
    weak_unbind_missing();
    python_start();
    ending_start();
    return true;
}

static int lifetime_copy_nothing(Word comm, int key, void *state, void *in, void *out, int *copied)
{
    (void)comm, (void)key, (void)state, (void)in, (void)out;
    *copied = 0;
    return 0;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last, and libraries such
 * as HDF5 do their last work then. Only after this one is the rank waiting for the others. */
static int lifetime_begin_finalize(void)
{
    if (!record || !lifetime_finalizing || current_call)
        return 0;
    comms_stop();
    call_begin(lifetime_finalizing, lifetime_finalize_site);
    record->head.phase = PHASE_FINALIZING;
    return 0;
}

static void lifetime_join_world(void)
{
    RecordHead *head = &record->head;
    Word group = 0, parent = 0;
    int key = 0, level = 0;

    MPI(Comm_rank, abi.world, (Word)&head->rank);
    MPI(Comm_size, abi.world, (Word)&head->size);
    MPI(Comm_group, abi.world, (Word)&group);
    comms_start(abi_handle_at((Word)&group, 0), true);
    MPI(Query_thread, (Word)&level);
    threads_may_call |= level == THREAD_MULTIPLE;
    MPI(Comm_get_parent, (Word)&parent);
    if (abi_handle_at((Word)&parent, 0) != abi.comm_null)
        head->gaps |= GAP_OUTSIDERS;
    if (MPI(Comm_create_keyval, (Word)lifetime_copy_nothing, (Word)lifetime_begin_finalize,
            (Word)&key) == 0) {
        MPI(Comm_set_attr, abi.self, (Word)key);
        MPI(Comm_free_keyval, (Word)&key);
    }
    lifetime_has_world = true;
}

static void lifetime_join_session(const Call *call)
{
    Word session = abi_handle_at(call_word(call, 'm'), 0), out = 0;

    threads_may_call = true;
    if (MPI(Group_from_session_pset, session, (Word) "mpi://WORLD", (Word)&out) != 0)
        return;
    Word group = abi_handle_at((Word)&out, 0);
    MPI(Group_rank, group, (Word)&record->head.rank);
    MPI(Group_size, group, (Word)&record->head.size);
    comms_start(group, false);
    lifetime_sessions = 1;
}

/* Only the first way in is followed. What a second one adds may go unseen. */
static int lifetime_init_again(Call *call)
{
    if (record && !current_call) {
        record->head.gaps |= GAP_TRAFFIC;
        lifetime_sessions += call->entry->kind == KIND_SESSION_INIT;
        comms_stop();
    }
    return invoke(call->entry->real, call->args);
}

int lifetime_init(Call *call, Word caller)
{
    if (!lifetime_open_record())
        return lifetime_init_again(call);
    watcher_start();
    threads_before_init();
    call_begin(call, site_of_call(caller, call->args));
    int result = invoke(call->entry->real, call->args);
    if (result == 0) {
        threads_after_init();
        if (call->entry->kind == KIND_INIT)
            lifetime_join_world();
        else
            lifetime_join_session(call);
        types_start();
        shake_start();
        crash_start();
        record->head.phase = PHASE_RUNNING;
    }
    call_end(call, result);
    record_flush();
    if (shake_is_on)
        shake_delay();
    return result;
}

static void lifetime_end(void)
{
    record->head.phase = PHASE_FINALIZED;
    watcher_stop();
    record_flush();
}

int lifetime_finalize(Call *call, Word caller)
{
    /* A profiler's MPI_Finalize has called PMPI_Finalize. */
    if (lifetime_finalizing)
        return invoke(call->entry->real, call->args);
    lifetime_finalize_site = site_of_call(caller, call->args);
    lifetime_finalizing = call;
    repeat_forget_all();
    int result = invoke(call->entry->real, call->args);
    lifetime_finalizing = NULL;
    if (current_call == call)
        call_end(call, result);
    if (record && result == 0 && lifetime_sessions == 0)
        lifetime_end();
    return result;
}

int lifetime_finalize_session(Call *call, Word caller)
{
    bool is_last =
        --lifetime_sessions == 0 && (!lifetime_has_world || record->head.phase >= PHASE_FINALIZING);

    if (is_last)
        comms_stop();
    call_begin(call, site_of_call(caller, call->args));
    int result = invoke(call->entry->real, call->args);
    call_end(call, result);
    if (is_last && result == 0)
        lifetime_end();
    return result;
}

/* MPI ends a program that communicates before MPI_Init. It may also have been started through
 * dlsym, unseen, and then nothing is recorded. */
void lifetime_note_early_call(Call *call, Word caller)
{
    static bool has_looked;
    int is_initialized = 1;

    if (has_looked || lifetime_has_tried || !call_has(call, 'c'))
        return;
    has_looked = true;
    if (!getenv(RECORD_DIR_VARIABLE) || !abi_detect())
        return;
    MPI(Initialized, (Word)&is_initialized);
    if (is_initialized || call_handle(call, 'c') != abi.world || !lifetime_open_record())
        return;
    call->noted = call_append(call->entry->function, site_of_call(caller, call->args));
    current_call = call;
    argument_refuse(call, "MPI_Init has not been called");
    current_call = NULL;
    record = NULL;
}
