/* The record that each rank keeps in a mapped file: what the recorder writes, the agent copies and
 * parsers/launch reads. libc alone. docs/internals/recorder.md explains it.
 *
 * A record is written by the code under test, so whoever reads one trusts nothing in it. Its byte
 * order is that of the host; a record in the other order is refused as damaged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The folder for the records, as an absolute path. Without it the recorder only passes calls on. */
#define RECORD_DIR_VARIABLE "MPITALLY_RECORD_DIR"
/* A decimal seed, which turns on delays and unbuffered sends. */
#define RECORD_SHAKE_VARIABLE "MPITALLY_SHAKE"
/* A record's file is HOST.PID.TIME.rec, and has this name only once it can be read. */
#define RECORD_SUFFIX ".rec"

/* The recorder is linked with `-shared -fPIC -static-libgcc -Wl,--version-script=FILE -ldl
 * -pthread`, where FILE holds this text. */
#define RECORDER_VERSION_SCRIPT "MPITALLY { local: wrapper_*; };"

#define RECORD_MAGIC UINT64_C(0x313063657274706d) /* "mptrec01" */

/* A call that has lasted this long is taken to be blocked. */
#define RECORD_QUIET_MS 1000
/* A living rank advances `heartbeat` this often, up to the end of MPI_Finalize. */
#define RECORD_TICK_MS 100

#define RECORD_CALLS 2048 /* a ring; a power of two */
#define RECORD_REQUESTS 2048
#define RECORD_CHANNELS 2048
#define RECORD_PEERS 2048
#define RECORD_COMMS 512
#define RECORD_TYPES 512
#define RECORD_SITES 512 /* a ring; a power of two */
#define RECORD_TEXT (64 * 1024)
#define RECORD_ORIGIN_BYTES (16 * 1024)
#define RECORD_THREADS 16
#define RECORD_FRAMES 32
#define RECORD_RUNS 6

/* Values of a peer, a root or a tag that are the same under every MPI. */
#define RECORD_ANY (-1)
#define RECORD_NOBODY (-2)  /* MPI_PROC_NULL, or a side that the call does not have */
#define RECORD_UNKNOWN (-3) /* out of range, or in another launch */
#define RECORD_TAG_POST (-4)
#define RECORD_TAG_COMPLETE (-5)

/* Communicators, windows and files have ids on which their ranks agree. 0 is one that is unknown.
 */
#define RECORD_WORLD 1

typedef enum {
    PHASE_STARTING, /* in MPI_Init */
    PHASE_RUNNING,
    PHASE_FINALIZING,
    PHASE_FINALIZED,
} RecordPhase;

typedef enum {
    END_NONE, /* it still runs, or it was killed */
    END_EXIT,
    END_SIGNAL,
    END_ABORT,
    END_REFUSED, /* MPI raised an error, and the call did not return */
    END_STOPPED, /* it was asked to stop, and did */
} RecordEnd;

/* What a record does not show. */
enum {
    GAP_TRAFFIC = 1 << 0,   /* messages or collectives may have gone uncounted */
    GAP_OUTSIDERS = 1 << 1, /* it is connected to another launch */
    GAP_ORDER = 1 << 2,     /* threads made calls at the same time */
    GAP_REQUESTS = 1 << 3,  /* a wait may have been credited to the wrong one of several sends */
};

/* Flags of a call. */
enum {
    CALL_RETURNED = 1 << 0,
    CALL_FAILED = 1 << 1,     /* it returned an error */
    CALL_ANY_SOURCE = 1 << 2, /* as it was posted; recv.peer becomes the sender */
    CALL_ANY_TAG = 1 << 3,
    CALL_CANCELLED = 1 << 4,
    CALL_IN_PLACE = 1 << 5,
    CALL_OPAQUE = 1 << 6,     /* it involves a request or a communicator that is not known */
    CALL_EMPTY = 1 << 7,      /* a test or a probe that found nothing */
    CALL_UNBUFFERED = 1 << 8, /* shake made this send synchronous */
    CALL_EXCLUSIVE = 1 << 9,  /* a lock */
    CALL_BY_START = 1 << 10,  /* MPI_Start began it */
    /* The type at the target is predefined, or that of a plain receive, whose send.count is
     * then the address of its buffer. */
    CALL_PREDEFINED = 1 << 11,
};

typedef struct {
    int64_t count; /* a weighted sum of bytes, where the call takes a count for each rank */
    int32_t peer;  /* a rank of the world; in a collective, send.peer is the root as it was given */
    int32_t tag;
} RecordSide;

typedef struct {
    uint64_t comm;
    RecordSide send, recv;
    uint32_t number; /* counts this rank's calls from 1 */
    uint32_t site;   /* 0 if unknown */
    /* Counts the collectives of comm, or the sends of a channel, from 1. In a one-sided access it
     * is the displacement. */
    uint32_t ordinal;
    uint32_t done; /* the number of the call that completed it; 0 while it is pending */
    uint16_t send_type, recv_type; /* index + 1 in types; 0 if unknown */
    uint16_t flags;
    uint8_t function; /* a RecordFunction */
    uint8_t op;       /* a RecordOp */
} RecordCall;

typedef enum { REQUEST_FREE, REQUEST_INACTIVE, REQUEST_PENDING } RecordRequestState;

/* A nonblocking operation, a lock that is held, or one peer of an open epoch. */
typedef struct {
    RecordCall call;
    uint32_t state;
    uint32_t waiter; /* the number of the latest call that waited for it */
} RecordRequest;

/* All messages ever, between this rank and one peer, with one tag, on one communicator. */
typedef struct {
    uint64_t comm;
    int32_t peer, tag;
    uint32_t sent, received;
    uint32_t send_site;
    uint32_t send_function;
} RecordChannel;

