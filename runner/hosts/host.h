/* Hosts: one row of operations for each kind. The collector knows only run and end. Hosts with an
 * agent share those two (runner/agent_client/session.c), and differ in how a script gets there and
 * how the agent is started. The collector may die at any moment, so every operation must be safe to
 * repeat. */
#pragma once

#include "mpitally/build_dir.h"

#define HOST_ERROR (host_error_quark())

/* An error of any other domain counts as HOST_UNFIT. */
typedef enum {
    /* May pass. With an agent the operation is repeated: a few times before the agent was started,
     * and for lost_timeout_ms after. Then, and when it comes out of run, it is HOST_UNFIT. */
    HOST_UNREACHABLE,
    HOST_UNFIT,       /* becomes OUTCOME_HOST_ERROR */
    HOST_SITE,        /* becomes OUTCOME_SITE_ERROR */
    HOST_CANCELLED,   /* becomes OUTCOME_CANCELLED */
    HOST_INTERRUPTED, /* from host_wait: the collector must leave now. Only pass it up. */
} HostError;

typedef struct HostOps HostOps;

typedef struct {
    const HostOps *ops;
    const BuildRequest *request;
    const HostSpec *spec; /* the request's */
    const char *dir;      /* the build folder on this machine; a kind keeps its notes there */
    char *keep_dir;       /* on this machine, for what outlives a job: STATE/hosts/NAME; exists */
    /* Absolute paths on the host, set by prepare and freed by the collector. */
    char *base;   /* holds cache/, and jobs/ unless folder is set */
    char *agent;  /* the agent's program */
    char *folder; /* the agent's folder; where prepare leaves it NULL, BASE/jobs/ID */
    gpointer own; /* the kind's own, freed with g_free */
    /* The rest is the collector's. */
    int news_fd;       /* the scheduler's pipe, or -1 */
    gboolean ending;   /* in end, where a cancel no longer interrupts */
    gboolean ran_full; /* a step met a full disk; its agent may have made room since */
    int number;
    struct AgentSession *session;
} Host;

/* What watch sees of a queued agent. */
typedef enum { HOST_AGENT_WAITS, HOST_AGENT_RUNS } HostAgent;

struct HostOps {
    /* Carries out a suite run (NULL for the build), picking it up where an earlier collector left
     * it, and keeps the log at build_dir_log_path(dir, host->number, NULL, -1). NULL with error set
     * otherwise. */
    CollectorResult *(*run)(Host *host, const SuiteRequest *suite_run, GError **error);
    /* Stops whatever runs and leaves nothing on the host. It is called after any ending, also when
     * run never was. The job ends even if this fails, unless with HOST_INTERRUPTED. */
    gboolean (*end)(Host *host, gboolean keep_artifacts, GError **error);

    /* The rest is for kinds whose run and end are session_run and session_end. */

    /* The argument vector, which the caller frees, that runs a POSIX sh script on the host with our
     * standard streams. Exit status 255 is taken as HOST_UNREACHABLE. */
    GStrv (*command)(Host *host, const char *script);
    /* Sets base and agent, installing the agent if need be. Called before anything else, until it
     * has worked once in this process. */
    gboolean (*prepare)(Host *host, GError **error);
    /* Optional: has `AGENT work FOLDER` run in the foreground somewhere, once the tree is in
     * place. It is repeated until one call was seen to work. A second agent on a folder does
     * nothing. Without it the agent is started detached, and its lock says whether it lives. */
    gboolean (*start)(Host *host, GError **error);
    /* Goes with start, and replaces the lock. Called about once a second at first and every 15 s
     * at least, while the job is silent, and after each step that ended badly. May call
     * host_progress while the agent waits. Once the agent is gone, or is being stopped, it fails
     * with the error that says why; what the agent wrote until then is still read. */
    gboolean (*watch)(Host *host, HostAgent *state, GError **error);
    /* Goes with start: ends what that began, if anything, and waits for it. The agent has been
     * asked to leave by then. Its folder is removed afterwards. */
    gboolean (*stop)(Host *host, GError **error);
};

/* The row of a kind, from runner/hosts/table.c. */
const HostOps *host_ops(HostKind kind);

CollectorResult *session_run(Host *host, const SuiteRequest *suite_run, GError **error);
gboolean session_end(Host *host, gboolean keep_artifacts, GError **error);

GQuark host_error_quark(void);
/* Sets error and returns FALSE. */
gboolean host_fail(GError **error, HostError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* error may be NULL. */
gboolean host_was_interrupted(const GError *error);

/* Every wait goes through here. Waits until one of fds is ready (count may be 0) or the time is up;
 * revents tells which. Fails with HOST_CANCELLED or HOST_INTERRUPTED. */
gboolean host_wait(Host *host, GPollFD *fds, guint count, gint64 timeout_ms, GError **error);
/* Says what host->number is doing; counts may be NULL. */
void host_progress(Host *host, const char *phase, const guint counts[TEST_STATUS_COUNT]);

typedef struct {
    int status; /* as a shell gives it */
    char *out;  /* the last MiB of each at most; never NULL after a call that worked */
    char *err;
} HostReply;

/* Runs a script through command, without the daemon's secrets in its environment; input may be
 * NULL. A status other than 255 is no failure. Past timeout_ms it is HOST_UNREACHABLE. */
gboolean host_script(Host *host, const char *script, const char *input, gint64 timeout_ms,
                     HostReply *reply, GError **error);
void host_reply_clear(HostReply *reply);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostReply, host_reply_clear)

/* The local host's command, for a Slurm host without an address. */
GStrv local_command(Host *host, const char *script);
/* The agent that came with this program, which the caller frees; or NULL with error set. */
char *local_agent_path(GError **error);
/* The whole agent as one C file: `cc -std=gnu99 -O2 -o AGENT -x c -` builds it. */
const char *agent_source(void);
