/* The collector: answers a job folder's tasks one after another through its host, then has the host
 * cleaned. All that it knows is in the folder, so a new one carries on where another died. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "mpitally/clock.h"
#include "mpitally/error.h"
#include "mpitally/files.h"
#include "mpitally/text.h"
#include "runner/drive.h"
#include "runner/job_folder.h"

#define CLEANED "cleaned.note"
#define IDLE_MS (60 * 1000)

typedef struct {
    Host host;
    JobOrder *order;
    char *dir;
    int lock;
} Collector;

static void collector_clear(Collector *collector)
{
    drive_forget(&collector->host);
    g_free(collector->host.keep_dir);
    job_order_free(collector->order);
    free(collector->dir);
    if (collector->lock >= 0)
        close(collector->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Collector, collector_clear)

static gboolean collector_open(Collector *collector, const char *dir, GError **error)
{
    Host *host = &collector->host;
    g_autofree char *lock_path = g_build_filename(dir, "lock", NULL);

    /* A connection that drops must be an error, not the end of this process. */
    signal(SIGPIPE, SIG_IGN);
    if (!(collector->dir = realpath(dir, NULL)))
        return error_errno(error, "cannot open the job folder %s", dir);
    if (!(collector->order = job_read_order(dir, error)) ||
        (collector->lock = files_lock(lock_path, TRUE, error)) < 0)
        return FALSE;
    host->order = collector->order;
    host->spec = collector->order->host;
    host->dir = collector->dir;
    host->ops = host_ops(host->spec->kind);

    g_autofree char *name = g_uri_escape_string(host->spec->name, NULL, FALSE);
    g_autofree char *keep_dir = g_build_filename(
        host->order->state_dir ? host->order->state_dir : dir, "hosts", name, NULL);
    if (!files_make_dir(keep_dir, error))
        return FALSE;
    host->keep_dir = realpath(keep_dir, NULL);
    return host->keep_dir || error_errno(error, "cannot open %s", keep_dir);
}

static TaskResult *result_of_error(const GError *error, gint64 started_ms)
{
    TaskResult *result = g_new0(TaskResult, 1);

    result->outcome = g_error_matches(error, HOST_ERROR, HOST_CANCELLED) ? TASK_CANCELLED
                      : g_error_matches(error, HOST_ERROR, HOST_SITE)    ? TASK_SITE_ERROR
                                                                         : TASK_HOST_ERROR;
    result->message = text_line(error->message, -1, 1000);
    result->started_ms = started_ms;
    result->duration_ms = MAX(clock_now_ms() - started_ms, 0);
    return result;
}

/* NULL where it was interrupted. */
static TaskResult *run_task(Host *host)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JobTask) task = NULL;
    g_autofree char *log = job_log_path(host->dir, host->task, NULL, -1);
    g_autofree char *logs = g_path_get_dirname(log);
    gint64 started_ms = clock_now_ms();
    TaskResult *result = NULL;

    if (host_wait(host, NULL, 0, 0, &error) && files_make_dir(logs, &error) &&
        (host->task == 0 || (task = job_read_task(host->dir, host->task, &error))))
        result = host->ops->run(host, task, &error);
    return result || host_was_interrupted(error) ? result : result_of_error(error, started_ms);
}

/* False where it was interrupted. What could not be cleaned is noted in the job's first log. */
static gboolean clean_host(Host *host, gboolean keep_artifacts)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *host_dir = job_host_dir(host->dir);

    if (job_has(host->dir, CLEANED))
        return TRUE;
    host->ending = TRUE;
    gboolean cleaned = host->ops->end(host, keep_artifacts, &error);
    host->ending = FALSE;
    if (host_was_interrupted(error))
        return FALSE;
    if (!files_remove_tree(host_dir, cleaned ? &error : NULL) || !cleaned) {
        g_autofree char *path = job_log_path(host->dir, 0, NULL, -1);
        g_autoptr(FILE) log = fopen(path, "ae");

        if (log)
            fprintf(log, "mpitally: cleaning up %s failed: %s\n", host->spec->name, error->message);
    }
    job_mark(host->dir, CLEANED, NULL);
    return TRUE;
}

