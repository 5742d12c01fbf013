/* Takes a job through any batch system's queue. No answer of the system's is a success: only the
 * agent's journal can say that tests passed. */
#include "runner/hosts/batch/queue.h"

#include <string.h>

#include "mpitally/util/backoff.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/crash_point.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/hosts/transport/ssh.h"

#define COMMAND_TIMEOUT_MS 180000
/* Longer than systems usually wait before they kill what is left of a job. */
#define ENDING_TIMEOUT_MS 90000
/* A busy controller may still take in a request after its sender has given up. */
#define SETTLE_MS 2000

typedef struct {
    const BatchSystem *system;
    gint64 asked_ms; /* monotonic; 0 until a job may have been submitted. Kept in the notes */
    gint64 silent_since_ms; /* monotonic; 0 while the controller answers */
    gboolean was_running;   /* by the system's word */
    gboolean has_started;   /* by that, or by the folder's */
    gboolean cut_short;
} Queue;

void queue_answer_clear(QueueAnswer *answer)
{
    g_free(answer->complaint);
    g_free(answer->job);
    g_free(answer->reason);
    g_clear_error(&answer->ending);
    *answer = (QueueAnswer){0};
}

static Queue *queue_of(Host *host, const BatchSystem *system)
{
    if (!host->own) {
        g_autofree char *path = g_build_filename(host->dir, system->notes, NULL);
        g_autoptr(cJSON) notes = files_read_json(path, NULL);
        Queue *queue = g_new0(Queue, 1);

        queue->system = system;
        queue->asked_ms = clock_steady_recall(json_int(notes, "asked_ms", 0));
        host->own = queue;
    }
    return host->own;
}

GStrv queue_command(Host *host, const char *script)
{
    return host->spec->address ? ssh_command(host, script) : local_command(host, script);
}

gboolean queue_script(Host *host, const char *script, const char *input, HostReply *reply,
                      GError **error)
{
    return host_script(host, script, input, COMMAND_TIMEOUT_MS, reply, error);
}

