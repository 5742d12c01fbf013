/* The recorder: a library that is preloaded into a suite's processes, passes each MPI call on, and
 * keeps a record of it. docs/internals/recorder.md explains the whole.
 *
 * It uses libc alone and no mpi.h: every argument is a machine word. Its files are joined into one
 * for the hosts, so even static names are unique among them. It must never hand MPI a handle that
 * MPI has not yet accepted, since that would change how a faulty program fails. */
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "mpitally/record.h"
#include "mpitally/record_functions.h"

#pragma GCC visibility push(hidden)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SLOW __attribute__((cold, noinline))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* Exports function under name, with a version that the loader binds to and dlsym does not find. */
#define EXPORT_AS(function, name) __asm__(".symver " #function "," #name "@MPITALLY")
#define EXPORTED __attribute__((visibility("default")))

typedef uintptr_t Word;

/* No MPI function has more than 13 arguments, and none minds being given more than it has. */
#define MAX_ARGS 13
typedef int (*MpiFunction)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                           Word);

static inline int invoke(MpiFunction function, const Word *a)
{
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                    a[12]);
}

/* Calls PMPI_name for the recorder's own needs. Gives -1 if the library lacks it. */
#define MPI(name, ...) abi_call("PMPI_" #name, (const Word[MAX_ARGS]){__VA_ARGS__})
#define MPI_UNDEFINED_VALUE (-32766)

/* abi.c: what differs between the two families of MPI. */

typedef struct {
    bool is_open_mpi;
    Word handle_mask;
    size_t handle_bytes, status_bytes;
    int status_source; /* the index of that int in a status; the tag follows it */
    Word world, self, comm_null, group_null, type_null, op_null, request_null;
    Word in_place, status_ignore;
    int any_source, proc_null, lock_exclusive;
    int error_argument; /* the classes up to this one are about arguments */
    int error_other, error_intern;
    Word ops[OP_USER];
    const char *path;
    Word init; /* the address of the library's PMPI_Init */
} Abi;

extern Abi abi;

/* The definition that the program would have reached without the recorder, or NULL. */
void *abi_next(const char *name);
/* Returns false for an MPI of neither family, or a serial stand-in for one. */
bool abi_detect(void);
Word abi_handle(const char *open_mpi_symbol, Word mpich_handle);
int abi_call(const char *name, const Word *args);

static inline Word abi_handle_at(Word array, size_t index)
{
    return abi.is_open_mpi ? ((const Word *)array)[index] : ((const uint32_t *)array)[index];
}

/* weak.c: runs at the start, and again for what has been loaded by the time of MPI_Init. */

void weak_unbind_missing(void);

/* map.c: handles to numbers, in bounded memory. */

#define MAP_SLOTS 8192
typedef struct {
    struct {
        Word key; /* 0 in a free slot */
        uint64_t value;
    } slots[MAP_SLOTS];
    unsigned count;
} HandleMap;

/* Returns 0 for a key that is not there. */
uint64_t map_get(const HandleMap *map, Word key);
/* A value of 0 removes the key. Returns false when the map is full. */
bool map_set(HandleMap *map, Word key, uint64_t value);

/* record.c: the mapped file. `record` is NULL whenever calls are only passed on. */

extern RecordFile *record;

bool record_open(void);
const char *record_path(void);
/* Notes the time, and makes the record visible to other nodes. */
void record_flush(void);
/* The offset of a copy in the record, or 0 when there is no room. */
uint32_t record_intern(const char *text);
int64_t clock_us(clockid_t clock);

/* process.c */

