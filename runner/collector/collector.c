/* The collector: answers a build folder's suite runs one after another through its host, then has
 * the host cleaned. All that it knows is in the folder, so a new one carries on where another died.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/collector/internal.h"

/* A suite run that fills the disk again each time that there is room has more to say than fits. */
#define ROOM_TRIES 3

typedef struct {
    Host host;
    BuildRequest *request;
    char *dir;
    int lock;
} Collector;

static void collector_clear(Collector *collector)
{
    session_forget(&collector->host);
    g_free(collector->host.keep_dir);
    build_request_free(collector->request);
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
        return error_errno(error, "cannot open the build folder %s", dir);
    if (!(collector->request = build_dir_read_request(dir, error)) ||
        (collector->lock = files_lock(lock_path, TRUE, error)) < 0)
        return FALSE;
    host->request = collector->request;
    host->spec = collector->request->host;
    host->dir = collector->dir;
    host->ops = host_ops(host->spec->kind);

    g_autofree char *keep_dir =
        host_keep_dir(host->request->state_dir ? host->request->state_dir : dir, host->spec);
    if (!files_make_dir(keep_dir, error))
        return FALSE;
    host->keep_dir = realpath(keep_dir, NULL);
    return host->keep_dir ? TRUE : error_errno(error, "cannot open %s", keep_dir);
}

static CollectorResult *result_of_error(const GError *error, gint64 started_ms)
{
    CollectorResult *result = g_new0(CollectorResult, 1);

    result->outcome = g_error_matches(error, HOST_ERROR, HOST_CANCELLED) ? OUTCOME_CANCELLED
                      : g_error_matches(error, HOST_ERROR, HOST_SITE)    ? OUTCOME_SITE_ERROR
                                                                         : OUTCOME_HOST_ERROR;
    result->message = text_line(error->message, -1, 1000);
    result->started_ms = started_ms;
    result->duration_ms = MAX(clock_now_ms() - started_ms, 0);
    return result;
}

static char *logs_dir(const Host *host)
{
    g_autofree char *log = build_dir_log_path(host->dir, host->number, NULL, -1);
    return g_path_get_dirname(log);
}

static CollectorResult *run_one(Host *host, GError **error)
{
    g_autoptr(SuiteRequest) suite_run = NULL;
    g_autofree char *logs = logs_dir(host);

    g_clear_pointer(&host->seen, suite_free);
    if (!host_wait(host, NULL, 0, 0, error))
        return NULL;
    if (build_dir_has(host->dir, MARK_CLEANED)) {
        host_fail(error, HOST_SITE, "the job was given up, since its result could not be written");
        return NULL;
    }
    if (!files_make_dir(logs, error))
        return NULL;
    if (host->ops->caps.runs_whole_job)
        return host->ops->run_job(host, error);
    if (host->number > 0 && !(suite_run = build_dir_read_suite(host->dir, host->number, error)))
        return NULL;
    return steps_run(host, suite_run, error);
}

/* False where it was interrupted. What could not be cleaned is noted in the job's first log. */
static gboolean clean_host(Host *host, gboolean keep_artifacts)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *host_dir = build_dir_host(host->dir);

    if (build_dir_has(host->dir, MARK_CLEANED))
        return TRUE;
    host->ending = TRUE;
    gboolean cleaned = host->ops->caps.runs_whole_job ? host->ops->stop_job(host, &error)
                                                      : cleanup_host(host, keep_artifacts, &error);
    host->ending = FALSE;
    if (host_was_interrupted(error))
        return FALSE;
    if (!files_remove_tree(host_dir, cleaned ? &error : NULL) || !cleaned) {
        g_autofree char *path = build_dir_log_path(host->dir, 0, NULL, -1);
        g_autoptr(FILE) log = fopen(path, "ae");

        if (log)
            fprintf(log, "mpitally: cleaning up %s failed: %s\n", host->spec->name, error->message);
    }
    build_dir_mark(host->dir, MARK_CLEANED, NULL);
    return TRUE;
}

static void announce(void)
{
    if (write(STDOUT_FILENO, "\n", 1) < 0)
        g_debug("the scheduler is gone, as the end of the input will tell");
}

/* A job on another disk only waits while the state's is full: its agent has the journal, from which
 * the suite run's logs and result are made anew. */
static CollectorResult *run_and_record(Host *host, GError **error)
{
    g_autofree char *logs = logs_dir(host);

    for (int tries = 1;; tries++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CollectorResult) result = run_one(host, &failure);

        if (result && build_dir_write_result(host->dir, host->number, result, &failure))
            return g_steal_pointer(&result);
        if (result && result->suite && host->number > 0) {
            suite_free(host->seen);
            host->seen = g_steal_pointer(&result->suite);
            host->seen->finished = FALSE;
        }
        if (disk_full_is_cause(failure) && !host->ops->caps.runs_whole_job)
            files_remove_tree(logs, NULL);
        if (!disk_full_is_cause(failure) || tries == ROOM_TRIES || disk_holds_job(host)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        announce(); /* so that the scheduler says what is wrong */
        if (!disk_wait_for_room(host, error))
            return NULL;
    }
}