gboolean queue_complaint_may_pass(const char *complaint)
{
    return g_regex_match_simple(
        "unable to (contact|connect)|(cannot|can't|could not) connect|timed out|zero bytes|"
        "temporarily|connection re|standby mode|communication|commlib|transport endpoint|"
        "unexpected message|try again|not responding",
        complaint, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gboolean note_asking(const Host *host, Queue *queue, GError **error)
{
    g_autofree char *path = g_build_filename(host->dir, queue->system->notes, NULL);
    g_autoptr(cJSON) notes = cJSON_CreateObject();

    queue->asked_ms = clock_steady_ms();
    json_add_int(notes, "asked_ms", queue->asked_ms);
    return files_write_json(path, notes, error);
}

gboolean queue_start(Host *host, const BatchSystem *system, GError **error)
{
    Queue *queue = queue_of(host, system);
    gboolean again = queue->asked_ms != 0;

    if (again ? !host_wait(host, NULL, 0, SETTLE_MS, error) : !note_asking(host, queue, error))
        return FALSE;
    crash_point();
    gboolean submitted = system->submit(host, again, error);
    crash_point();
    return submitted;
}

/* Called while the controller does not answer. */
static gint64 silent_for_ms(Queue *queue)
{
    gint64 now_ms = clock_steady_ms();

    if (!queue->silent_since_ms)
        queue->silent_since_ms = now_ms;
    return now_ms - queue->silent_since_ms;
}

/* A job runs on without its controller, and its results come through the folder. */
static gboolean wait_for_controller(Host *host, Queue *queue, const char *complaint, GError **error)
{
    g_autofree char *patience = text_duration(host->spec->lost_timeout_ms);
    g_autofree char *phase =
        g_strdup_printf("waiting for %s (%s)", queue->system->controller, complaint);

    if (silent_for_ms(queue) > host->spec->lost_timeout_ms)
        return host_fail(error, HOST_UNFIT, "%s has not answered for %s (lost_timeout): %s",
                         queue->system->controller, patience, complaint);
    if (!queue->has_started)
        host_progress(host, phase);
    return TRUE;
}

static gboolean keep_waiting(Host *host, const Queue *queue, const QueueAnswer *answer,
                             GError **error)
{
    const char *reason = answer->reason ? answer->reason : "no reason is given";
    g_autofree char *phase =
        answer->reason ? g_strdup_printf("waiting in %s (%s)", queue->system->queue, reason)
                       : g_strdup_printf("waiting in %s", queue->system->queue);
    g_autofree char *limit = text_duration(host->spec->queue_timeout_ms);

    if (queue->was_running)
        return host_fail(error, HOST_SITE, "%s was requeued", answer->job);
    if (clock_steady_ms() - queue->asked_ms > host->spec->queue_timeout_ms)
        return host_fail(error, HOST_UNFIT,
                         "%s was still in the queue after %s (queue_timeout): %s", answer->job,
                         limit, reason);
    if (!queue->has_started)
        host_progress(host, phase);
    return TRUE;
}

/* Asks again, less and less often, while the job is ending; with cancel, until it has ended. */
static gboolean query_until_settled(Host *host, Queue *queue, gboolean cancel, QueueAnswer *answer,
                                    GError **error)
{
    gint64 deadline_ms = clock_steady_ms() + ENDING_TIMEOUT_MS;

    for (int queries = 1;; queries++) {
        queue_answer_clear(answer);
        if (!queue->system->query(host, cancel, answer, error))
            return FALSE;
        queue->has_started |= answer->has_started;
        if (answer->complaint || clock_steady_ms() > deadline_ms)
            return TRUE;
        if (cancel ? answer->stage == QUEUE_ENDED : answer->stage != QUEUE_ENDING)
            return TRUE;
        if (!host_wait(host, NULL, 0, backoff_delay_ms(queries, 50, 2000), error))
            return FALSE;
    }
}

static gboolean take_answer(Host *host, Queue *queue, QueueAnswer *answer, GError **error)
{
    if (answer->complaint)
        return wait_for_controller(host, queue, answer->complaint, error);
    queue->silent_since_ms = 0;
    if (answer->ending) {
        queue->cut_short = answer->cut_short;
        g_propagate_error(error, g_steal_pointer(&answer->ending));
        return FALSE;
    }
    if (answer->stage == QUEUE_WAITS)
        return keep_waiting(host, queue, answer, error);
    queue->was_running = queue->has_started = TRUE;
    return TRUE;
}

gboolean queue_watch(Host *host, const BatchSystem *system, HostAgent *state, GError **error)
{
    Queue *queue = queue_of(host, system);
    g_auto(QueueAnswer) answer = {0};
    gboolean goes_on = query_until_settled(host, queue, FALSE, &answer, error) &&
                       take_answer(host, queue, &answer, error);

    *state = queue->has_started ? HOST_AGENT_RUNS : HOST_AGENT_WAITS;
    return goes_on;
}

gboolean queue_stop(Host *host, const BatchSystem *system, GError **error)
{
    Queue *queue = queue_of(host, system);
    g_auto(QueueAnswer) answer = {0};

    if (!queue->asked_ms)
        return TRUE;
    if (!query_until_settled(host, queue, TRUE, &answer, error))
        return FALSE;
    if (!answer.complaint)
        return !queue->cut_short || !system->sweep || system->sweep(host, error);
    /* Without the controller, a running job still ends with its agent, and a queued one can do
     * nothing once its folder is gone. So only the latter is worth some patience. */
    if (queue->has_started || silent_for_ms(queue) > host->spec->lost_timeout_ms / 2)
        return TRUE;
    return host_fail(error, HOST_UNREACHABLE, "cannot take the job from %s: %s", system->queue,
                     answer.complaint);
}
