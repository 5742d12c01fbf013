/* The scheduler's step, its sleep, and which runs are in its charge. */
#include "bot/scheduler/internal.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

/* How soon it notices what another process did to a shared host or run without a wake-up. */
#define GLANCE_MS 1000
#define IDLE_MS 60000

static void worker_free(gpointer data)
{
    Worker *worker = data;

    subprocess_clear(&worker->child);
    g_free(worker);
}

static void close_lock(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
}

Scheduler *scheduler_new(Config *config, Store *store, ScheduleMode mode)
{
    Scheduler *scheduler = g_new(Scheduler, 1);

    *scheduler = (Scheduler){
        .config = config_ref(config),
        .store = store,
        .mode = mode,
        .owned = g_hash_table_new_full(NULL, NULL, NULL, close_lock),
        .foreign = g_hash_table_new(NULL, NULL),
        .children = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, worker_free)};
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    if (!scheduler)
        return;
    g_hash_table_unref(scheduler->children);
    g_hash_table_unref(scheduler->foreign);
    g_hash_table_unref(scheduler->owned);
    config_unref(scheduler->config);
    g_free(scheduler);
}

void scheduler_reload(Scheduler *scheduler, Config *config)
{
    Config *old = scheduler->config;

    scheduler->config = config_ref(config);
    config_unref(old);
}

Worker *scheduler_worker(Scheduler *scheduler, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *key = g_strdup_vprintf(format, args);
    va_end(args);

    Worker *worker = g_hash_table_lookup(scheduler->children, key);
    if (!worker) {
        worker = g_new0(Worker, 1);
        g_hash_table_insert(scheduler->children, g_steal_pointer(&key), worker);
    }
    worker->wanted = TRUE;
    return worker;
}

gboolean scheduler_in_charge(const Scheduler *scheduler, gint64 run_id)
{
    if (scheduler->mode == SCHEDULE_OWN)
        return g_hash_table_contains(scheduler->owned, GSIZE_TO_POINTER(run_id));
    return !g_hash_table_contains(scheduler->foreign, GSIZE_TO_POINTER(run_id));
}

void scheduler_due(Scheduler *scheduler, gint64 due_ms)
{
    scheduler->due_ms = MIN(scheduler->due_ms, due_ms);
}

gboolean scheduler_commit(Scheduler *scheduler, GError **error)
{
    if (!store_commit(scheduler->store, error))
        return FALSE;
    scheduler->changed = TRUE;
    return TRUE;
}

gboolean scheduler_own(Scheduler *scheduler, gint64 run_id, GError **error)
{
    g_autofree char *dir = store_run_dir(scheduler->store, run_id);
    g_autofree char *path = g_build_filename(dir, "owner.lock", NULL);
    int lock = files_make_dir(dir, error) ? files_lock(path, FALSE, error) : -1;

    if (lock >= 0)
        g_hash_table_insert(scheduler->owned, GSIZE_TO_POINTER(run_id), GINT_TO_POINTER(lock));
    return lock >= 0;
}

/* A local run whose `mpitally run` has died would hold its hosts for ever. */
static gboolean adopt_orphans(Scheduler *scheduler, GError **error)
{
    gint64 last_local = schedule_last_local_run(scheduler->store);

    if (last_local == scheduler->last_local && g_hash_table_size(scheduler->foreign) == 0)
        return store_check(scheduler->store, error);
    g_autoptr(GPtrArray) runs = schedule_local_runs(scheduler->store);
    if (!store_check(scheduler->store, error))
        return FALSE;
    scheduler->last_local = 0;
    g_hash_table_remove_all(scheduler->foreign);
    for (guint i = 0; i < runs->len; i++) {
        const RunRow *run = runs->pdata[i];
        if (g_hash_table_contains(scheduler->owned, GSIZE_TO_POINTER(run->id)))
            continue;
        if (!scheduler_own(scheduler, run->id, NULL)) {
            g_hash_table_add(scheduler->foreign, GSIZE_TO_POINTER(run->id));
            scheduler_due(scheduler, clock_steady_ms() + GLANCE_MS);
            continue;
        }
        store_begin(scheduler->store);
        requests_cancel_run(scheduler->store, run->id, "its `mpitally run` has gone");
        if (!scheduler_commit(scheduler, error)) {
            g_hash_table_remove(scheduler->owned, GSIZE_TO_POINTER(run->id));
            return FALSE;
        }
    }
    scheduler->last_local = last_local;
    return TRUE;
}

