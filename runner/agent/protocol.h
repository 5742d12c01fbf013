/* What the collector and the agent agree on. This header needs libc alone.
 *
 *   AGENT serve FOLDER   answers requests on standard input, until that ends
 *   AGENT work FOLDER    runs the folder's steps until it is told to stop. On SIGTERM it sweeps and
 *                        leaves, and the step that was running gets no end
 *   AGENT stacks FOLDER MARK, AGENT sweep FOLDER
 *                        for one node; `work` itself runs them on each node of a Slurm allocation
 *   AGENT watch FOLDER   for `mpitally parse`: prints the recorder's records until its input ends
 *
 * The agent's folder:
 *   ctl/NAME.step     what to run; one is put at a time
 *   ctl/NAME.journal  all that the step printed and did, as records. It only grows, and a step
 *                     that has one is never run again
 *   ctl/lock          held by the living agent;  ctl/started, ctl/gone: it came, it left
 *   ctl/stop          tells it to leave;  ctl/lease: when last a collector was there
 *   ctl/files/N       the snapshot of suite run N;  ctl/kept/: the kept builds in use
 *   work/ sources/ home/ tmp/ cache/ out/NAME/    the job's own, and so untrusted
 *
 * A step file is a list of KEY=VALUE, each ending in a NUL. Keys with a star may repeat.
 *   setup, env*             sourced first; NAME=VALUE
 *   script, test*           one invocation, or one for each test with $MPITALLY_TEST set
 *   program*                or else globs, an invocation for each file
 *   only*, pattern          selectors and a pattern, of the files to keep
 *   ranks                   start each invocation under $MPIEXEC
 *   cores, took*            run side by side (0: on all cores); "MS PATH" of earlier runs
 *   report*                 globs of files to send after each invocation
 *   send_called             send the scripts and makefiles that the script may run
 *   test_logs               send the logs of automake's failed and hung tests
 *   record                  preload the recorder, and send its records. Copies of programs that
 *                           the step builds stay in programs/ until the next such step
 *   lease_s                 how long to wait afterwards for a sign of the collector
 *   timeout_ms, unit_timeout_ms, stall_ms, log_limit
 *   memory, processes, slots  the host's limits for a job, and how many jobs it runs
 *   outside                 start in ctl/, not in the tree
 *   sandbox, network, read*, write*, device*, hide*, cache, cache_at
 *   reset, snapshot         first go back to the snapshot of that name; then take one (retry.c)
 *   cache_is_shared         other jobs may use that very cache
 *   kept                    first "start" from a kept build, "undo" that, or "keep" it (reuse.c)
 *   will_keep               this is the build's own step
 *
 * The settings of REQUEST_OPEN have the same form, and stay in ctl/keep (kept.c):
 *   all, dir                the folder of kept builds, and this host's within it
 *   limit, min_free         in bytes
 *   key, base_key           how the names of the builds that may serve begin
 *   max_age_s
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "mpitally/build_origin.h"

/* The first line that `serve` prints. A login script may have printed anything before it. */
#define AGENT_GREETING "mpitally-agent protocol 1\n"

/* Requests, replies and journals are all made of records: a head, then len bytes. */
#define RECORD_HEAD_BYTES 13
#define RECORD_MAX_BYTES (64 * 1024) /* in a journal */
/* What parts the words of a script, where they are searched for the names of files. */
#define CALLED_WORD_ENDS " \t\r\n\"'`;|&()<>=,"
#define REQUEST_MAX_BYTES (64 * 1024 * 1024) /* on the link */
#define AGENT_MAX_INVOCATIONS 5000000
/* The recorder, which lies beside the agent. */
#define RECORDER_LIBRARY "libmpitally-recorder.so"
/* In out/NAME/, or the folder of `watch`: the records of the ranks that are to stop, one a line. */
#define WATCH_STOPS_FILE "stop-ranks"
/* Ends a node's stacks where some were not taken. */
#define STACKS_CUT "\nno more stacks were taken: the limit is 512 processes and 2 minutes a node\n"
/* The values of the step's key "harness": what the script is (runner/harness/harness.h). Such a
 * step may also have file* ("NAME", a newline, its text), list_programs* and test_timeout_ms. */
#define HARNESS_LISTING "listing"
#define HARNESS_PROCESSES "processes"
#define HARNESS_ONE_PROCESS "one-process"
#define HARNESS_MAX_NOTES_BYTES (256 * 1024 * 1024)
/* Ends the output of a test that was stopped; its pid follows. */
#define TEST_STOPPED_LINE "mpitally: stopped at its test_timeout, pid "

typedef struct {
    int type;
    int32_t invocation; /* from 1; 0 is the step itself */
    int32_t rank;       /* -1: no rank's */
    uint32_t len;
} Record;