/* A full disk is most likely the job's own doing, and so ends with it. */
static gboolean record_result(Host *host, TaskResult **result, GError **error)
{
    g_autoptr(GError) first = NULL;

    if (job_write_result(host->dir, host->task, *result, &first))
        return TRUE;
    if (!clean_host(host, FALSE))
        return error_service(error, "%s", first->message);
    if ((*result)->outcome == TASK_DONE || (*result)->suite) {
        task_result_free(*result);
        *result = result_of_error(first, clock_now_ms());
    }
    return job_write_result(host->dir, host->task, *result, error);
}

static void announce(void)
{
    if (write(STDOUT_FILENO, "\n", 1) < 0)
        g_debug("the scheduler is gone, as the end of the input will tell");
}

static gboolean is_told_to_end(const Host *host)
{
    return job_has(host->dir, JOB_FINISH) || job_has(host->dir, JOB_CANCEL);
}

/* Returns once the folder may have news; false at the end of the input. */
static gboolean wait_for_news(Host *host)
{
    g_autoptr(GError) error = NULL;
    GPollFD news = {host->news_fd, G_IO_IN, 0};

    if (host_wait(host, &news, 1, IDLE_MS, &error) && !news.revents && host->ops->command &&
        !job_has(host->dir, CLEANED))
        drive_renew_lease(host, &error);
    return !host_was_interrupted(error);
}

/* Sets last to the result that ends the tasks, if one does. With error unset, false is an
 * interruption. */
static gboolean answer_tasks(Host *host, TaskResult **last, GError **error)
{
    for (host->task = 0;;) {
        /* Looked at first: a task that was added before the word to end is then seen too. */
        gboolean ends = is_told_to_end(host);

        if (!job_has_task(host->dir, host->task)) {
            if (ends)
                return TRUE;
            if (!wait_for_news(host))
                return FALSE;
            continue;
        }
        g_autoptr(TaskResult) result = job_read_outcome(host->dir, host->task, NULL);
        if (!result) {
            if (!(result = run_task(host)) || !record_result(host, &result, error))
                return FALSE;
            announce();
        }
        if (result->outcome != TASK_DONE || result->whole) {
            *last = g_steal_pointer(&result);
            return TRUE;
        }
        host->task++;
    }
}

gboolean collector_run(const char *dir, GError **error)
{
    g_auto(Collector) collector = {.host.news_fd = STDIN_FILENO, .lock = -1};
    g_autoptr(TaskResult) last = NULL;
    g_autoptr(GError) failure = NULL;
    Host *host = &collector.host;

    if (!collector_open(&collector, dir, error))
        return FALSE;
    if (job_has_ended(dir))
        return TRUE;
    if (!answer_tasks(host, &last, &failure))
        return !failure || error_service(error, "%s", failure->message);
    /* Survivors and a full disk do not wait for the scheduler, which may need that disk. */
    if (last && (last->outcome == TASK_SITE_ERROR || last->outcome == TASK_HOST_ERROR) &&
        !clean_host(host, last->outcome == TASK_SITE_ERROR))
        return TRUE;
    while (!is_told_to_end(host)) {
        if (!wait_for_news(host))
            return TRUE;
    }
    return !clean_host(host, job_has(dir, JOB_KEEP_ARTIFACTS)) || job_mark(dir, JOB_ENDED, error);
}

TaskResult *job_probe(const char *dir, const JobOrder *order, GError **error)
{
    g_auto(Collector) collector = {.host.news_fd = -1, .lock = -1};

    if (!job_create(dir, order, error) || !collector_open(&collector, dir, error))
        return NULL;
    TaskResult *result = run_task(&collector.host);
    clean_host(&collector.host, FALSE);
    return result;
}
