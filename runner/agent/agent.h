/* The parts of mpitally-agent. It uses libc alone and keeps to C99, since it is compiled on
 * whatever a build host has. Its files are also joined into one, so static names must be unique. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runner/agent/protocol.h"
#include "runner/util/remove_tree.h"

/* Every process of a job carries JOB/STEP/INVOCATION in this variable, wherever it was started. */
#define MARK_VARIABLE "MPITALLY_MARK"
/* What a rank's wrapper calls itself, whatever the program's file is called. */
#define AGENT_NAME "mpitally-agent"
/* The socket from `run` to `work`; far above the numbers that scripts use. */
#define CHANNEL_FD 198
/* Waits end this often, because inotify hears nothing of a network file system's other clients. */
#define TICK_MS 250

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define SCOPED(clear) __attribute__((cleanup(clear)))
#define AUTO_STRING SCOPED(string_clear) char *
#define AUTO_BYTES SCOPED(bytes_clear) Bytes
#define AUTO_LIST SCOPED(list_clear) List

/* util.c. Running out of memory ends the process. */

/* Both are empty when zeroed. Once filled, data ends in a NUL and items in a NULL. */
typedef struct {
    char *data;
    size_t len, room;
} Bytes;

typedef struct {
    char **items;
    size_t count, room;
} List;

void die(const char *format, ...) PRINTF_LIKE(1) __attribute__((noreturn));
void *grow(void *memory, size_t size);
char *format_new(const char *format, ...) PRINTF_LIKE(1);
void string_clear(char **string);
void bytes_add(Bytes *bytes, const void *data, size_t len);
void bytes_shift(Bytes *bytes, size_t len);
/* One read; returns as read does. */
ssize_t bytes_read(Bytes *bytes, int fd);
/* Appends a regular file's first 64 MiB. */
bool bytes_load(Bytes *bytes, const char *path);
void bytes_clear(Bytes *bytes);
void list_add(List *list, const char *format, ...) PRINTF_LIKE(2);
/* Copies of the words up to a NULL. */
void list_add_words(List *list, ...) __attribute__((sentinel));
/* Also drops repeats. */
void list_sort(List *list);
bool list_sorted_has(const List *list, const char *item);
void list_clear(List *list);
void record_add(Bytes *out, int type, int invocation, int rank, const void *body, size_t len);
void record_add_text(Bytes *out, int type, int invocation, int rank, const char *format, ...)
    PRINTF_LIKE(5);
bool write_all(int fd, const void *data, size_t len);
bool file_exists(const char *path);
bool file_put(const char *path, const void *data, size_t len);
bool starts_with(const char *text, const char *prefix);
/* Whether path is folder or lies below it. */
bool path_within(const char *path, const char *folder);
int64_t now_ms(void);
void sleep_ms(int ms);

/* step_file.c. A step is the bytes of its file; values are borrowed. */

/* The value of the next such key after the value `after`, or of the first with NULL. */
const char *step_next(const Bytes *step, const char *key, const char *after);
const char *step_get(const Bytes *step, const char *key);
/* 0 when absent or out of range. */
int64_t step_number(const Bytes *step, const char *key);
bool step_name_is_valid(const char *name);
#define STEP_EACH(value, step, key)                                                                \
    for (const char *(value) = step_get(step, key); (value); (value) = step_next(step, key, value))

/* process.c */

/* The last of SIGTERM, SIGINT and SIGHUP that came since signals_catch, or 0. */
extern volatile sig_atomic_t stop_signal;
/* Returns a descriptor that becomes readable on those and on SIGCHLD. */
int signals_catch(void);
/* Empties a non-blocking descriptor. */
void drain(int fd);
/* For the child of a vfork: runs a program with both outputs on out. One that cannot be started
 * says so there and exits with 127. */
void become(char *const *argv, char *const *env, int out) __attribute__((noreturn));
/* Starts a program so, in its own session and with no input. out may be -1 and env NULL. Returns -1
 * on failure. */
pid_t spawn(char *const *argv, char *const *env, int out);
/* Waits for a child, and kills it at the deadline. Returns its status as a shell would. */
int finish_by(pid_t child, int64_t deadline_ms);
int shell_status(int wait_status);
/* The words that run the script which comes next. */
void shell_words(List *argv);
/* Borrowed: this program's path. */
const char *self_path(void);
/* The rank that a launcher gave to the process with this environment, or -1. */
int rank_of(const Bytes *environment);
void rank_variables_unset(void);

/* cleanup.c */

typedef struct {
    pid_t pid, parent;
    int rank;     /* or -1 */
    bool spawned; /* by MPI_Comm_spawn, so that its rank is in another world */
} Process;

/* The job's part of the mark, which also names its temporary folders. */
char *mark_of(const char *folder);
/* Appends a file of /proc/PID. */
bool proc_load(Bytes *bytes, pid_t pid, const char *file);
/* Living processes other than this one whose mark is this one or starts with it and a slash; with
 * NULL, this process's children. The caller frees the array. */
Process *processes_find(const char *mark, size_t *count);
/* Unlinks the shared-memory files that the marked have mapped. */
void sweep_segments(const char *mark);
/* Does that, and kills them. */
void sweep_marked(const char *mark);
/* Kills and reaps until this subreaper has no descendant. */
void sweep_children(void);
/* The path of the job's own folder in parent, or NULL with errno set. */
char *private_folder(const char *parent, const char *folder, bool make);
/* The marked processes and temporary folders that a job has on this node. */
void sweep_node(const char *folder);
/* Whether this is a Slurm job of several nodes. */
bool nodes_are_several(void);
/* Runs one of our commands on each of them; mark may be NULL. */
void nodes_run(const char *command, const char *folder, const char *mark);

