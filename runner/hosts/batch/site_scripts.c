/* The host of kind batch: any batch system, through the site's scripts submit, query and cancel. A
 * job whose id was lost cannot be found again, so it is made to do nothing, and another is
 * submitted. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/text.h"
#include "runner/hosts/batch/queue.h"
#include "runner/hosts/transport/ssh.h"

/* What a lost reply looks like is not known for every system, so a refusal is tried again too. */
#define MAX_REFUSALS 3
#define MAX_SHOWN_CHARS 300

EMBED(site_scripts_text, "runner/hosts/batch/site_scripts.sh");
EMBED(batch_job_text, "runner/hosts/batch/batch_job.sh");

static char *job_name(const Host *host)
{
    return g_strconcat("mpitally-", host->request->id, NULL);
}

static gboolean call_site(Host *host, const char *action, const char *input, HostReply *reply,
                          GError **error)
{
    const BatchSpec *batch = &host->spec->batch;
    g_autoptr(GString) script = ssh_script_new(host);
    g_autofree char *name = job_name(host);
    g_autofree char *ctl = g_build_filename(host->folder, "ctl", NULL);
    const char *const words[] = {
        action,        name,         ctl,          batch->dir ? batch->dir : "",
        batch->submit, batch->query, batch->cancel};

    g_string_append(script, "set --");
    for (gsize i = 0; i < G_N_ELEMENTS(words); i++)
        ssh_script_add_word(script, words[i]);
    g_string_append_printf(script, "\n%s", site_scripts_text);
    return queue_script(host, script->str, input, reply, error);
}

/* Fit to be shown; the caller frees it. NULL where the reply has no such line. */
static char *reply_value(const HostReply *reply, const char *key)
{
    g_auto(GStrv) lines = ssh_reply_lines(reply, key);
    g_autofree char *joined = g_strjoinv("; ", lines);

    return *lines ? text_line(joined, -1, MAX_SHOWN_CHARS) : NULL;
}

static gboolean site_submit(Host *host, G_GNUC_UNUSED gboolean again, GError **error)
{
    g_autofree char *name = job_name(host);
    const char *const settings[][2] = {{"name", name},
                                       {"agent", host->agent},
                                       {"folder", host->folder},
                                       {"sandbox", host->spec->sandbox.enabled ? "1" : ""}};
    g_autoptr(GString) job = g_string_new(NULL);
    g_auto(HostReply) reply = {0};

    for (gsize i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *value = g_shell_quote(settings[i][1]);
        g_string_append_printf(job, "%s=%s\n", settings[i][0], value);
    }
    g_string_append(job, batch_job_text);
    if (!call_site(host, "submit", job->str, &reply, error))
        return FALSE;
    if (reply.status == 0)
        return TRUE;

    g_autofree char *why = child_complaint(reply.err, "no reason was given");
    g_autofree char *failures = reply_value(&reply, "failures");
    gboolean may_pass = queue_complaint_may_pass(why) ||
                        (failures && g_ascii_strtoll(failures, NULL, 10) < MAX_REFUSALS);
    return host_fail(error, may_pass ? HOST_UNREACHABLE : HOST_UNFIT,
                     "the submit script failed: %s", why);
}

static void explain_ending(const HostReply *reply, QueueAnswer *answer)
{
    g_autofree char *log = reply_value(reply, "log");
    const char *reason = answer->reason ? answer->reason : log;

    if (g_strcmp0(answer->reason, "cancelled") == 0) {
        host_fail(&answer->ending, HOST_CANCELLED, "%s was cancelled", answer->job);
    } else if (answer->has_started) {
        host_fail(&answer->ending, HOST_SITE, "%s ended before its work was done%s%s", answer->job,
                  reason ? ": " : "", reason ? reason : "");
    } else {
        reason = log ? log : reason;
        host_fail(&answer->ending, HOST_SITE, "%s ended without starting the agent: %s",
                  answer->job,
                  reason ? reason : "was it cancelled, or do the nodes lack the workdir?");
    }
}

/* A word, and perhaps a reason. */
static gboolean read_state(const char *state, QueueAnswer *answer)
{
    static const char *const words[] = {
        [QUEUE_ENDED] = "ended", [QUEUE_WAITS] = "pending", [QUEUE_RUNS] = "running"};
    g_auto(GStrv) parts = g_strsplit(state, " ", 2);

    for (QueueStage stage = 0; *parts && stage < G_N_ELEMENTS(words); stage++) {
        if (!words[stage] || g_ascii_strcasecmp(parts[0], words[stage]) != 0)
            continue;
        answer->stage = stage;
        answer->reason = g_strdup(parts[1]);
        return TRUE;
    }
    return FALSE;
}

static gboolean site_query(Host *host, gboolean cancel, QueueAnswer *answer, GError **error)
{
    g_auto(HostReply) reply = {0};

    if (!call_site(host, cancel ? "cancel" : "query", NULL, &reply, error))
        return FALSE;

    g_autofree char *started = reply_value(&reply, "started");
    g_autofree char *id = reply_value(&reply, "id");
    g_autofree char *state = reply_value(&reply, "state");
    answer->has_started = started != NULL;
    answer->job = id ? g_strconcat("batch job ", id, NULL) : g_strdup("the batch job");
    if (!state)
        answer->complaint = child_complaint(reply.err, "the query script failed");
    else if (!read_state(state, answer))
        answer->complaint = g_strdup_printf(
            "the query script printed \"%s\", not pending, running or ended", state);
    else if (answer->stage == QUEUE_ENDED)
        explain_ending(&reply, answer);
    return TRUE;
}

static const BatchSystem site_system = {.queue = "the batch system's queue",
                                        .controller = "the batch system",
                                        .notes = "batch.json",
                                        .submit = site_submit,
                                        .query = site_query};

static gboolean batch_start(Host *host, GError **error)
{
    return queue_start(host, &site_system, error);
}

static gboolean batch_watch(Host *host, HostAgent *state, GError **error)
{
    return queue_watch(host, &site_system, state, error);
}

static gboolean batch_stop(Host *host, GError **error)
{
    return queue_stop(host, &site_system, error);
}

const HostOps host_batch = {
    .caps = {.needs_tree = TRUE,
             .can_retry = TRUE,
             .has_queue = TRUE,
             .remedy = "submit, query and cancel must work there; for a busy queue, raise "
                       "--timeout"},
    .command = queue_command,
    .prepare = ssh_prepare,
    .start = batch_start,
    .watch = batch_watch,
    .stop = batch_stop,
};
