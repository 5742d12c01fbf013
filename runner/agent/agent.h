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
/* Whether errno tells of a full disk or quota. */
bool errno_means_full(void);
int64_t nanoseconds(struct timespec time);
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
/* Borrowed, or NULL. */
const Process *processes_get(const Process *all, size_t count, pid_t pid);
/* The inode of its standard output, or 0. */
ino_t process_output(pid_t pid);
/* Keeps those that write to this output, and their descendants. Returns how many. */
size_t processes_keep_test(Process *all, size_t count, ino_t output);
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
/* Whether this is a batch job of several nodes. */
bool nodes_are_several(void);
/* Runs one of our commands on each of them; mark may be NULL. */
void nodes_run(const char *command, const char *folder, const char *mark);

/* manifest.c */

/* The job's folders. In a manifest they are called work, sources, home, tmp, TMPDIR and cache. */
typedef struct {
    char *temporary;   /* or NULL */
    const char *cache; /* NULL leaves it out */
    bool cache_is_shared;
} Workspace;

/* The packs that are no suite run's, and then two that are none. */
enum { PACK_BUILD = 0, PACK_CHECKOUT = -1, PACK_BASE = -2, PACK_UNKNOWN = -3, PACK_UNSAVED = -4 };

typedef struct {
    char *path;
    char *target; /* of a symbolic link; an earlier name of a regular file; else "" */
    mode_t mode;
    int64_t size, mtime_ns;
    int pack; /* these two say where its contents are, and so which they are */
    int64_t offset;
    /* The rest is not stored. */
    uint64_t inode;
    int64_t ctime_ns, disk_bytes;
    bool has_other_names;
} FileEntry;

typedef struct {
    FileEntry *items;
    size_t count, room;
    bool partial; /* some files could not be listed */
    List notes;
} Manifest;

#define AUTO_MANIFEST SCOPED(manifest_clear) Manifest
#define MANIFEST_EACH(entry, manifest)                                                             \
    for (FileEntry * (entry) = (manifest)->items;                                                  \
         (entry) && (entry) < (manifest)->items + (manifest)->count; (entry)++)

static inline bool entry_has_contents(const FileEntry *entry)
{
    return S_ISREG(entry->mode) && !*entry->target;
}

/* Where a manifest's path is on the disk; the caller frees it. */
char *workspace_path(const Workspace *workspace, const char *path);
/* Appends a copy, which is borrowed until the next one. */
FileEntry *manifest_add(Manifest *manifest, const FileEntry *entry);
void manifest_sort(Manifest *manifest);
FileEntry *manifest_find(const Manifest *manifest, const char *path);
/* Gives folders these rights where they lack them; the manifest has their modes from before. */
void manifest_scan(const Workspace *workspace, mode_t rights, Manifest *manifest);
/* Ends a pack whose contents end at start. */
bool manifest_write(const Manifest *manifest, int fd, int64_t start);
bool manifest_read(int fd, Manifest *manifest);
void manifest_clear(Manifest *manifest);

/* pack.c. What fails sets errno. */

#define PACKS_DIR "ctl/files"
#define AUTO_PACK SCOPED(pack_close) PackReader

/* Holds the last pack open. Starts zeroed. */
typedef struct {
    bool is_open;
    int number, fd;
} PackReader;

char *pack_path(int number);
/* The reader's descriptor, or -1. */
int pack_open(PackReader *reader, int number);
void pack_close(PackReader *reader);
/* Copies a file to the pack's end, moves that on, and sets the entry's offset. */
bool pack_add(int pack, int64_t *end, const char *path, FileEntry *entry);
/* Makes a new file with the entry's contents. */
bool pack_extract(PackReader *reader, const FileEntry *entry, const char *path);
bool pack_contents_equal(PackReader readers[2], const FileEntry *a, const FileEntry *b);

/* kept.c */

/* In the job's folder: the kept builds that it uses or has made. */
#define KEPT_OWN_DIR "ctl/kept"

/* The settings that came with REQUEST_OPEN; NULL or 0 where absent. */
const char *kept_text(const char *key);
int64_t kept_setting(const char *key);
/* How much should be free before a kept build takes any room. */
int64_t kept_reserve_bytes(void);
/* Drops kept builds until that much is free; INT64_MAX drops all. Returns whether any went. */
bool kept_make_room(int64_t free_bytes);
/* Makes the job's folder, if it can where a kept build for it was made. */
bool kept_open_folder(const char *link_path, const Bytes *given);
/* Removes that folder, and hands the builds in it to later jobs. */
bool kept_remove_folder(const char *link_path);

