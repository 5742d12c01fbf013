/* A pool of threads, each task with a database connection to itself. A job has one task at a time,
 * so a large job holds up no other. */
#include "bot/scheduler/workers.h"

#include <errno.h>
#include <stdio.h>

#include "bot/scheduler/actions.h"
#include "bot/scheduler/results.h"
#include "mpitally/util/backoff.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

#define MAX_THREADS 8
#define RETRY_MS 1000

struct Workers {
    char *state_dir;
    GThreadPool *pool;
    GAsyncQueue *stores; /* connections that no task uses */
    GAsyncQueue *ended;  /* of Task * */
    GHashTable *jobs;    /* from an id to its Task, until that has nothing left to do */
    guint running;
};

typedef struct {
    gint64 job_id; /* or else, */
    char *discard; /* a folder to remove */
    /* The main thread's. */
    gboolean wanted;
    gboolean runs;
    Backoff backoff;
    GError *last_error;
    /* The worker's, while it runs. */
    Config *config;
    GError *error;
} Task;

static void task_free(gpointer data)
{
    Task *task = data;

    g_clear_error(&task->last_error);
    g_free(task->discard);
    g_free(task);
}

static void update_job(Workers *workers, Task *task)
{
    Store *store = g_async_queue_try_pop(workers->stores);

    if (!store)
        store = store_open(workers->state_dir, STORE_CREATE, &task->error);
    if (!store)
        return;
    if (results_store_new(store, task->config, task->job_id, &task->error))
        actions_plan_job(store, task->config, task->job_id, &task->error);
    g_async_queue_push(workers->stores, store);
}

static void run_task(gpointer data, gpointer workers)
{
    Task *task = data;

    if (task->discard)
        files_remove_tree(task->discard, NULL);
    else
        update_job(workers, task);
    g_async_queue_push(((Workers *)workers)->ended, task);
    g_main_context_wakeup(NULL);
}

Workers *workers_new(const char *state_dir)
{
    Workers *workers = g_new(Workers, 1);

    *workers = (Workers){.state_dir = g_strdup(state_dir),
                         .pool = g_thread_pool_new(run_task, workers, MAX_THREADS, FALSE, NULL),
                         .stores = g_async_queue_new_full((GDestroyNotify)store_close),
                         .ended = g_async_queue_new(),
                         .jobs = g_hash_table_new_full(NULL, NULL, NULL, task_free)};
    return workers;
}

void workers_free(Workers *workers)
{
    static Workers *left_running;

    if (workers->running) {
        g_atomic_pointer_set(&left_running, workers);
        return;
    }
    g_thread_pool_free(workers->pool, FALSE, TRUE);
    g_async_queue_unref(workers->stores);
    g_async_queue_unref(workers->ended);
    g_hash_table_unref(workers->jobs);
    g_free(workers->state_dir);
    g_free(workers);
}

static void start(Workers *workers, Task *task)
{
    task->runs = TRUE;
    task->wanted = FALSE;
    workers->running++;
    g_thread_pool_push(workers->pool, task, NULL);
}

void workers_update_job(Workers *workers, gint64 job_id)
{
    Task *task = g_hash_table_lookup(workers->jobs, GSIZE_TO_POINTER(job_id));

    if (!task) {
        task = g_new0(Task, 1);
        task->job_id = job_id;
        g_hash_table_insert(workers->jobs, GSIZE_TO_POINTER(job_id), task);
    }
    task->wanted = TRUE;
}

gboolean workers_have_job(const Workers *workers, gint64 job_id)
{
    return g_hash_table_contains(workers->jobs, GSIZE_TO_POINTER(job_id));
}

/* What a kill leaves of it goes with its run's folder. */
gboolean workers_discard(Workers *workers, const char *dir, GError **error)
{
    g_autofree char *aside = g_strdup_printf("%s.discarded-%08x", dir, g_random_int());

    if (rename(dir, aside) != 0)
        return errno == ENOENT || error_errno(error, "cannot rename %s", dir);
    Task *task = g_new0(Task, 1);
    task->discard = g_steal_pointer(&aside);
    start(workers, task);
    return TRUE;
}

static void take_ended(Workers *workers, Task *task)
{
    workers->running--;
    task->runs = FALSE;
    g_clear_pointer(&task->config, config_unref);
    g_clear_error(&task->last_error);
    task->last_error = g_steal_pointer(&task->error);
    if (task->last_error) {
        task->wanted = TRUE;
        backoff_fail_between(&task->backoff, RETRY_MS / 2, RETRY_MS);
    } else if (task->discard) {
        task_free(task);
    } else if (!task->wanted) {
        g_hash_table_remove(workers->jobs, GSIZE_TO_POINTER(task->job_id));
    }
}

gboolean workers_step(Workers *workers, Config *config, gboolean *changed, GError **error)
{
    const GError *failure = NULL;
    GHashTableIter iter;
    Task *task = NULL;

    while ((task = g_async_queue_try_pop(workers->ended))) {
        *changed |= !task->error;
        take_ended(workers, task);
    }
    g_hash_table_iter_init(&iter, workers->jobs);
    while (g_hash_table_iter_next(&iter, NULL, (gpointer *)&task)) {
        if (task->last_error)
            failure = task->last_error;
        if (task->wanted && !task->runs && backoff_wait_ms(&task->backoff) == 0) {
            task->config = config_ref(config);
            start(workers, task);
        }
    }
    if (failure)
        g_propagate_error(error, g_error_copy(failure));
    return !failure;
}

gboolean workers_are_idle(const Workers *workers)
{
    return workers->running == 0 && g_hash_table_size(workers->jobs) == 0;
}
