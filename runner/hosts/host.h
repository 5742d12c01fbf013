/* Hosts: one row of capabilities and operations for each kind. Kinds with an agent differ in how a
 * script gets there and how the agent is started; runner/agent_client does the rest. The collector
 * may die at any moment, so every operation must be safe to repeat. */
#pragma once

#include "mpitally/build_dir.h"
#include "mpitally/util/child.h"

#define HOST_ERROR (host_error_quark())

/* An error of any other domain counts as HOST_UNFIT. */
typedef enum {
    /* May pass. With an agent the operation is repeated: a few times before the agent was started,
     * and for lost_timeout_ms after. Then, and on a host without an agent, it is HOST_UNFIT. */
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
    int number;        /* of the suite run that is being answered; 0: the build */
    Suite *seen;       /* the tests of a suite run that the host's failure cut short, or NULL */
    struct AgentSession *session;
} Host;

/* What watch sees of a queued agent. */
typedef enum { HOST_AGENT_WAITS, HOST_AGENT_RUNS } HostAgent;

struct HostOps {
    HostCaps caps;

    /* With caps.runs_whole_job, these two are all. */

    /* Runs the job, picking it up where an earlier collector left it, and keeps the build's log.
     * NULL with error set otherwise. */
    CollectorResult *(*run_job)(Host *host, GError **error);
    /* Stops whatever runs. It is called after any ending, also when run_job never was. */
    gboolean (*stop_job)(Host *host, GError **error);

    /* The rest is for kinds with an agent; start, watch and stop go with caps.has_queue. */

    /* The argument vector, which the caller frees, that runs a POSIX sh script on the host with our
     * standard streams. Exit status 255 is taken as HOST_UNREACHABLE. */
    GStrv (*command)(Host *host, const char *script);
    /* Sets base and agent, installing the agent if need be. Called before anything else, until it
     * has worked once in this process. */
    gboolean (*prepare)(Host *host, GError **error);
    /* Has `AGENT work FOLDER` run in the foreground somewhere, once the tree is in
     * place. It is repeated until one call was seen to work. A second agent on a folder does
     * nothing. Without a queue the agent is started detached, and its lock says whether it lives.
     */
    gboolean (*start)(Host *host, GError **error);
    /* Replaces the lock. Called about once a second at first and every 15 s
     * at least, while the job is silent, and after each step that ended badly. May call
     * host_progress while the agent waits. Once the agent is gone, or is being stopped, it fails
     * with the error that says why; what the agent wrote until then is still read. */
    gboolean (*watch)(Host *host, HostAgent *state, GError **error);
    /* Ends what start began, if anything, and waits for it. The agent has been
     * asked to leave by then. Its folder is removed afterwards. */
    gboolean (*stop)(Host *host, GError **error);
};

/* The row of a kind, from runner/hosts/table.c. */
const HostOps *host_ops(HostKind kind);

/* STATE/hosts/NAME, which the caller frees. */
char *host_keep_dir(const char *state_dir, const HostSpec *spec);

GQuark host_error_quark(void);
/* Sets error and returns FALSE. */
gboolean host_fail(GError **error, HostError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* error may be NULL. */
gboolean host_was_interrupted(const GError *error);

/* Every wait goes through here. Waits until one of fds is ready (count may be 0) or the time is up;
 * revents tells which. Fails with HOST_CANCELLED or HOST_INTERRUPTED. */
gboolean host_wait(Host *host, GPollFD *fds, guint count, gint64 timeout_ms, GError **error);
/* Says what host->number is doing. */
void host_progress(Host *host, const char *phase);

typedef struct {
    int status; /* as a shell gives it */
    char *out;  /* the last MiB of each at most; never NULL after a call that worked */
    char *err;
} HostReply;

/* Runs a script through command, without the daemon's secrets in its environment; input may be
 * NULL. A status other than 255 is no failure. Past timeout_ms it is HOST_UNREACHABLE. */
gboolean host_script(Host *host, const char *script, const char *input, gint64 timeout_ms,
                     HostReply *reply, GError **error);
/* The same for a program on this machine. */
gboolean host_run(Host *host, char **argv, const char *input, gint64 timeout_ms, HostReply *reply,
                  GError **error);
void host_reply_clear(HostReply *reply);
/* Starts a program with three pipes and none of the daemon's secrets. It dies with the collector.
 */
Child *host_start_child(char **argv, GError **error);
/* Waits until some of its bytes have moved or the time is up. Fails only as host_wait does. */
gboolean host_pump(Host *host, Child *child, gint64 timeout_ms, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostReply, host_reply_clear)

/* The local host's command, for a batch system without an address. */
GStrv local_command(Host *host, const char *script);
/* The agent that came with this program, which the caller frees; or NULL with error set. */
char *local_agent_path(GError **error);
/* What to tell a user, given bubblewrap's complaint. The caller frees it. */
char *sandbox_describe_failure(const char *where, const char *cause);
/* The whole agent as one C file: `cc -std=gnu99 -O2 -o AGENT -x c -` builds it. */
const char *agent_source(void);
/* The same of the recorder, which is built as mpitally/record.h says. */
const char *recorder_source(void);
