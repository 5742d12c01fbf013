/* What all batch systems share: a submission whose reply may be lost, the wait in the queue,
 * outages and cancelling. The agent is the batch job, so the build and all retries share one
 * allocation. */
#pragma once

#include "runner/hosts/host.h"

typedef enum {
    QUEUE_ENDED,
    QUEUE_ENDING, /* the system does not say how until it is over */
    QUEUE_WAITS,
    QUEUE_RUNS,
} QueueStage;

/* One answer about our job. All is owned. */
typedef struct {
    char *complaint; /* where the system did not answer; then only has_started means anything */
    QueueStage stage;
    char *job;            /* "Slurm job 7" */
    char *reason;         /* for the wait, or NULL */
    GError *ending;       /* the HOST_ERROR that it comes to; NULL while it runs or may yet */
    gboolean cut_short;   /* by the system, and not by the agent's leaving */
    gboolean has_started; /* the folder shows that the agent did */
} QueueAnswer;

void queue_answer_clear(QueueAnswer *answer);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueueAnswer, queue_answer_clear)

/* Each call fails where the machine that has the system's commands is out of reach. */
typedef struct {
    const char *queue;      /* "Slurm's queue" */
    const char *controller; /* what answers */
    const char *notes;      /* the name of a file in the build folder */
    /* With again, an earlier call may have worked, and two agents must not both run. Fails with
     * HOST_UNREACHABLE to be called again. */
    gboolean (*submit)(Host *host, gboolean again, GError **error);
    /* With cancel, first tells the system to end the job. */
    gboolean (*query)(Host *host, gboolean cancel, QueueAnswer *answer, GError **error);
    /* Cleans the nodes of a job that was cut short. May be NULL. */
    gboolean (*sweep)(Host *host, GError **error);
} BatchSystem;

/* The operations of the same names in HostOps. They keep their state in host->own. */
GStrv queue_command(Host *host, const char *script);
gboolean queue_start(Host *host, const BatchSystem *system, GError **error);
gboolean queue_watch(Host *host, const BatchSystem *system, HostAgent *state, GError **error);
gboolean queue_stop(Host *host, const BatchSystem *system, GError **error);

/* host_script, with the time that a batch system's command gets. */
gboolean queue_script(Host *host, const char *script, const char *input, HostReply *reply,
                      GError **error);
/* Whether what a command complained of may pass, and what it asked for may have been done. */
gboolean queue_complaint_may_pass(const char *complaint);