/* snapshot.c */

/* What was changed or deleted since a snapshot. Starts zeroed. */
typedef struct {
    List files;   /* "TIME PATH", as they were before the step */
    bool unknown; /* the snapshot was too large */
} Altered;

/* Both are false with errno set on failure. A reset removes the files that the snapshot in note
 * lacks, and lists the altered ones, also in out_dir. */
bool restore_snapshot(const char *folder, const char *note);
bool restore_reset(const char *folder, const char *note, const char *out_dir, Altered *altered);
/* For `run`: checks out those of that list that are tracked. */
void restore_tracked(const char *out_dir, int64_t deadline_ms);
/* After the step: how it differed from a first try, which the caller frees; or NULL. */
char *restore_shortfall(const Altered *altered);

/* stacks.c */

/* Appends "process RANK NAME" and a tool's output for each process that may be what hangs. */
void stacks_take(const char *folder, const char *mark, Bytes *out);
int stacks_main(const char *folder, const char *mark);

/* fs.c */

bool tree_make(const char *path);
/* Appends the regular files that fit; "**" stands for any number of folders. */
void tree_glob(const char *pattern, List *paths);
/* Lists no folder outside the fence, a true path, wherever links lead. NULL is no fence. */
void tree_glob_within(const char *fence, const char *pattern, List *paths);
/* Gets each path below the root, a folder's with a slash at its end, and returns whether to go into
 * that folder. Links are not followed. */
typedef bool (*TreeVisit)(const char *path, void *data);
void tree_walk(const char *root, TreeVisit visit, void *data);
int64_t tree_free_bytes(const char *path);
/* A descriptor that becomes readable on these inotify events, or -1. */
int tree_watch(const char *path, uint32_t events);

/* sandbox.c */

/* The words that start a step's `run`. */
void sandbox_command(const char *folder, const char *name, const Bytes *step, List *argv);

/* mpi_env.c */

/* False with errno set where the job's temporary folder cannot be made. */
bool mpi_env_build(const char *folder, const char *name, const Bytes *step, List *env);

/* select.c */

/* The step's programs or tests, in the order in which to start them; and, unless it was
 * narrowed, the globs that match no program. */
void select_invocations(const Bytes *step, List *names, List *idle_globs);
int select_slots(const Bytes *step);

/* launcher.c */

/* $MPIEXEC with its flags, up to the program. */
void launcher_command(int ranks, List *argv);

/* mpi_detect.c */

/* Starts zeroed. */
typedef struct {
    pid_t user; /* the last process that had an MPI library */
    bool fits, several;
} LibraryWatch;

/* Looks at a rank and its descendants once more. Returns the RANK_ flags so far. */
int library_look(LibraryWatch *watch, pid_t rank);

/* invocation.c: what `run` starts. */

typedef struct {
    Bytes step;
    const char *folder;
    const char *script; /* NULL for programs */
    char *out_dir, *mark;
    int ranks;
    int64_t program_timeout_ms, stall_ms, log_left;
    List launcher;
    char **env; /* with room for an invocation's own variables from env_count on */
    size_t env_count;
    Bytes pending; /* records not yet sent */
} Run;

typedef struct {
    int number; /* 0: the slot is free */
    pid_t pid;
    int pipe;   /* or -1 */
    int status; /* from wait; -1 while it lives */
    StopReason stop;
    int64_t started_ms, heard_ms, ended_ms;
    int64_t kill_at_ms; /* once it was stopped or has exited: when to wait no longer */
    off_t *rank_offsets;
    List old_reports;
} LiveInvocation;

/* slot is -1 where invocations run one at a time. */
void invocation_start(Run *run, LiveInvocation *invocation, int number, const char *name, int slot);
void invocation_read_pipe(Run *run, LiveInvocation *invocation);
/* Returns whether more is waiting. */
bool invocation_read_ranks(Run *run, LiveInvocation *invocation);
void invocation_stop(Run *run, LiveInvocation *invocation, StopReason why);
void invocation_end(Run *run, LiveInvocation *invocation, bool alone);

/* upload.c */

typedef struct {
    int64_t left_bytes;
    const char *refusal; /* names the limit */
} Budget;

/* Sends the pending records to `work`. */
void run_flush(Run *run);
/* Writes FILE and DATA records to fd, or MISSING where the file leads out of the job's folders or
 * is larger than what is left of the budget. */
bool file_send(int fd, int invocation, const char *folder, const char *path, Budget *budget);
/* Before an invocation and after it: only what it wrote itself is a report. */
void reports_note_old(const Run *run, LiveInvocation *invocation);
void reports_send(Run *run, LiveInvocation *invocation);
/* The head and tail of a test's own log, if that can be read. */
void test_log_send(Run *run, const LiveInvocation *invocation, const char *path);

/* automake.c */

/* The logs of the tests that failed. */
void automake_send_failed(Run *run, const LiveInvocation *invocation);
/* The names and logs of the tests that are running; make removes those logs when it is stopped. */
void automake_send_running(Run *run, const LiveInvocation *invocation);

/* state.c */

/* Whether a signal or the folder says so. */
bool work_must_end(void);
/* The AGENT_ flags. */
int work_state(void);

/* The commands. */

/* Runs one step to its end, for `work`. False where the agent must leave. */
bool supervise_step(const char *folder, const char *name, int signals, int news);
int work_main(const char *folder);
int serve_main(const char *folder);
int run_main(const char *folder, const char *name, bool set_up);
int rank_main(const char *prefix, int ranks, const char *mark, char **command);
/* What a rank's wrapper has recorded so far. */
bool rank_is_copying(const char *prefix, int rank);
RankEnd rank_read(const char *prefix, int rank);
