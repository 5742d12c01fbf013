/* Chooses the next write among all pull requests. Each thing that fails waits by itself, so it
 * holds up nothing else; and a diff is used only while it is of the latest revision. */
#include "bot/sync/publisher.h"

#include "bot/sync/publisher_diff.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

#define LOOK_MS 200
#define LONGEST_REFUSAL_WAIT_MS ((gint64)15 * 60 * 1000)

/* A pull request that is not up to date. */
typedef struct {
    const RepoConfig *repo;
    const DirtyPull *pull; /* of the latest look */
    Diff *diff;            /* NULL until it is made */
    gint64 revision;       /* the diff's */
    gint64 compared_ms;
    RetryState comparing;
    GHashTable *efforts; /* Effort * by key_of */
} Task;

struct Publisher {
    PublishContext channel;
    GPtrArray *unsent; /* of the latest look; or NULL */
    GPtrArray *queue;  /* Task *, in that order */
    RetryState looking;
};

static void effort_free(gpointer data)
{
    RetryState *effort = data;

    g_free(effort->complaint);
    g_free(effort->digest);
    g_free(effort);
}

static void task_free(gpointer data)
{
    Task *task = data;

    if (!task)
        return;
    diff_free(task->diff);
    g_free(task->comparing.complaint);
    g_hash_table_unref(task->efforts);
    g_free(task);
}

Publisher *publisher_new(const Config *config, Store *store, Forge *forge)
{
    Publisher *publisher = g_new0(Publisher, 1);

    publisher->channel = (PublishContext){config, store, forge};
    publisher->queue = g_ptr_array_new_with_free_func(task_free);
    return publisher;
}

void publisher_free(Publisher *publisher)
{
    if (!publisher)
        return;
    g_ptr_array_unref(publisher->queue);
    g_clear_pointer(&publisher->unsent, g_ptr_array_unref);
    g_free(publisher->looking.complaint);
    g_free(publisher);
}

static char *name_of(const DirtyPull *pull)
{
    return g_strdup_printf("%s#%" G_GINT64_FORMAT, pull->repo, pull->number);
}

/* Logs only what is new, or an hour's outage would fill the log with one sentence. */
static void note_failure(RetryState *effort, const DirtyPull *pull, const GError *error)
{
    g_autofree char *name = pull ? name_of(pull) : g_strdup("the state");
    g_autofree char *complaint = g_strdup_printf("cannot publish %s: %s", name, error->message);
    gboolean refused = forge_error_is(error, FORGE_REFUSED) || forge_error_is(error, FORGE_GONE);

    if (!effort->complaint || refused != effort->refused)
        log_line("%s", complaint);
    g_free(effort->complaint);
    effort->complaint = g_steal_pointer(&complaint);
    effort->refused = refused;
    backoff_fail(&effort->backoff);
    /* Someone may mend the token, but each refusal costs a write of the budget. */
    if (refused) {
        gint64 wait_ms = (gint64)1000 << MIN(2 * (effort->backoff.failures - 1), 16);
        effort->backoff.due_ms = clock_steady_ms() + MIN(wait_ms, LONGEST_REFUSAL_WAIT_MS);
    }
}

static void note_success(RetryState *effort)
{
    g_free(effort->complaint);
    *effort = (RetryState){0};
}

static void make_diff(Publisher *publisher, Task *task)
{
    g_autoptr(GError) error = NULL;

    diff_free(task->diff);
    task->diff = diff_build(&publisher->channel, task->repo, task->pull, &error);
    task->revision = task->pull->revision;
    task->compared_ms = clock_steady_ms();
    if (error)
        note_failure(&task->comparing, task->pull, error);
    else
        note_success(&task->comparing);
}

/* NULL where the repository has left the configuration. */
static Task *task_new(const Config *config, const DirtyPull *pull)
{
    const RepoConfig *repo = config_find_repo(config, pull->repo);

    if (!repo)
        return NULL;
    Task *task = g_new0(Task, 1);
    task->repo = repo;
    task->efforts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, effort_free);
    return task;
}

/* Takes that pull request's task out of the earlier queue, or returns NULL. Both queues are in the
 * order of their turns, so *at only moves on. */
static Task *take_task(GPtrArray *earlier, guint *at, const DirtyPull *pull)
{
    for (; *at < earlier->len; ++*at) {
        const DirtyPull *old = ((const Task *)earlier->pdata[*at])->pull;
        if (old->turn > pull->turn)
            break;
        if (old->repo_id == pull->repo_id && old->number == pull->number)
            return g_steal_pointer(&earlier->pdata[(*at)++]);
    }
    return NULL;
}

static gboolean is_done(const Task *task)
{
    return task->diff && task->diff->writes->len == 0;
}

