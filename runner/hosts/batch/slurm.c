/* The Slurm host: the agent is the batch script, so the build and all retries share one allocation.
 * A job is always sought by its name, which is known before sbatch answers and is never reused, as
 * an id is. Accounting is not needed. */
#include <string.h>

#include "mpitally/util/backoff.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/crash_point.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/hosts/batch/slurm_state.h"
#include "runner/hosts/transport/ssh.h"

#define COMMAND_TIMEOUT_MS 180000
/* Longer than the usual KillWait, after which Slurm kills what is left of a job. */
#define ENDING_TIMEOUT_MS 90000
/* A busy controller may still take in a request after its sender has given up. */
#define SETTLE_MS 2000

typedef struct {
    gint64 asked_ms;        /* monotonic; 0 until sbatch may have run. Kept in the build folder */
    gint64 silent_since_ms; /* monotonic; 0 while the controller answers */
    HostAgent last_seen;
    gboolean cut_short; /* by Slurm, and not by us */
} Slurm;

/* One look at the queue. */
typedef struct {
    SlurmJob job;
    char *log;
    char *complaint; /* where the controller did not answer; then the rest means nothing */
} SlurmQuery;

static void query_clear(SlurmQuery *query)
{
    g_clear_pointer(&query->log, g_free);
    g_clear_pointer(&query->complaint, g_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SlurmQuery, query_clear)

static Slurm *slurm_of(Host *host)
{
    if (!host->own) {
        g_autofree char *path = g_build_filename(host->dir, "slurm.json", NULL);
        g_autoptr(cJSON) notes = files_read_json(path, NULL);
        Slurm *slurm = g_new0(Slurm, 1);

        slurm->asked_ms = clock_steady_recall(json_int(notes, "asked_ms", 0));
        host->own = slurm;
    }
    return host->own;
}

static gboolean note_asking(Host *host, GError **error)
{
    g_autofree char *path = g_build_filename(host->dir, "slurm.json", NULL);
    g_autoptr(cJSON) notes = cJSON_CreateObject();

    slurm_of(host)->asked_ms = clock_steady_ms();
    json_add_int(notes, "asked_ms", slurm_of(host)->asked_ms);
    return files_write_json(path, notes, error);
}

static GStrv slurm_command(Host *host, const char *script)
{
    return host->spec->address ? ssh_command(host, script) : local_command(host, script);
}

/* Borrowed, or NULL: the cluster that the sbatch options name. */
static const char *cluster_of(const HostSpec *spec)
{
    for (char **option = spec->sbatch; *option; option++) {
        if (g_str_equal(*option, "-M") || g_str_equal(*option, "--clusters") ||
            g_str_equal(*option, "--cluster"))
            return option[1];
        if (g_str_has_prefix(*option, "-M"))
            return *option + 2;
        if (g_str_has_prefix(*option, "--clusters=") || g_str_has_prefix(*option, "--cluster="))
            return strchr(*option, '=') + 1;
    }
    return NULL;
}

/* Sets $name and $ctl, and defines `ours`, which lists the jobs of that name. */
static GString *script_new(const Host *host)
{
    GString *script = ssh_script_new(host);
    const char *cluster = cluster_of(host->spec);

    g_string_append(script, "set --");
    ssh_script_add_word(script, host->request->id);
    ssh_script_add_word(script, host->folder);
    ssh_script_add_word(script, cluster ? cluster : "");
    /* A user's habits for these commands would hide the job, or make them wait. */
    g_string_append(script,
                    "\nname=mpitally-$1 ctl=$2/ctl me=$(id -u)\n"
                    "[ -z \"$3\" ] || export SLURM_CLUSTERS=\"$3\"\n"
                    "unset SBATCH_WAIT SBATCH_ARRAY_INX SLURM_TIME_FORMAT $(env | sed -n "
                    "'s/^\\(SQUEUE_[A-Z_]*\\)=.*/\\1/p; s/^\\(SCANCEL_[A-Z_]*\\)=.*/\\1/p')\n"
                    "ours() { squeue -a -h -t all -u \"$me\" -n \"$name\" \"$@\"; }\n");
    return script;
}

/* first is a command to run beforehand, or empty. */
static gboolean look(Host *host, const char *first, SlurmQuery *query, GError **error)
{
    g_autoptr(GString) script = script_new(host);
    g_auto(HostReply) reply = {0};

    g_string_append_printf(script,
                           "%s\nlines=$(ours -O " SLURM_FIELDS ") || exit 1\n"
                           "printf '%%s\\n' \"$lines\" | sed 's/^/mpitally-job /'\n"
                           "tail -n 8 \"$ctl/slurm.log\" 2>/dev/null | sed 's/^/mpitally-log /'\n"
                           "echo 'mpitally-looked '\n",
                           first);
    query_clear(query);
    if (!host_script(host, script->str, NULL, COMMAND_TIMEOUT_MS, &reply, error))
        return FALSE;

    g_auto(GStrv) jobs = ssh_reply_lines(&reply, "job");
    g_auto(GStrv) log = ssh_reply_lines(&reply, "log");
    g_auto(GStrv) looked = ssh_reply_lines(&reply, "looked");
    query->job = slurm_job_pick(jobs);
    query->log = g_strjoinv("; ", log);
    query->complaint = *looked ? NULL : child_complaint(reply.err, "no reason was given");
    return TRUE;
}

/* The last value of an option counts, so what the caller appends is not the site's to change. */
static void add_sbatch(GString *script, const HostSpec *spec)
{
    g_string_append(script, "sbatch");
    for (char **option = spec->sbatch; *option; option++)
        ssh_script_add_word(script, *option);
}

/* Ends a batch script, and with it the sbatch command that reads it. */
static void add_agent(GString *script, const Host *host, const char *command)
{
    ssh_script_add_word(script, host->agent);
    ssh_script_add_word(script, command);
    ssh_script_add_word(script, host->folder);
    g_string_append(script, "\nEND\n");
}

static GString *submit_script(const Host *host, gboolean again)
{
    GString *script = script_new(host);

    /* The lock waits for an sbatch whose connection was cut. Not every file system has locks. */
    g_string_append(script, "cd \"$ctl\" && exec 9>>slurm.lock || exit 1\n"
                            "flock -w 120 9 2>/dev/null\n"
                            "[ ! -e slurm.sent ] && [ ! -e slurm.log ] || exit 0\n");
    if (again)
        g_string_append(script, "found=$(ours -o 'job %i') || exit 1\n"
                                "case $found in *'job '*) exit 0 ;; esac\n");
    add_sbatch(script, host->spec);
    g_string_append(script, " --job-name=\"$name\" --no-requeue --chdir=\"$ctl\" "
                            "--output=slurm.log --error=slurm.log 9>&- <<'END' || exit 1\n"
                            "#!/bin/sh\n");
    /* All ranks would run on the first node, and pass for a test of several. */
    if (host->spec->sandbox.enabled)
        g_string_append(script, "[ \"$SLURM_JOB_NUM_NODES\" = 1 ] || { echo 'a job over several "
                                "nodes cannot be sandboxed: set `sandbox: false`'; exit 1; }\n");
    g_string_append(script, "echo \"$SLURM_JOB_NUM_NODES $SLURM_JOB_NODELIST\" >slurm.nodes\nexec");
    add_agent(script, host, "work");
    g_string_append(script, ": >slurm.sent\n");
    return script;
}

static gboolean slurm_start(Host *host, GError **error)
{
    gboolean again = slurm_of(host)->asked_ms != 0;
    g_autoptr(GString) script = submit_script(host, again);
    g_auto(HostReply) reply = {0};

    if (again ? !host_wait(host, NULL, 0, SETTLE_MS, error) : !note_asking(host, error))
        return FALSE;
    crash_point();
    if (!host_script(host, script->str, NULL, COMMAND_TIMEOUT_MS, &reply, error))
        return FALSE;
    crash_point();
    if (reply.status == 0)
        return TRUE;

    g_autofree char *why = child_complaint(reply.err, "no reason was given");
    return host_fail(error, slurm_complaint_may_pass(why) ? HOST_UNREACHABLE : HOST_UNFIT,
                     "cannot submit to Slurm: %s", why);
}

/* Called while the controller does not answer. */
static gint64 silent_for_ms(Slurm *slurm)
{
    gint64 now_ms = clock_steady_ms();

    if (!slurm->silent_since_ms)
        slurm->silent_since_ms = now_ms;
    return now_ms - slurm->silent_since_ms;
}

/* A job runs on without its controller, and its results come through the folder. */
static gboolean wait_for_controller(Host *host, const char *complaint, GError **error)
{
    Slurm *slurm = slurm_of(host);
    g_autofree char *patience = text_duration(host->spec->lost_timeout_ms);

    if (silent_for_ms(slurm) > host->spec->lost_timeout_ms)
        return host_fail(error, HOST_UNFIT,
                         "Slurm's controller has not answered for %s (lost_timeout): %s", patience,
                         complaint);
    if (slurm->last_seen == HOST_AGENT_WAITS)
        host_progress(host, "waiting for Slurm's controller", NULL);
    return TRUE;
}

static gboolean keep_waiting(Host *host, const SlurmJob *job, GError **error)
{
    const char *reason = g_str_equal(job->reason, "None") ? "just submitted" : job->reason;
    g_autofree char *phase = g_strdup_printf("waiting in Slurm's queue (%s)", reason);
    g_autofree char *limit = text_duration(host->spec->queue_timeout_ms);

    if (slurm_of(host)->last_seen == HOST_AGENT_RUNS)
        return host_fail(error, HOST_SITE, "Slurm job %s was requeued", job->id);
    if (clock_steady_ms() - slurm_of(host)->asked_ms > host->spec->queue_timeout_ms)
        return host_fail(error, HOST_UNFIT,
                         "Slurm job %s was still in the queue after %s (queue_timeout): %s",
                         job->id, limit, job->reason);
    host_progress(host, phase, NULL);
    return TRUE;
}

/* Looks again, less and less often, while the job is at a stage from SLURM_ENDING to last. */
static gboolean look_past(Host *host, SlurmStage last, const char *first, SlurmQuery *query,
                          GError **error)
{
    gint64 deadline_ms = clock_steady_ms() + ENDING_TIMEOUT_MS;

    for (int looks = 1;; looks++) {
        if (!look(host, first, query, error))
            return FALSE;
        if (query->complaint || query->job.stage < SLURM_ENDING || query->job.stage > last ||
            clock_steady_ms() > deadline_ms)
            return TRUE;
        if (!host_wait(host, NULL, 0, backoff_delay_ms(looks, 50, 2000), error))
            return FALSE;
    }
}

static gboolean slurm_watch(Host *host, HostAgent *state, GError **error)
{
    Slurm *slurm = slurm_of(host);
    g_auto(SlurmQuery) query = {0};

    *state = slurm->last_seen;
    if (!look_past(host, SLURM_ENDING, "", &query, error))
        return FALSE;
    if (query.complaint)
        return wait_for_controller(host, query.complaint, error);
    slurm->silent_since_ms = 0;
    if (!slurm_job_check(&query.job, query.log, error)) {
        slurm->cut_short = !g_str_equal(query.job.state, "COMPLETED");
        return FALSE;
    }
    if (query.job.stage == SLURM_WAITS)
        return keep_waiting(host, &query.job, error);
    *state = slurm->last_seen = HOST_AGENT_RUNS;
    return TRUE;
}

/* A job that Slurm is ending can start nothing on its other nodes, and a killed agent cleans not
 * even its own. A small job of its own does so when they are free; nobody waits for it. After a
 * crash here it may be submitted twice, which does no harm. */
static gboolean sweep_later(Host *host, GError **error)
{
    g_autoptr(GString) script = script_new(host);
    g_auto(HostReply) reply = {0};

    g_string_append(script, "cd \"$ctl\" && read -r count nodes <slurm.nodes || exit 0\n"
                            "[ \"$count\" != 1 ] || [ ! -e gone ] || exit 0\n");
    add_sbatch(script, host->spec);
    g_string_append(script, " --job-name=\"$name-sweep\" --no-requeue --chdir=/ --output=/dev/null "
                            "--error=/dev/null --nodes=\"$count\" --nodelist=\"$nodes\" --time=2 "
                            "--deadline=now+1day <<'END' && rm slurm.nodes\n"
                            "#!/bin/sh\n"
                            "exec srun --mpi=none --ntasks=\"$SLURM_JOB_NUM_NODES\" "
                            "--ntasks-per-node=1");
    add_agent(script, host, "sweep");
    return host_script(host, script->str, NULL, COMMAND_TIMEOUT_MS, &reply, error);
}

static gboolean slurm_stop(Host *host, GError **error)
{
    Slurm *slurm = slurm_of(host);
    g_auto(SlurmQuery) query = {0};

    if (!slurm->asked_ms)
        return TRUE;
    if (!look_past(host, SLURM_RUNS, "scancel -u \"$me\" -n \"$name\" || exit 1", &query, error))
        return FALSE;
    if (!query.complaint)
        return !slurm->cut_short || sweep_later(host, error);
    /* Without the controller, a running job still ends with its agent, and a queued one can do
     * nothing once its folder is gone. So only the latter is worth some patience. */
    if (slurm->last_seen == HOST_AGENT_RUNS ||
        silent_for_ms(slurm) > host->spec->lost_timeout_ms / 2)
        return TRUE;
    return host_fail(error, HOST_UNREACHABLE, "cannot cancel the Slurm job: %s", query.complaint);
}

const HostOps host_slurm = {
    .caps = {.needs_tree = TRUE,
             .can_retry = TRUE,
             .has_queue = TRUE,
             .remedy =
                 "sbatch must work there with these options; for a busy queue, raise --timeout"},
    .command = slurm_command,
    .prepare = ssh_prepare,
    .start = slurm_start,
    .watch = slurm_watch,
    .stop = slurm_stop,
};