/* snapshot.c */

/* Writes the pack of that number, with what there is room for. Returns its manifest, borrowed
 * until the next call here; or NULL. notes may be NULL. */
const Manifest *snapshot_take(const Workspace *workspace, int number, const List *notes);
bool snapshot_read(int number, Manifest *manifest);
/* Makes the files be those. Returns the first thing that it could not do, or NULL. */
char *snapshot_restore(const Workspace *workspace, const Manifest *files);
/* A path in the cache that differs, borrowed from wanted or from live, which it fills; or NULL. */
const char *snapshot_cache_change(const Workspace *workspace, const Manifest *wanted,
                                  Manifest *live);
/* Returns a time that is later than that of any file so far. */
int64_t snapshot_wait_for_tick(void);
void snapshots_drop(void);

/* retry.c. These may change the step's cache. */

void workspace_open(Workspace *workspace, const char *folder, Bytes *step);
void workspace_clear(Workspace *workspace);
/* Returns how the files are not as they should be, which the caller frees; or NULL. */
char *retry_prepare(const char *folder, Bytes *step, Workspace *workspace);

/* outside.c */

void outside_note(const char *folder, const Bytes *step, const Bytes *environment, List *notes);
/* Borrowed: a noted folder that has changed, or NULL. */
const char *outside_change(const List *notes);

/* reuse.c. The caller frees each text. */

/* Puts a kept build's files in place, if one serves. Sets remark to a line for the log, and fault
 * where the files are left unusable. */
BuildOrigin reuse_start(const Workspace *workspace, char **remark, char **fault);
/* Goes back to the checkout after an incremental build. Returns a fault, or NULL. */
char *reuse_undo(const Workspace *workspace);
/* After the build's step. */
void reuse_note_build(const char *folder, const Bytes *step, const char *out_dir);
/* Returns why the build is not kept, or NULL. */
char *reuse_keep(const char *folder, const Workspace *workspace);

/* disk.c */

/* Starts zeroed. */
typedef struct {
    int64_t looked_ms;
    bool was_full, was_full_of_builds;
    bool was_named; /* the job's output spoke of a full disk */
} DiskWatch;

bool disk_is_nearly_full(void);
void disk_watch(DiskWatch *watch);
void disk_read_output(DiskWatch *watch, const char *output, size_t len);

/* stacks.c */

/* Appends "process RANK NAME" and a tool's output for each process that may be what hangs; unless
 * test_output is 0, only for those of processes_keep_test. */
void stacks_take(const char *folder, const char *mark, ino_t test_output, Bytes *out);
int stacks_main(const char *folder, const char *mark);

/* fs.c */

bool tree_make(const char *path);
/* Appends the regular files that fit; "**" stands for any number of folders. */
void tree_glob(const char *pattern, List *paths);
/* Lists no folder outside the fence, a true path, wherever links lead. NULL is no fence. */
void tree_glob_within(const char *fence, const char *pattern, List *paths);
/* Appends the names in a folder. */
bool tree_list(const char *path, List *names);
int64_t tree_free_bytes(const char *path);
/* A descriptor that becomes readable on these inotify events, or -1. */
int tree_watch(const char *path, uint32_t events);

/* sandbox.c */

/* The words that start a step's `run`. */
void sandbox_command(const char *folder, const char *name, const Bytes *step, List *argv);

/* mpi_env.c */

/* False with errno set where the job's temporary folder cannot be made. */
bool mpi_env_build(const char *folder, const char *name, const Bytes *step, List *env);
/* After setup: where the job changed a variable that has two names, the other name follows. */
void mpi_env_match_names(void);

/* select.c */

/* The step's programs or tests, in the order in which to start them; and, unless it was
 * narrowed, the globs that match no program. */
void select_invocations(const Bytes *step, List *names, List *idle_globs);
int select_slots(const Bytes *step);
/* Appends the programs that a glob matches, or else the glob to idle_globs. */
void select_add_programs(const char *glob, List *found, List *idle_globs);
int select_usable_cores(void);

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

/* preload.c */

/* The recorder's path, which the caller frees; NULL where this host has none. */
char *preload_library(void);
/* Appends the variables that make ranks keep their records in dir. False without a recorder. */
bool preload_variables(const char *dir, List *env);

/* programs.c */

/* Keeps nothing while it is zeroed. */
typedef struct {
    char *dir;
    struct timespec since;
    int64_t left_bytes;
} ProgramKeeper;