/* Records which pull requests have nothing left to send. */
static void settle(Publisher *publisher, GError **error)
{
    const PublishContext *channel = &publisher->channel;
    guint done = 0;

    for (guint i = 0; i < publisher->queue->len; i++) {
        const Task *task = publisher->queue->pdata[i];
        if (!is_done(task))
            continue;
        if (done++ == 0)
            store_begin(channel->store);
        sent_settle(channel->store, forge_is_dry(channel->forge), task->pull);
    }
    if (done)
        store_commit(channel->store, error);
}

static void reload_queue(Publisher *publisher, GError **error)
{
    const PublishContext *channel = &publisher->channel;
    g_autoptr(GPtrArray) unsent = sent_unsent(channel->store, forge_is_dry(channel->forge));
    g_autoptr(GPtrArray) earlier = publisher->queue;
    guint at = 0;

    publisher->queue = g_ptr_array_new_with_free_func(task_free);
    if (!store_check(channel->store, error))
        g_ptr_array_set_size(unsent, 0);
    for (guint i = 0; i < unsent->len; i++) {
        DirtyPull *pull = unsent->pdata[i];
        Task *task = take_task(earlier, &at, pull);
        if (!task && !(task = task_new(channel->config, pull)))
            continue;
        /* The configuration may spell it in another case by now. */
        g_free(pull->repo);
        pull->repo = g_strdup(task->repo->name);
        task->pull = pull;
        if (task->revision != pull->revision)
            g_clear_pointer(&task->diff, diff_free);
        g_ptr_array_add(publisher->queue, task);
    }
    g_clear_pointer(&publisher->unsent, g_ptr_array_unref);
    publisher->unsent = g_steal_pointer(&unsent);
}

void publisher_look(Publisher *publisher)
{
    g_autoptr(GError) error = NULL;
    gint64 end_ms = clock_steady_ms() + LOOK_MS;

    if (backoff_wait_ms(&publisher->looking.backoff) > 0)
        return;
    settle(publisher, &error);
    reload_queue(publisher, error ? NULL : &error);
    if (error)
        note_failure(&publisher->looking, NULL, error);
    else
        note_success(&publisher->looking);

    /* A diff that cannot be acted on yet would only go stale. */
    if (forge_write_wait_ms(publisher->channel.forge, FORGE_FINAL) > 0)
        return;
    for (guint i = 0; i < publisher->queue->len && clock_steady_ms() < end_ms; i++) {
        Task *task = publisher->queue->pdata[i];
        if (!task->diff && backoff_wait_ms(&task->comparing.backoff) == 0)
            make_diff(publisher, task);
    }
}

static char *key_of(const Write *write)
{
    return g_strdup_printf("%d %s %s", write->sent->kind, write->sent->place, write->sent->name);
}

/* NULL where it was never tried. A refusal says nothing about a new result. */
static RetryState *effort_of(const Task *task, const Write *write)
{
    g_autofree char *key = g_hash_table_size(task->efforts) ? key_of(write) : NULL;
    RetryState *effort = key ? g_hash_table_lookup(task->efforts, key) : NULL;

    if (effort && effort->refused && write->urgency == FORGE_FINAL &&
        g_strcmp0(effort->digest, write->digest) != 0)
        return NULL;
    return effort;
}

static Lane lane_of(const Task *task, const Write *write)
{
    const RetryState *effort = effort_of(task, write);

    if (write->urgency == FORGE_PROGRESS || (effort && effort->refused))
        return LANE_PROGRESS;
    if (effort && effort->backoff.failures > 1 && write->rank != RANK_REVOKE)
        return LANE_RETRIES;
    return LANE_RESULTS;
}

static gint64 lane_wait_ms(const Publisher *publisher, Lane lane)
{
    return forge_write_wait_ms(publisher->channel.forge,
                               lane == LANE_PROGRESS ? FORGE_PROGRESS : FORGE_FINAL);
}

/* Without the forge's own waits. */
static gint64 write_wait_ms(const Task *task, const Write *write)
{
    const RetryState *effort = effort_of(task, write);
    gint64 hold_ms = task->compared_ms + write->hold_ms - clock_steady_ms();
    gint64 retry_ms = effort ? backoff_wait_ms(&effort->backoff) : 0;

    return MAX(hold_ms, retry_ms);
}

typedef struct {
    Task *task;
    Write *write; /* NULL where none is due */
    gint64 wait_ms;
} Choice;

/* What takes a green away goes first, and what has failed most goes last. */
static int precedence(const Task *task, const Write *write)
{
    const RetryState *effort = effort_of(task, write);
    return write->rank == RANK_REVOKE ? -1 : effort ? effort->backoff.failures : 0;
}

static void consider(Choice *choice, Task *task, Lane lane)
{
    for (guint i = 0; task->diff && i < task->diff->writes->len; i++) {
        Write *write = task->diff->writes->pdata[i];
        if (lane_of(task, write) != lane)
            continue;
        gint64 wait_ms = write_wait_ms(task, write);
        choice->wait_ms = MIN(choice->wait_ms, wait_ms);
        if (wait_ms == 0 &&
            (!choice->write || precedence(task, write) < precedence(choice->task, choice->write))) {
            choice->task = task;
            choice->write = write;
        }
    }
}

