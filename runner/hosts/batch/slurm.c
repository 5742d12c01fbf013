/* The Slurm host. A job is always sought by its name, which is known before sbatch answers and is
 * never reused, as an id is. Accounting is not needed. */
#include <string.h>

#include "runner/hosts/batch/slurm_state.h"
#include "runner/hosts/transport/ssh.h"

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
    g_string_append(
        script, "\nname=mpitally-$1 ctl=$2/ctl me=$(id -u)\n"
                "[ -z \"$3\" ] || export SLURM_CLUSTERS=\"$3\"\n"
                "unset SBATCH_WAIT SBATCH_ARRAY_INX SLURM_TIME_FORMAT $(env | sed -n "
                "'s/^\\(SQUEUE_[A-Z_]*\\)=.*/\\1/p; s/^\\(SCANCEL_[A-Z_]*\\)=.*/\\1/p')\n"
                "ours() { squeue -a --federation -h -t all -u \"$me\" -n \"$name\" \"$@\"; }\n");
    return script;
}

static gboolean slurm_query(Host *host, gboolean cancel, QueueAnswer *answer, GError **error)
{
    g_autoptr(GString) script = script_new(host);
    g_auto(HostReply) reply = {0};

    if (cancel)
        g_string_append(script, "scancel -u \"$me\" -n \"$name\" || exit 1\n");
    /* Over NFS, a file that was looked for too early stays hidden for a while. */
    g_string_append(script, "lines=$(ours -O " SLURM_FIELDS ") || exit 1\n"
                            "printf '%s\\n' \"$lines\" | sed 's/^/mpitally-job /'\n"
                            "ls \"$ctl\" | grep -qx slurm.log &&\n"
                            "  tail -n 8 \"$ctl/slurm.log\" | sed 's/^/mpitally-log /'\n"
                            "echo 'mpitally-looked '\n");
    if (!queue_script(host, script->str, NULL, &reply, error))
        return FALSE;

    g_auto(GStrv) jobs = ssh_reply_lines(&reply, "job");
    g_auto(GStrv) log_lines = ssh_reply_lines(&reply, "log");
    g_auto(GStrv) looked = ssh_reply_lines(&reply, "looked");
    g_autofree char *log = g_strjoinv("; ", log_lines);
    SlurmJob job = slurm_job_pick(jobs);
    if (*looked)
        slurm_job_answer(&job, log, answer);
    else
        answer->complaint = child_complaint(reply.err, "no reason was given");
    return TRUE;
}

/* Appends an sbatch command that submits a script of these lines and then the agent's command. The
 * last value of an option counts, so what the caller appends is not the site's to change. */
static void add_sbatch(GString *script, const Host *host, const char *lines, const char *command)
{
    g_autoptr(GString) job = g_string_new(lines);

    ssh_script_add_word(job, host->agent);
    ssh_script_add_word(job, command);
    ssh_script_add_word(job, host->folder);
    /* dash would drop the function `module` from the job's environment. */
    g_string_append(script, "printf '#!%s\\n%s\\n' \"${BASH:-/bin/sh}\"");
    ssh_script_add_word(script, job->str);
    g_string_append(script, " | sbatch");
    for (char **option = host->spec->sbatch; *option; option++)
        ssh_script_add_word(script, *option);
}

static GString *submit_script(const Host *host, gboolean again)
{
    GString *script = script_new(host);
    /* All ranks would run on the first node, and pass for a test of several. */
    g_autofree char *lines =
        g_strconcat(host->spec->sandbox.enabled
                        ? "[ \"$SLURM_JOB_NUM_NODES\" = 1 ] || { echo 'a job over several nodes "
                          "cannot be sandboxed: set `sandbox: false`'; exit 1; }\n"
                        : "",
                    "echo \"$SLURM_JOB_NUM_NODES $SLURM_JOB_NODELIST\" >slurm.nodes\nexec", NULL);

    /* The lock waits for an sbatch whose connection was cut. Not every file system has locks. */
    g_string_append(script, "cd \"$ctl\" && exec 9>>slurm.lock || exit 1\n"
                            "flock -w 120 9 2>/dev/null\n"
                            "ls | grep -qx -e slurm.sent -e slurm.log && exit 0\n");
    if (again)
        g_string_append(script, "found=$(ours -o 'job %i') || exit 1\n"
                                "case $found in *'job '*) exit 0 ;; esac\n");
    add_sbatch(script, host, lines, "work");
    g_string_append(script, " --job-name=\"$name\" --no-requeue --chdir=\"$ctl\" "
                            "--output=slurm.log --error=slurm.log 9>&- || exit 1\n"
                            ": >slurm.sent\n");
    return script;
}

static gboolean slurm_submit(Host *host, gboolean again, GError **error)
{
    g_autoptr(GString) script = submit_script(host, again);
    g_auto(HostReply) reply = {0};

    if (!queue_script(host, script->str, NULL, &reply, error))
        return FALSE;
    if (reply.status == 0)
        return TRUE;

    g_autofree char *why = child_complaint(reply.err, "no reason was given");
    return host_fail(error, queue_complaint_may_pass(why) ? HOST_UNREACHABLE : HOST_UNFIT,
                     "cannot submit to Slurm: %s", why);
}

/* A job that Slurm is ending can start nothing on its other nodes, and a killed agent cleans not
 * even its own. A small job of its own does so when they are free; nobody waits for it. After a
 * crash here it may be submitted twice, which does no harm. sweep.due keeps the folder's path from
 * being used again for a kept build, whose processes the sweep would take for this job's. */
static gboolean slurm_sweep(Host *host, GError **error)
{
    g_autoptr(GString) script = script_new(host);
    g_auto(HostReply) reply = {0};

    g_string_append(script, "cd \"$ctl\" && read -r count nodes <slurm.nodes || exit 0\n"
                            "[ \"$count\" != 1 ] || [ ! -e gone ] || exit 0\n"
                            ": >sweep.due\n");
    add_sbatch(script, host,
               "exec srun --mpi=none --ntasks=\"$SLURM_JOB_NUM_NODES\" --ntasks-per-node=1",
               "sweep");
    g_string_append(script, " --job-name=\"$name-sweep\" --no-requeue --chdir=/ --output=/dev/null "
                            "--error=/dev/null --nodes=\"$count\" --nodelist=\"$nodes\" --time=2 "
                            "--deadline=now+1day && rm slurm.nodes\n");
    return queue_script(host, script->str, NULL, &reply, error);
}

static const BatchSystem slurm = {.queue = "Slurm's queue",
                                  .controller = "Slurm's controller",
                                  .notes = "slurm.json",
                                  .submit = slurm_submit,
                                  .query = slurm_query,
                                  .sweep = slurm_sweep};

static gboolean slurm_start(Host *host, GError **error)
{
    return queue_start(host, &slurm, error);
}

static gboolean slurm_watch(Host *host, HostAgent *state, GError **error)
{
    return queue_watch(host, &slurm, state, error);
}

static gboolean slurm_stop(Host *host, GError **error)
{
    return queue_stop(host, &slurm, error);
}

const HostOps host_slurm = {
    .caps = {.needs_tree = TRUE,
             .can_retry = TRUE,
             .has_queue = TRUE,
             .remedy =
                 "sbatch must work there with these options; for a busy queue, raise --timeout"},
    .command = queue_command,
    .prepare = ssh_prepare,
    .start = slurm_start,
    .watch = slurm_watch,
    .stop = slurm_stop,
};