void program_keeper_start(ProgramKeeper *keeper, const char *dir);
/* Where the process runs a program that is newer than the keeper, sees that there is a copy and
 * fills paths as RECORD_WATCH_PROGRAM has them. */
bool program_keep(ProgramKeeper *keeper, pid_t pid, Bytes *paths);

/* records.c */

typedef struct WatchedRank WatchedRank;

/* Does nothing while dir is NULL. */
typedef struct {
    char *dir, *local_prefix, *stops_path;
    int out;
    int news; /* readable when the folder has a new file; or -1 */
    WatchedRank *ranks;
    size_t count;
    ProgramKeeper programs;
    off_t stops_read;
    int64_t look_at_ms, sent_bytes;
    bool has_news;
} Watch;

/* Records are kept in dir and sent to out; own_dir has the WATCH_STOPS_FILE. Appends the variables
 * for the tests to env. */
bool watch_start(Watch *watch, const char *dir, const char *own_dir, int out, List *env);
/* To be called several times a second, and when news is readable. */
void watch_tick(Watch *watch, bool has_event);
/* Sends all that is left, and removes the folder. */
void watch_finish(Watch *watch);
int watch_main(const char *own_dir);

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
    Watch watch;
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

/* harness.c. Each does nothing in a step that is no harness's. */

/* Before the environment is copied. */
void harness_prepare(const Run *run);
/* To be called often. Returns whether a test that shares the harness's process is late. */
bool harness_follow(Run *run, LiveInvocation *invocation);
void harness_end(Run *run, const LiveInvocation *invocation);

/* usage.c */

#define USAGE_MAX_MOUNTS 32

typedef struct {
    pid_t pid, parent;
    bool ours;      /* it is the step's; else the rest means nothing */
    int invocation; /* 0: of none */
    int threads;
    int64_t private_bytes, shared_bytes;
    int64_t first_seen_ms;
} ProcessUsage;

/* Starts zeroed but for the first three. */
typedef struct {
    pid_t root;       /* the step's first process */
    const char *mark; /* the step's; borrowed */
    bool is_sandboxed;
    ProcessUsage *all; /* every process of the machine, by pid */
    size_t count;
    int64_t file_bytes; /* in the sandbox's /dev/shm and the like */
    int mounts[USAGE_MAX_MOUNTS];
    int mount_count;
} Usage;

/* Quick, and too high where processes share pages. */
void usage_measure(Usage *usage);
/* Slow: makes that exact, by giving each process its share. */
void usage_divide_shared(const Usage *usage);

/* limits.c */

/* Starts zeroed. */
typedef struct {
    bool is_watching;
    int reports; /* a pipe from the watcher */
    Bytes unread;
} Limits;

/* For `run`, before any of the job's code: what the kernel can do for the step's limits. */
void limits_restrict_self(const Bytes *step);
/* For `work`: starts a child that enforces the step's limits, if it has any, until sweep_children
 * ends it. False with errno set on failure. */
bool limits_start(Limits *limits, const Bytes *step, const char *mark, pid_t root);
/* The limit for which that invocation was killed, or with 0 the whole step. Appends the records
 * that say so of an invocation. */
StopReason limits_take(Limits *limits, int invocation, Bytes *journal);
void limits_clear(Limits *limits);

/* called.c */

void called_send(Run *run, const LiveInvocation *invocation);

/* proof.c */

/* The step's script as the shell is to get it. The caller frees it. */
char *proof_script(const Run *run, const LiveInvocation *invocation);
/* After a script's end: how far it came, and the logs that fail_on and pass_on need. */
void proof_send(Run *run, const LiveInvocation *invocation);

/* automake.c */

/* Appends the name of the test that this process drives, if it is such a driver. */
void automake_add_running_test(pid_t pid, List *names);
/* The logs of the tests that failed. */
void automake_send_failed(Run *run, const LiveInvocation *invocation);
/* The names and logs of the tests that are running; make removes those logs when it is stopped. */
void automake_send_running(Run *run, const LiveInvocation *invocation);

/* state.c */

/* For files that another node makes; false with errno set. It lists ctl/, because NFS remembers for
 * 30 s or more that a name was absent, but checks a folder anew whenever that is opened. */
bool ctl_has(const char *name);
/* Whether a signal or the folder says so. */
bool work_must_end(void);
/* Whether the agent never came, or left because it was asked to. */
bool work_left_in_order(void);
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
