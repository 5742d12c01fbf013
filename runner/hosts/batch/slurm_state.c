/* Turns a job's state into an ending. No state is a success: only the agent's journal can say that
 * tests passed, and Slurm gives exit code 0 even to a job whose node died. */
#include "runner/hosts/batch/slurm_state.h"

#include <stdio.h>
#include <string.h>

#include "mpitally/util/text.h"

static const char *const running[] = {"RUNNING", "RESIZING", "SIGNALING", "REVOKED", NULL};
static const char *const waiting[] = {"PENDING", "CONFIGURING", "POWER_UP_NODE", "RESV_DEL_HOLD",
                                      NULL};
static const char *const ending[] = {"COMPLETING", "STAGE_OUT", NULL};
/* These are over for us, though Slurm still holds them. */
static const char *const held[] = {"SUSPENDED",    "STOPPED",      "REQUEUED", "REQUEUE_FED",
                                   "REQUEUE_HOLD", "SPECIAL_EXIT", NULL};

/* The first row that fits counts. logged is what slurmstepd writes into the job's output, and is
 * all that is left once Slurm has forgotten the job. */
static const struct {
    const char *state;
    const char *logged;
    HostError code;
    const char *what;
} endings[] = {
    {"TIMEOUT", "DUE TO TIME LIMIT", HOST_SITE, "reached its time limit"},
    {"PREEMPTED", "DUE TO PREEMPTION", HOST_SITE, "was pre-empted"},
    {"NODE_FAIL", "DUE TO NODE FAILURE", HOST_SITE, "lost a node"},
    {"REQUEUED", "DUE TO JOB REQUEUE", HOST_SITE, "was requeued"},
    {"OUT_OF_MEMORY", "oom-kill", HOST_SITE, "ran out of memory"},
    {"OUT_OF_MEMORY", "oom_kill", HOST_SITE, "ran out of memory"}, /* from Slurm 23.02 */
    {"BOOT_FAIL", NULL, HOST_SITE, "got a node that did not boot"},
    {"DEADLINE", NULL, HOST_SITE, "reached its deadline"},
    {"SUSPENDED", NULL, HOST_SITE, "was suspended, which would falsify its time-outs"},
    {"CANCELLED", "CANCELLED AT", HOST_CANCELLED, "was cancelled"},
};

/* Reasons for which a job would wait until someone changes the cluster or the request. Two others
 * only look so: without accounting, Slurm 23.11 shows InvalidAccount on jobs that then run, and
 * PartitionNodeLimit also stands for nodes that are down. */
static const char *const hopeless[] = {"PartitionConfig",
                                       "PartitionTimeLimit",
                                       "BadConstraints",
                                       "InvalidQOS",
                                       "DependencyNeverSatisfied",
                                       "PerJobLimit",
                                       "QOSNotAllowed",
                                       "AccountNotAllowed",
                                       "requeued held",
                                       NULL};

static gboolean mentions_any(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words != NULL;
}

static SlurmStage stage_of(const char *state)
{
    if (g_str_equal(state, "REVOKED"))
        return SLURM_REVOKED;
    if (g_strv_contains(running, state) || g_strv_contains(held, state))
        return SLURM_RUNS;
    if (g_strv_contains(waiting, state))
        return SLURM_WAITS;
    return g_strv_contains(ending, state) ? SLURM_ENDING : SLURM_ENDED;
}

SlurmJob slurm_job_pick(char *const *lines)
{
    SlurmJob best = {0};

    for (char *const *line = lines; *line; line++) {
        g_autofree char *clean = text_clean(*line, -1);
        char preempt_time[31] = "";
        SlurmJob job = {0};

        if (sscanf(clean, "%40s %30s %30s %30s %200[ -~]", job.id, job.state, preempt_time,
                   job.time_limit, job.reason) < 4 ||
            !g_ascii_isdigit(*job.id))
            continue;
        g_strchomp(job.reason);
        job.preempted = g_ascii_isdigit(*preempt_time);
        job.stage = stage_of(job.state);
        if (job.stage > best.stage)
            best = job;
    }
    return best;
}

static gboolean explain(const SlurmJob *job, const char *name, const char *log, GError **error)
{
    gboolean told = job->stage != SLURM_ABSENT && job->stage != SLURM_ENDING;
    const char *state = job->preempted ? "PREEMPTED" : job->state;

    for (gsize i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (!g_str_equal(state, endings[i].state) &&
            (told || !endings[i].logged || !strstr(log, endings[i].logged)))
            continue;
        if (g_str_equal(endings[i].state, "TIMEOUT"))
            return host_fail(error, endings[i].code, "%s %s%s%s (--time in sbatch sets it)", name,
                             endings[i].what, *job->time_limit ? " of " : "", job->time_limit);
        return host_fail(error, endings[i].code, "%s %s", name, endings[i].what);
    }
    if (job->stage == SLURM_ABSENT)
        return host_fail(error, HOST_SITE, "Slurm has forgotten the job, which left no result");
    if (g_str_equal(job->reason, "JobLaunchFailure") || strstr(job->reason, "RaisedSignal:53"))
        return host_fail(error, HOST_UNFIT,
                         "%s could not start: can the nodes write to the workdir?", name);

    g_autofree char *words = text_line(log, -1, 300);
    return host_fail(error, HOST_SITE, "%s became %s before its work was done%s%s", name,
                     job->state, *words ? ": " : "", words);
}

void slurm_job_answer(const SlurmJob *job, const char *log, QueueAnswer *answer)
{
    static const QueueStage stages[] = {
        [SLURM_ABSENT] = QUEUE_ENDED,  [SLURM_REVOKED] = QUEUE_RUNS, [SLURM_ENDED] = QUEUE_ENDED,
        [SLURM_ENDING] = QUEUE_ENDING, [SLURM_WAITS] = QUEUE_WAITS,  [SLURM_RUNS] = QUEUE_RUNS};

    answer->stage = stages[job->stage];
    answer->job = *job->id ? g_strdup_printf("Slurm job %s", job->id) : g_strdup("the Slurm job");
    answer->reason = g_strdup(g_str_equal(job->reason, "None") ? "just submitted" : job->reason);
    answer->cut_short = !g_str_equal(job->state, "COMPLETED");
    if (job->stage == SLURM_WAITS) {
        if (mentions_any(job->reason, hopeless))
            host_fail(&answer->ending, HOST_UNFIT,
                      "%s can never start (%s): see the host's sbatch options", answer->job,
                      job->reason);
    } else if (!g_strv_contains(running, job->state) || job->preempted) {
        explain(job, answer->job, log, &answer->ending);
    }
}