/* Fills the head and the origin of a new record with who this process is and who started it. */
void process_describe(RecordFile *fresh);
void process_note(RecordFile *fresh, const char *key, const char *value);
/* Reads at most size - 1 bytes of a file, adds a NUL, and returns the length. */
size_t process_read(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* call.c: one call on its way through. */

typedef struct {
    MpiFunction real;
    uint8_t function, kind, mode;
    bool large, is_hot;
    uint8_t position['z' - 'A' + 1]; /* for each role: 0, or 1 + the index of that argument */
} Entry;

typedef struct {
    RecordComm *shared;
    uint64_t id;
    Word handle;
    int rank, peer_count;
    int *peers; /* their ranks in the world, or NULL where those are the same */
} Comm;

#define FEW_REQUESTS 32

typedef struct {
    const Entry *entry;
    Word *args;
    Comm *comm; /* NULL if it is not known */
    RecordCall *noted;
    uint32_t number;
    unsigned thread_slot;
    bool is_invalid;
    uint64_t earlier_digest; /* of comm, before this collective */
    int request_count;
    uint16_t *requests; /* for each: 0, or 1 + its slot */
    void *allocated[2];
    uint16_t few_requests[FEW_REQUESTS];
    uint64_t few_statuses[FEW_REQUESTS * 3];
    RecordCall copy;
} Call;

/* The call that this thread is in. */
extern PER_THREAD Call *current_call;
/* The thread of each call in the head's in_call. */
extern pid_t calling_threads[RECORD_THREADS];
extern bool threads_may_call;

static inline bool call_has(const Call *call, char role)
{
    return call->entry->position[role - 'A'] != 0;
}

static inline Word *call_slot(const Call *call, char role)
{
    return &call->args[call->entry->position[role - 'A'] - 1];
}

static inline Word call_word(const Call *call, char role)
{
    return *call_slot(call, role);
}

static inline int call_int(const Call *call, char role)
{
    return (int)call_word(call, role);
}

static inline Word call_handle(const Call *call, char role)
{
    return call_word(call, role) & abi.handle_mask;
}

static inline int64_t call_count(const Call *call, char role)
{
    return call->entry->large ? (int64_t)call_word(call, role) : call_int(call, role);
}

static inline int64_t call_count_at(const Call *call, char role, int index)
{
    Word array = call_word(call, role);
    return call->entry->large ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

/* The call of that number, while the ring still holds it. */
static inline RecordCall *call_find(uint32_t number)
{
    RecordCall *noted = &record->calls[(number - 1) % RECORD_CALLS];
    return noted->number == number ? noted : NULL;
}

void call_lock(void);
void call_unlock(void);
/* The next place in the ring, with nothing set. */
RecordCall *call_take_place(uint32_t *number);
/* The next place in the ring, with only its number, function and site set. */
RecordCall *call_append(unsigned function, uint32_t site);
/* These two take the lock, and bracket the time in which a thread is in a call. */
void call_begin(Call *call, uint32_t site);
void call_end(Call *call, int result);

/* arguments.c */

void argument_refuse(Call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
void argument_find_comm(Call *call);
/* Reads the buffer, count and type of the three roles. Returns whether the type is predefined. */
bool argument_read_data(Call *call, const char *roles, RecordSide *side, uint16_t *type);
/* A peer as a rank of the world, or one of the values for that in record.h. */
int argument_peer(Call *call, char role);
int argument_tag(Call *call, char role);

/* comms.c */

void comms_start(Word world_group, bool has_world);
void comms_stop(void);
Comm *comm_find(Word handle);
/* Keeps track of the communicator, window or file that a call has made. */
void comm_created(const Call *call);
void comm_forget(Comm *comm, Word handle);
/* Returns the members' ranks in the world, which the caller frees; or NULL. */
int *group_members(Word group, int *count);

static inline int comm_world_rank(const Comm *comm, int rank)
{
    return comm->peers ? comm->peers[rank] : rank;
}

/* types.c */

typedef struct {
    uint16_t index; /* as in a RecordCall */
    bool is_predefined;
    int64_t units;
} TypeUse;

void types_start(void);
TypeUse type_find(Word handle);
int64_t type_bytes(TypeUse type);
void type_created(const Call *call);
void type_forget(Word handle);

/* channels.c */

/* Counts a send, and sets its ordinal. */
void channel_count_send(RecordCall *noted);
/* Returns false if the send was not counted in a channel of its own. */
bool channel_take_back_send(RecordCall *noted);
void channel_count_receive(const RecordCall *noted);
/* Makes it if need be. Returns NULL when the table is full. */
RecordChannel *channel_find(uint64_t comm, const RecordSide *side);

/* messages.c, requests.c, collectives.c and windows.c: what comes before a call, and what comes
 * after it has succeeded. All run under the lock. */

void message_begin(Call *call);
void message_end(Call *call);
/* Sets the source and the tag of a wildcard receive from its status. */
void message_resolve(RecordCall *noted, const Comm *comm, const int *status);
/* Puts room for statuses in place of MPI_STATUS_IGNORE. Returns false without memory. */
bool message_need_statuses(Call *call, int count);

/* Returns NULL when the table is full. */
RecordRequest *request_new(const RecordCall *noted, RecordRequestState state);
void request_release(RecordRequest *request);
void request_created(const Call *call, RecordRequestState state);
void requests_start(Call *call);
void requests_begin_wait(Call *call);
void requests_end_wait(Call *call);
void request_cancel(const Call *call);
void request_free(Call *call);

/* The requests of repeated calls wait in a short line, from which a wait for just the first ones
 * takes them without any search. Every other call first files them under their handles. */
void requests_line_up(const RecordCall *noted, uint32_t number, uint32_t ordinal, Word address,
                      RecordChannel *channel);
bool requests_are_first_in_line(Word array, int count);
void requests_await_first(int count, uint32_t number);
void requests_complete_first(int count, uint32_t number);
void requests_file_line(void);

void collective_begin(Call *call);
void collective_end(Call *call);
void collective_take_back(Call *call);
void window_begin(Call *call);
void window_end(Call *call);

/* stack.c, sites.c and python.c: where a call comes from. */

typedef struct {
    unsigned count;
    Word addresses[RECORD_FRAMES];    /* within the instruction */
    const Word *slots[RECORD_FRAMES]; /* where the stack holds each return address, or NULL */
} Stack;

/* Walks this thread's stack, without the recorder's frames; after_signal leaves out the handler's.
 * What has been found stays in stack if the walk itself crashes. */
void stack_walk(Stack *stack, bool after_signal);
/* Drops the frames from which libc starts main or a thread. */
void stack_drop_start(Stack *stack);
bool stack_is_own_code(Word address);
bool stack_is_mpi_code(Word address);
void stack_to_frames(const Stack *stack, RecordSite *site);
/* The path of the module that holds the address, as an offset in the record's text. */
uint32_t stack_module_of(Word address);

/* What the latest call from a site was, for as long as repeat_epoch stays the same. */
typedef struct {
    uint64_t stamp; /* the epoch, plus a number for the function */
    const Entry *entry;
    unsigned misses; /* calls since the last that repeated */
    RecordChannel *send, *receive;
    RecordCall noted;
    Word args[MAX_ARGS];
} Repeat;

/* NULL if no call has come from this stack yet. */
Repeat *site_repeat(Word caller, const Word *frame);
Repeat *site_repeat_by_id(uint32_t id);
/* frame is any address in the wrapper's frame. Takes the lock. */
uint32_t site_of_call(Word caller, const Word *frame);
const RecordSite *site_find(uint32_t id);

#define PYTHON_FRAMES 8
typedef struct {
    unsigned count;
    struct {
        const char *file, *function;
        int line;
    } frames[PYTHON_FRAMES];
    const char *test;
    uint64_t digest;
} PythonStack;

extern bool python_is_present;

void python_start(void);
/* The names stay valid while this thread remains in the call. Not to be called under the lock. */
bool python_walk(PythonStack *stack, bool from_mpi4py);
/* Puts Python's frames in place of the interpreter's. */
void python_add_frames(const PythonStack *stack, RecordSite *site);
/* The same in a signal handler. */
void python_add_crash_frames(RecordSite *site);
/* python_failures.c. For a rank that is about to be killed; it takes a few ticks. */
void python_print_failures(void);

/* ending.c and crash.c */

void ending_start(void);
/* Says how this thread is about to end the process, unless another ending came first. */
bool ending_claim(RecordEnd end, int code);
/* Takes that back, if this thread claimed it, because the thread has gone on. */
void ending_withdraw(void);
/* Gives the ending the site and the name of the call that this thread is in, or else its stack. */
void ending_locate(void);
void ending_name_function(const Stack *stack);
void crash_start(void);

/* threads.c and watcher.c */

/* Brackets MPI_Init, to learn which threads are MPI's own. */
void threads_before_init(void);
void threads_after_init(void);
/* Whether each thread of the program that is not in a call has slept since the last look, with
 * nothing but another thread to wake it. */
bool threads_are_asleep(void);
void watcher_start(void);
void watcher_stop(void);

/* shake.c */

extern bool shake_is_on;

void shake_start(void);
void shake_delay(void);
/* The synchronous form of a standard send, or the function itself. */
unsigned shake_function(unsigned function);

/* lifetime.c: each stands in for the whole of one call. */

int lifetime_init(Call *call, Word caller);
int lifetime_finalize(Call *call, Word caller);
int lifetime_finalize_session(Call *call, Word caller);
void lifetime_note_early_call(Call *call, Word caller);

/* repeat.c */

#define REPEAT_EPOCH_STEP 1024
extern uint64_t repeat_epoch;

/* For whatever could make the same arguments mean something else, or need a closer look. */
static inline void repeat_forget_all(void)
{
    repeat_epoch += REPEAT_EPOCH_STEP;
}

void repeat_remember(const Call *call, unsigned form);

/* intercept.c */

enum { FORM_PROFILING = 1, FORM_LARGE = 2, FORM_COUNT = 4 };
int intercept(unsigned function, unsigned form, Word *args, Word caller, const Word *frame);

#define WRAPPER_PARAMETERS                                                                         \
    Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k,        \
        Word l, Word m
#define WRAPPER_ARGS                                                                               \
    {                                                                                              \
        a, b, c, d, e, f, g, h, i, j, k, l, m                                                      \
    }
#define WRAPPER_CALLER ((Word)__builtin_return_address(0))
#define WRAP_NOTHING(name, kind, mode, roles)

#pragma GCC visibility pop