/* With error unset, NULL is an interruption. Where the state's disk is the cause, the job's own
 * files may be what fills it, so they go; the host is not to blame, and gets the job again. */
static CollectorResult *answer_one(Host *host, GError **error)
{
    g_autoptr(GError) failure = NULL;
    gint64 started_ms = clock_now_ms();
    g_autoptr(CollectorResult) result = run_and_record(host, &failure);

    if (result || host_was_interrupted(failure))
        return g_steal_pointer(&result);
    result = result_of_error(failure, started_ms);
    if (result->outcome != OUTCOME_CANCELLED)
        result->suite = seen_tests_take(host);
    gboolean shared = disk_holds_job(host);
    if (disk_full_is_cause(failure) ||
        (shared && result->outcome == OUTCOME_HOST_ERROR && (host->ran_full || disk_is_full(host))))
        result->outcome = OUTCOME_SITE_ERROR;
    else if (build_dir_write_result(host->dir, host->number, result, NULL))
        return g_steal_pointer(&result);

    g_clear_error(&failure);
    if (!clean_host(host, FALSE))
        return NULL;
    announce();
    if (disk_wait_for_room(host, &failure) && shared)
        disk_wait_for_min_free(host, &failure);
    if (host_was_interrupted(failure) ||
        !build_dir_write_result(host->dir, host->number, result, error))
        return NULL;
    return g_steal_pointer(&result);
}

static gboolean is_told_to_end(const Host *host)
{
    return build_dir_has(host->dir, MARK_FINISH) || build_dir_has(host->dir, MARK_CANCEL);
}

/* Returns once the folder may have news; false at the end of the input. */
static gboolean wait_for_news(Host *host)
{
    g_autoptr(GError) error = NULL;
    GPollFD news = {host->news_fd, G_IO_IN, 0};

    if (host_wait(host, &news, 1, LEASE_RENEWAL_MS, &error) && !news.revents)
        session_renew_lease(host, &error);
    return !host_was_interrupted(error);
}

/* Sets last to the result that ends the suite runs, if one does. With error unset, false is an
 * interruption. */
static gboolean answer_all(Host *host, CollectorResult **last, GError **error)
{
    for (host->number = 0;;) {
        /* Looked at first: a suite run that was added before the word to end is then seen too. */
        gboolean ends = is_told_to_end(host);

        if (!build_dir_has_suite(host->dir, host->number)) {
            if (ends)
                return TRUE;
            if (!wait_for_news(host))
                return FALSE;
            continue;
        }
        g_autoptr(CollectorResult) result = build_dir_read_outcome(host->dir, host->number, NULL);
        if (!result && !(result = answer_one(host, error)))
            return FALSE;
        /* Also one that an earlier collector wrote, which may have died before it could say so. */
        announce();
        if (result->outcome != OUTCOME_DONE || result->whole) {
            *last = g_steal_pointer(&result);
            return TRUE;
        }
        host->number++;
    }
}

gboolean collector_run(const char *dir, GError **error)
{
    g_auto(Collector) collector = {.host.news_fd = STDIN_FILENO, .lock = -1};
    g_autoptr(CollectorResult) last = NULL;
    g_autoptr(GError) failure = NULL;
    Host *host = &collector.host;

    if (!collector_open(&collector, dir, error))
        return FALSE;
    if (build_dir_has_ended(dir))
        return TRUE;
    if (!answer_all(host, &last, &failure))
        return failure ? error_service(error, "%s", failure->message) : TRUE;
    /* Survivors and a full disk do not wait for the scheduler, which may need that disk. */
    if (last && (last->outcome == OUTCOME_SITE_ERROR || last->outcome == OUTCOME_HOST_ERROR)) {
        if (!clean_host(host, last->outcome == OUTCOME_SITE_ERROR))
            return TRUE;
    }
    while (!is_told_to_end(host)) {
        if (!wait_for_news(host))
            return TRUE;
    }
    if (!clean_host(host, build_dir_has(dir, MARK_KEEP_ARTIFACTS)))
        return TRUE;
    return build_dir_mark(dir, MARK_ENDED, error);
}

CollectorResult *collector_probe(const char *dir, const BuildRequest *request, GError **error)
{
    g_auto(Collector) collector = {.host.news_fd = -1, .lock = -1};

    if (!build_dir_create(dir, request, error) || !collector_open(&collector, dir, error))
        return NULL;
    g_autoptr(GError) failure = NULL;
    gint64 started_ms = clock_now_ms();
    CollectorResult *result = run_one(&collector.host, &failure);
    if (!result)
        result = result_of_error(failure, started_ms);
    clean_host(&collector.host, FALSE);
    return result;
}