/* Of a commit or a pull request that nobody waits for, and that the forge will never take. */
static gboolean is_hopeless(const Publisher *publisher, const Task *task, const Write *write,
                            const GError *error)
{
    if (!write->status && forge_error_is(error, FORGE_GONE)) {
        /* The pull request was deleted, unless it is the whole repository that we cannot see. */
        g_autoptr(ForgeRepo) repo = forge_repo(publisher->channel.forge, task->pull->repo, NULL);
        return repo != NULL;
    }
    if (!write->status)
        return !task->pull->open && forge_error_is(error, FORGE_REFUSED);
    return forge_error_is(error, FORGE_REFUSED) && !g_str_equal(write->state, "pending") &&
           forge_found_it_invalid(publisher->channel.forge) &&
           (!task->pull->open || g_strcmp0(write->status->sha, task->pull->head) != 0);
}

static void deliver(Publisher *publisher, Task *task, Write *write)
{
    const PublishContext *channel = &publisher->channel;
    g_autofree char *key = key_of(write);
    RetryState *effort = effort_of(task, write);
    g_autoptr(GError) error = NULL;

    if (!effort) {
        effort = g_new0(RetryState, 1);
        g_hash_table_replace(task->efforts, g_strdup(key), effort);
    }
    SendResult delivery = diff_deliver(channel, task->pull, write, effort, &error);
    /* A rate limit is no fault of this write. */
    if (delivery == DELIVERY_FAILED && forge_wait_ms(channel->forge) == 0) {
        note_failure(effort, task->pull, error);
        g_free(effort->digest);
        effort->digest = g_strdup(write->digest);
        if (is_hopeless(publisher, task, write, error) &&
            diff_abandon(channel, task->pull, write, NULL))
            delivery = DELIVERY_DONE;
    }
    if (delivery == DELIVERY_DONE) {
        g_hash_table_remove(task->efforts, key);
        g_ptr_array_remove(task->diff->writes, write);
    } else {
        /* The record has changed, and with it perhaps the write's rank. */
        g_clear_pointer(&task->diff, diff_free);
    }
}

gint64 publisher_step(Publisher *publisher, Lane lane)
{
    gint64 rate_limit_ms = lane_wait_ms(publisher, lane);
    Choice choice = {.wait_ms = WAIT_FOREVER_MS};

    if (publisher->looking.complaint)
        return MAX(backoff_wait_ms(&publisher->looking.backoff), 1);
    if (rate_limit_ms > 0)
        return rate_limit_ms;
    for (guint i = 0; i < publisher->queue->len; i++) {
        Task *task = publisher->queue->pdata[i];
        gint64 diff_ms = backoff_wait_ms(&task->comparing.backoff);

        if (!task->diff || is_done(task))
            choice.wait_ms = MIN(choice.wait_ms, diff_ms);
        consider(&choice, task, lane);
    }
    if (!choice.write)
        return choice.wait_ms;

    /* Another pull request may have spoken about this commit since. */
    Task *task = choice.task;
    if (task->diff->shared) {
        make_diff(publisher, task);
        choice = (Choice){.wait_ms = WAIT_FOREVER_MS};
        consider(&choice, task, lane);
    }
    if (choice.write)
        deliver(publisher, task, choice.write);
    return 0;
}

static gboolean is_stuck(const RetryState *effort)
{
    return effort && (backoff_is_stuck(&effort->backoff) ||
                      (effort->refused && effort->backoff.failures > 1));
}

/* Returns whether the task can be waited for; else it may set why not. */
static gboolean is_moving(const Publisher *publisher, const Task *task, const char **why)
{
    if (!task->diff && is_stuck(&task->comparing)) {
        *why = task->comparing.complaint;
        return FALSE;
    }
    if (!task->diff)
        return lane_wait_ms(publisher, LANE_RESULTS) <= LIAISON_LONG_WAIT_MS;
    for (guint i = 0; i < task->diff->writes->len; i++) {
        const Write *write = task->diff->writes->pdata[i];
        const RetryState *effort = effort_of(task, write);

        if (is_stuck(effort))
            *why = effort->complaint;
        else if (lane_wait_ms(publisher, lane_of(task, write)) <= LIAISON_LONG_WAIT_MS)
            return TRUE;
    }
    return is_done(task);
}

ForgeSyncState publisher_state(Publisher *publisher, GError **error)
{
    const char *why = "results wait to be sent, but the forge's limit on writes is reached";

    if (publisher->looking.complaint) {
        if (!is_stuck(&publisher->looking))
            return LIAISON_BUSY;
        why = publisher->looking.complaint;
    } else if (publisher->queue->len == 0) {
        return LIAISON_IDLE;
    }
    for (guint i = 0; !publisher->looking.complaint && i < publisher->queue->len; i++) {
        if (is_moving(publisher, publisher->queue->pdata[i], &why))
            return LIAISON_BUSY;
    }
    error_service(error, "%s", why);
    return LIAISON_STUCK;
}
