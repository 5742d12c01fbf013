/* Reads the records that ranks leave, groups them into launches, and says what they prove.
 * Pure: bytes in, structures out. Every string here comes from the code under test; it is valid
 * UTF-8 without control characters, and must still be escaped where it leaves. */
#pragma once

#include <glib.h>

typedef struct {
    const char *file;     /* an executable or a shared library; or a Python source file */
    const char *function; /* Python only, else NULL */
    guint64 address;      /* native only: as addr2line takes it, and within the instruction */
    int line;             /* Python only */
} LaunchFrame;

/* The innermost frame in the project's own code. Each string may be NULL. */
typedef struct {
    char *file;
    int line;
    char *function;
    char *library_call; /* what that frame calls, such as H5Dwrite, unless it is MPI itself */
} LaunchPlace;

/* Fills a zeroed place, with strings from g_malloc, from frames that are listed innermost first.
 * To look up all addresses at once, diagnose first with a resolver that only collects them. */
typedef void (*LaunchResolver)(const LaunchFrame *frames, guint count, LaunchPlace *place,
                               gpointer data);

typedef struct {
    char *function;  /* MPI_Recv */
    char *arguments; /* "from rank 0, tag 42, 1 MPI_INT, on MPI_COMM_WORLD"; may be empty */
    gboolean returned;
    GArray *frames; /* LaunchFrame; may be empty */
    char *test;     /* PYTEST_CURRENT_TEST at a call from Python, or NULL */
} LaunchCall;

typedef enum {
    ENDING_NONE,    /* it still runs, or something killed it */
    ENDING_EXIT,    /* code is its status */
    ENDING_SIGNAL,  /* it crashed; code is the signal */
    ENDING_ABORT,   /* code is what it gave to MPI_Abort, which may be 0 */
    ENDING_REFUSED, /* MPI refused a call and ended it */
    ENDING_STOPPED, /* after record_ask_to_stop */
} LaunchEnding;

typedef struct {
    int pid; /* as the rank sees it, which may be in a namespace */
    char **argv;
    char *cwd;
} LaunchProcess;

typedef struct RankRecord RankRecord;

typedef struct {
    int rank;   /* in the world; under the wrong launcher, as the launcher counts */
    char *name; /* as given to launch_set_add */
    char *host;
    gint64 started_us,
        ended_us;         /* by its host's calendar clock; the latter is its last sign of life */
    GPtrArray *processes; /* LaunchProcess: the rank itself */
    char **variables;     /* NAME=value: PYTEST_CURRENT_TEST, MPITALLY_{ANCESTOR,TEST,MARK} */
    char *library;        /* the path of its MPI library, or NULL */
    guint32 call_count;   /* of the calls that it began */
    gboolean finalized;   /* MPI_Finalize returned */
    LaunchEnding ending;
    int code;
    char *ending_function; /* the MPI function in which it ended, or NULL */
    char *reason;          /* the text of a failed assert, or why MPI refused a call; or NULL */
    GArray *ending_frames; /* LaunchFrame; may be empty */
    RankRecord *record;    /* private */
} LaunchRank;

typedef struct {
    int size;         /* how many ranks there should be */
    GPtrArray *ranks; /* LaunchRank, ascending and never empty; those not seen are left out */
    gint64 started_us, ended_us;
} Launch;

typedef struct LaunchSet LaunchSet;

LaunchSet *launch_set_new(void);
/* Adds a record as record_pack gives it, in place of any earlier one of that name. Returns FALSE
 * for a damaged one, whose rank then counts as not seen. */
gboolean launch_set_add(LaunchSet *set, const char *name, const void *bytes, gsize length);
void launch_set_remove(LaunchSet *set, const char *name);
/* Borrowed, with all that it holds, until the set is changed: each Launch, the earliest first. */
const GPtrArray *launch_set_launches(LaunchSet *set);
/* Accepts NULL. */
void launch_set_free(LaunchSet *set);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LaunchSet, launch_set_free)

/* Borrowed: the first rank that crashed, aborted, was refused a call, or exited with a status other
 * than 0 or before MPI_Finalize; or NULL. One that may only have lost a peer comes last. */
const LaunchRank *launch_first_failure(const Launch *launch);

/* The rank's latest calls, the oldest first, as LaunchCall. The caller frees the array; the names
 * in the frames are borrowed from the set. */
GPtrArray *launch_rank_last_calls(const LaunchRank *rank, guint at_most);

typedef enum {
    LAUNCH_DEADLOCK,
    LAUNCH_STUCK,
    LAUNCH_MISMATCH,
    LAUNCH_INVALID_ARGUMENT,
    LAUNCH_UNMATCHED,
    LAUNCH_NEEDS_BUFFERING,
    LAUNCH_WRONG_LAUNCHER,
} LaunchDiagnosisKind;

/* The name in JSON, such as "needs_buffering". */
const char *launch_diagnosis_kind_name(LaunchDiagnosisKind kind);

typedef struct {
    GArray *ranks;  /* int, ascending */
    char *function; /* MPI_Recv */
    LaunchPlace place;
    char *test; /* as in LaunchCall */
} LaunchDiagnosisCall;

typedef struct {
    LaunchDiagnosisKind kind;
    char *text;           /* one sentence, without a capital or a full stop */
    GPtrArray *calls;     /* LaunchDiagnosisCall, the most telling first; may be empty */
    gboolean calls_match; /* stuck: the calls match, and it is the library that does not finish */
} LaunchDiagnosis;

typedef enum {
    LAUNCH_RUNNING,   /* only a deadlock is looked for */
    LAUNCH_ENDED,     /* by itself, or after a proven deadlock */
    LAUNCH_TIMED_OUT, /* a time-out, ours or the harness's, ended it or is about to */
} LaunchState;

/* Returns the LaunchDiagnosis list, the most telling first, which the caller frees. It borrows
 * nothing. resolver may be NULL.
 *
 * A deadlock is proven by one copy of each record, whenever each was taken. An ended launch whose
 * ranks were all killed in the middle, none having failed, is treated as timed out. */
GPtrArray *launch_diagnose(const Launch *launch, LaunchState state, LaunchResolver resolver,
                           gpointer data);
