/* What Slurm's answers mean. Nothing here runs a command. */
#pragma once

#include "runner/hosts/batch/queue.h"

/* The argument of squeue's -O that gives the lines for slurm_job_pick. */
#define SLURM_FIELDS "JobID:40,State:30,PreemptTime:30,TimeLimit:30,Reason:200"

/* In the order of their claim to be the job that has the agent. */
typedef enum {
    SLURM_ABSENT,
    SLURM_REVOKED, /* this cluster's copy of a job that a sibling cluster has started */
    SLURM_ENDED,
    SLURM_ENDING, /* Slurm does not say how until it is over */
    SLURM_WAITS,
    SLURM_RUNS,
} SlurmStage;

typedef struct {
    SlurmStage stage;
    char id[41];
    char state[31];
    char time_limit[31];
    char reason[201];
    gboolean preempted; /* it may still be running out its time of grace */
} SlurmJob;

/* The liveliest of the jobs on these lines. */
SlurmJob slurm_job_pick(char *const *lines);
/* Fills an empty answer. log is the end of the batch script's output, or empty. */
void slurm_job_answer(const SlurmJob *job, const char *log, QueueAnswer *answer);