/* In a journal. Numbers in a body are decimal, with a space between them. */
enum {
    /* From the agent alone. */
    RECORD_BEGAN = 'B',  /* the time, in ms since the epoch; then the machine's name */
    RECORD_STACKS = 'K', /* part of what the stack tools printed; from inside, a request for that */
    RECORD_ALTERED = 'A', /* how the files of a retry are not as the first try found them */
    RECORD_ORIGIN = 'G',  /* BuildOrigin, where the files now come from a kept build */
    RECORD_END = 'Z',     /* Stop, exit status, ms; then any text */
    /* From inside the sandbox, and so no more to be trusted than a test's own word. */
    RECORD_ENTERED = 'E', /* the sandbox works */
    RECORD_READY = 'R',   /* setup worked */
    RECORD_PLANNED = 'P', /* an invocation that is to run, numbered in order: its program or test */
    RECORD_START = 'S',
    RECORD_OUTPUT = 'O',
    RECORD_STOP = 'T',      /* Stop: the invocation is about to be killed */
    RECORD_RANK = 'N',      /* RankState, exit code, signal, RANK_ flags */
    RECORD_FILE = 'F',      /* a path; its bytes follow */
    RECORD_DATA = 'D',      /* part of that file */
    RECORD_NOTES = 'W',     /* part of a harness's notes */
    RECORD_TEST_STOP = 'Q', /* the pid of the test whose stacks came before, or 0 if it ended */
    RECORD_MISSING = 'M',   /* why a file or a glob gave nothing; of the step, that glob */
    RECORD_TEST_LOG = 'L',  /* the path of a failed test's log, a NUL, its text */
    RECORD_RUNNING = 'U',   /* the name of an automake test that is about to be killed */
    RECORD_SHOWN = 'H',  /* the path of a log with passed tests' output, a NUL, some of its lines */
    RECORD_CALLED = 'c', /* a file that the script may run: its path, NUL, its text (called.c) */
    RECORD_SCRIPT = 'C', /* the fields of a ScriptEnd */
    RECORD_EXIT = 'X',   /* exit code, signal, ms: the invocation is over */
    RECORD_DONE = 'Y',   /* Stop: no further invocation will start */
    /* Of the recorder, from inside too. A body is a file's name; the parts before it are its bytes.
     */
    RECORD_WATCH_PART = '1',
    RECORD_WATCH_LIVE = '2',     /* the record of a rank whose launch stands still */
    RECORD_WATCH_OVER = '3',     /* the last record of a rank */
    RECORD_WATCH_ANCESTOR = '4', /* a note of recorder/ancestor.h */
    RECORD_WATCH_PROGRAM = '5',  /* a rank's program and a copy of it: two paths, each with a NUL */
    RECORD_WATCH_LOOKED = '6',   /* all that there is for now has been sent */
    RECORD_WATCH_ABSENT = '7',   /* this host has no recorder */
    RECORD_WATCH_VARIABLE = '8', /* from `watch`, before READY: NAME=VALUE for the command */
};

typedef enum {
    STOP_NONE,
    STOP_TIMEOUT,
    STOP_PROGRAM_TIMEOUT,
    STOP_STALL,
    STOP_LOG_LIMIT,
    STOP_DISK_FULL,
    STOP_FAULT, /* the agent could not do its part */
    STOP_MEMORY,
    STOP_PROCESSES,
    STOP_REASON_COUNT,
} StopReason;

typedef enum {
    RANK_NEVER_RAN,
    RANK_KILLED, /* by the launcher or by us */
    RANK_ENDED,  /* by itself */
} RankState;

/* What was seen of a rank's processes. */
enum {
    RANK_FOREIGN_MPI = 1,      /* their MPI library cannot talk to this launcher */
    RANK_SEVERAL_PROGRAMS = 2, /* more than one had an MPI library */
};

typedef struct {
    RankState state;
    int code, signal;
    int seen;
} RankEnd;

/* On the link. Each request gets REPLY_OK or REPLY_FAILED, the latter with a message. */
enum {
    REQUEST_OPEN = 'o',  /* settings: makes the folder. Reply: its free bytes, then its true path */
    REQUEST_START = 's', /* starts `work`, detached, unless that was ever done */
    REQUEST_PUT = 'p',   /* a step's name, a NUL, its file */
    REQUEST_FOLLOW =
        'f', /* "OFFSET WAIT_MS NAME". Reply: journal bytes, AGENT_ flags as invocation */
    REQUEST_DROP = 'd', /* a step's name: forgets it */
    REQUEST_STOP = 't', /* asks the agent to leave, waits, sweeps. "1": wait in spite of the lock */
    REQUEST_FETCH = 'g',      /* globs, each with a NUL. FILE, DATA and MISSING precede the reply */
    REQUEST_REMOVE = 'r',     /* removes the folder */
    REQUEST_STOP_RANKS = 'x', /* a step's name, a NUL, then lines for its WATCH_STOPS_FILE */
    REPLY_OK = 'k',
    REPLY_FAILED = 'e',
};

enum { AGENT_STARTED = 1, AGENT_LOCKED = 2, AGENT_GONE = 4 };

/* Little-endian, whatever the two machines are. */
static inline void record_encode(const Record *record, unsigned char head[RECORD_HEAD_BYTES])
{
    const uint32_t words[] = {(uint32_t)record->invocation, (uint32_t)record->rank, record->len};

    head[0] = (unsigned char)record->type;
    for (int i = 0; i < 12; i++)
        head[1 + i] = (unsigned char)(words[i / 4] >> (i % 4 * 8));
}

static inline Record record_decode(const void *bytes)
{
    const unsigned char *head = bytes;
    uint32_t words[3] = {0};

    for (int i = 0; i < 12; i++)
        words[i / 4] |= (uint32_t)head[1 + i] << (i % 4 * 8);
    return (Record){head[0], (int32_t)words[0], (int32_t)words[1], words[2]};
}