/* The messages for which the table of channels had no room. */
typedef struct {
    uint32_t sent, received;
    uint64_t sent_digest, received_digest; /* sums of record_channel_digest */
} RecordPeer;

typedef enum { COMM_INTRA, COMM_INTER, COMM_WINDOW, COMM_FILE } RecordCommKind;

typedef struct {
    uint64_t id;
    uint64_t digest;                   /* of the function, root and operation of each collective */
    int64_t window_bytes, window_unit; /* -1 if unknown */
    uint32_t collectives;
    int32_t rank, size; /* the size counts both groups of an intercommunicator */
    uint32_t site;      /* where it was made */
    uint32_t name;      /* in text */
    uint8_t kind, function, freed, unused;
} RecordComm;

/* The unit of which a type's signature is a multiple. A call's count is in such units. */
typedef struct {
    struct {
        uint32_t count;
        uint16_t basic; /* a RecordBasic */
        uint16_t bytes;
    } runs[RECORD_RUNS];
    uint32_t run_count;
    uint32_t bytes;
} RecordType;

/* Native code has a module and an address as its ELF file counts them, within the instruction.
 * Python has a file, a function and a line. Names are offsets in text. */
typedef struct {
    uint32_t file, function, position;
} RecordFrame;

typedef struct {
    uint32_t id;   /* it is in slot (id - 1) % RECORD_SITES until a later site takes that */
    uint32_t test; /* in text: PYTEST_CURRENT_TEST, for a call from Python */
    uint32_t frame_count;
    RecordFrame frames[RECORD_FRAMES]; /* the innermost first */
} RecordSite;

typedef enum {
    TABLE_CALLS,
    TABLE_REQUESTS,
    TABLE_CHANNELS,
    TABLE_PEERS,
    TABLE_COMMS,
    TABLE_TYPES,
    TABLE_SITES,
    TABLE_TEXT,
    TABLE_ORIGIN,
    TABLE_COUNT,
} RecordTable;

typedef struct {
    uint64_t magic;
    uint32_t changes;   /* advances when a call begins and when it returns */
    uint32_t last_call; /* its number */
    uint32_t used[TABLE_COUNT];
    uint32_t gaps;
    uint32_t in_call[RECORD_THREADS]; /* the numbers of calls that have not returned, or 0 */

    /* For quiet_ms, `changes` has been quiet_changes, and no thread could have made a call. */
    uint32_t quiet_changes, quiet_ms;
    uint32_t idle_ms; /* since `changes` last advanced, whatever threads there are */
    uint32_t heartbeat;

    int64_t started_us,
        ended_us; /* by the host's calendar clock; ended_us is the last sign of life */
    int32_t pid;
    int32_t rank, size;                   /* in MPI_COMM_WORLD; the launcher's word until then */
    int32_t launcher_rank, launcher_size; /* -1 and 0 without a launcher */
    uint32_t phase;
    char launch[160]; /* the same for the ranks that one launcher started together */

    uint32_t end;
    /* The status, the signal, or the code given to MPI_Abort. For END_REFUSED, 0 if MPI does not
     * blame the call: it may only have lost a peer. */
    int32_t end_code;
    char end_function[44]; /* the MPI function that it was in, if any */
    char end_reason[256];
    RecordSite end_site;
} RecordHead;

typedef struct {
    RecordHead head;
    RecordCall calls[RECORD_CALLS] __attribute__((aligned(64)));
    RecordRequest requests[RECORD_REQUESTS];
    RecordChannel channels[RECORD_CHANNELS];
    RecordPeer peers[RECORD_PEERS];
    RecordComm comms[RECORD_COMMS];
    RecordType types[RECORD_TYPES];
    RecordSite sites[RECORD_SITES];
    char text[RECORD_TEXT];           /* strings; the one at offset 0 is empty */
    char origin[RECORD_ORIGIN_BYTES]; /* strings of the form key=value */
} RecordFile;

typedef struct {
    size_t offset, item_bytes, capacity;
} RecordTableShape;

#define RECORD_SHAPE(member)                                                                       \
    {                                                                                              \
        offsetof(RecordFile, member), sizeof(((RecordFile *)0)->member[0]),                        \
            sizeof(((RecordFile *)0)->member) / sizeof(((RecordFile *)0)->member[0])               \
    }

__attribute__((unused)) static inline RecordTableShape record_table_shape(int table)
{
    static const RecordTableShape shapes[TABLE_COUNT] = {
        RECORD_SHAPE(calls), RECORD_SHAPE(requests), RECORD_SHAPE(channels),
        RECORD_SHAPE(peers), RECORD_SHAPE(comms),    RECORD_SHAPE(types),
        RECORD_SHAPE(sites), RECORD_SHAPE(text),     RECORD_SHAPE(origin),
    };
    return shapes[table];
}

/* Whether the rank has been blocked for long enough to be part of a deadlock. */
static inline bool record_is_quiet(const RecordHead *head)
{
    return head->quiet_changes == head->changes && head->quiet_ms >= RECORD_QUIET_MS;
}

/* Ids are made from small numbers with this, so it has no fixed point among them. */
static inline uint64_t record_mix(uint64_t digest, uint64_t value)
{
    digest = (digest + UINT64_C(0x2545f4914f6cdd1d)) * UINT64_C(0x9e3779b97f4a7c15);
    digest = (digest ^ (digest >> 32) ^ value) * UINT64_C(0xd6e8feb86659fd93);
    return digest ^ (digest >> 29);
}

static inline uint64_t record_channel_digest(uint64_t comm, int32_t tag)
{
    return record_mix(record_mix(0, comm), (uint32_t)tag);
}