/* Of struct pollfd: the output of every worker in the table's order, -1 where there is none. */
static GArray *outputs_of(const Scheduler *scheduler)
{
    GArray *outputs = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    GHashTableIter iter;
    gpointer value = NULL;

    g_hash_table_iter_init(&iter, scheduler->children);
    while (g_hash_table_iter_next(&iter, NULL, &value)) {
        const Subprocess *child = &((Worker *)value)->child;
        struct pollfd output = {.fd = child->pid ? child->output : -1, .events = POLLIN};
        g_array_append_val(outputs, output);
    }
    return outputs;
}

/* Takes what the children have said, and their ends. One call finds the few with news, so a
 * wake-up costs no system call for each job. */
static void hear_children(Scheduler *scheduler, gboolean all)
{
    g_autoptr(GArray) outputs = outputs_of(scheduler);
    struct pollfd *output = (struct pollfd *)outputs->data;
    GHashTableIter iter;
    gpointer value = NULL;

    all |= poll(output, outputs->len, 0) < 0;
    g_hash_table_iter_init(&iter, scheduler->children);
    for (; g_hash_table_iter_next(&iter, NULL, &value); output++) {
        Worker *worker = value;
        if (all || output->revents || output->fd < 0) {
            subprocess_poll(&worker->child);
            worker->resting = FALSE;
        }
    }
}

/* A child's end shows on its output, unless something that it started holds that open. */
static gboolean has_unheard_end(void)
{
    siginfo_t end = {0};
    return waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0;
}

static gboolean is_unwanted(G_GNUC_UNUSED gpointer key, gpointer value, G_GNUC_UNUSED gpointer data)
{
    Worker *worker = value;
    gboolean unwanted = !worker->wanted;

    worker->wanted = FALSE;
    return unwanted;
}

static gboolean is_over(gpointer run_id, G_GNUC_UNUSED gpointer lock, gpointer store)
{
    return !schedule_is_busy(store, (gint64)GPOINTER_TO_SIZE(run_id)) && store_check(store, NULL);
}

/* One failing part does not hold up the others: cleaning up may be what frees a full disk. */
static gboolean pass(Scheduler *scheduler, GError **error)
{
    static gboolean (*const parts[])(Scheduler *, GError **) = {
        runs_step, attempts_step, decide_step, placement_step, bench_step, upkeep_step};
    gboolean fine = TRUE;

    hear_children(scheduler, FALSE);
    if (has_unheard_end() || clock_steady_ms() >= scheduler->rounds_ms) {
        hear_children(scheduler, TRUE);
        scheduler->rounds_ms = clock_steady_ms() + IDLE_MS;
    }
    if (!adopt_orphans(scheduler, error))
        return FALSE;
    for (guint i = 0; i < G_N_ELEMENTS(parts); i++)
        fine &= parts[i](scheduler, fine ? error : NULL);
    if (fine)
        g_hash_table_foreach_remove(scheduler->children, is_unwanted, NULL);
    g_hash_table_foreach_remove(scheduler->owned, is_over, scheduler->store);
    return fine;
}

gboolean scheduler_step(Scheduler *scheduler, gint64 now_ms, GError **error)
{
    scheduler->now_ms = now_ms;
    scheduler->changed = FALSE;
    scheduler->due_ms = clock_steady_ms() + IDLE_MS;

    gboolean fine = pass(scheduler, error);
    if (scheduler->changed)
        wake_send(store_dir(scheduler->store), WAKE_PUBLISHER);
    if (!fine || scheduler->changed)
        scheduler_due(scheduler, clock_steady_ms() + (fine ? 0 : GLANCE_MS));
    return fine;
}

void scheduler_wait(Scheduler *scheduler, const int *fds, int fd_count, gint64 max_ms)
{
    g_autoptr(GArray) polled = outputs_of(scheduler);

    for (int i = 0; i < fd_count; i++) {
        struct pollfd own = {.fd = fds[i], .events = POLLIN};
        g_array_append_val(polled, own);
    }
    gint64 wait_ms = scheduler->due_ms - clock_steady_ms();
    poll((struct pollfd *)polled->data, polled->len, (int)CLAMP(wait_ms, 0, max_ms));
}

gboolean scheduler_is_idle(Scheduler *scheduler)
{
    if (scheduler->changed || g_hash_table_size(scheduler->owned) > 0)
        return FALSE;
    gboolean busy = scheduler->mode != SCHEDULE_OWN && schedule_is_busy(scheduler->store, 0);
    return store_check(scheduler->store, NULL) && !busy;
}
