/* Decides which repository is read next, and which entry of the inbox is handled. Each has its own
 * backoff, so that none that fails holds up the others. */
#include "bot/sync/poller.h"

#include "bot/sync/poller_internal.h"
#include "bot/util/backoff_table.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

/* Then the others get their turn, and so do the answers. */
#define ITEMS_IN_A_STEP 10

typedef struct {
    RepoContext repo_context;
    Retry retry;
    Retry watch_retry;
    GHashTable *item_retries;
    gint64 poll_due_ms; /* on the monotonic clock, as is inbox_due_ms */
    gint64 inbox_due_ms;
    gboolean polled;         /* since the start, or poller_poll_soon */
    gboolean inbox_busy;     /* something waits that is not stuck */
    const char *inbox_error; /* borrowed from item_retries: of something that is stuck */
} Source;

struct Poller {
    Source *sources;
    guint count;
    guint next;
    gint64 last_ms;
};

Poller *poller_new(const Config *config, Store *store, Forge *forge)
{
    Poller *poller = g_new0(Poller, 1);

    poller->count = config->repos->len;
    poller->sources = g_new0(Source, poller->count);
    for (guint i = 0; i < poller->count; i++)
        poller->sources[i] =
            (Source){.repo_context = {config, config->repos->pdata[i], 0, store, forge},
                     .item_retries = retries_new()};
    return poller;
}

void poller_free(Poller *poller)
{
    if (!poller)
        return;
    for (guint i = 0; i < poller->count; i++) {
        retry_clear(&poller->sources[i].retry);
        retry_clear(&poller->sources[i].watch_retry);
        g_hash_table_unref(poller->sources[i].item_retries);
    }
    g_free(poller->sources);
    g_free(poller);
}

void poller_poll_soon(Poller *poller)
{
    for (guint i = 0; i < poller->count; i++) {
        poller->sources[i].poll_due_ms = 0;
        poller->sources[i].polled = FALSE;
    }
}

/* A wait that the forge asked for is no failure of the thing that met it. */
static gboolean is_told_to_wait(const Source *source)
{
    return forge_wait_ms(source->repo_context.forge) > 0;
}

static void fail(Source *source, Retry *retry, const GError *error)
{
    if (!is_told_to_wait(source))
        retry_fail(retry,
                   g_strdup_printf("%s: %s", source->repo_context.repo->name, error->message));
}

static void fail_to_read(Source *source, const GError *error)
{
    fail(source, &source->retry, error);
    source->poll_due_ms = source->retry.backoff.due_ms;
    source->polled = FALSE;
}

static void poll_source(Poller *poller, Source *source, gint64 now_ms)
{
    RepoContext *repo_context = &source->repo_context;
    g_autoptr(GError) error = NULL;
    gint64 again_ms = -1;

    repo_context->repo_id = store_repo_id(repo_context->store, repo_context->repo->name, TRUE);
    if (!store_check(repo_context->store, &error) ||
        !poller_read_feeds(repo_context, &again_ms, &error)) {
        fail_to_read(source, error);
        return;
    }
    retry_clear(&source->retry);
    poller->last_ms = now_ms;
    source->polled = again_ms < 0;
    source->poll_due_ms =
        clock_steady_ms() + (source->polled ? repo_context->config->forge.poll_ms : again_ms);
    source->inbox_due_ms = 0;

    if (poller_read_watches(repo_context, now_ms, &error)) {
        retry_clear(&source->watch_retry);
        return;
    }
    fail(source, &source->watch_retry, error);
    if (!backoff_is_stuck(&source->watch_retry.backoff)) {
        source->polled = FALSE;
        source->poll_due_ms = MIN(source->poll_due_ms, source->watch_retry.backoff.due_ms);
    }
}

/* Returns an entry that is due, or 0; and notes in the source how the others stand. */
static gint64 find_due_item(Source *source)
{
    g_autoptr(GArray) ids = inbox_waiting(source->repo_context.store, source->repo_context.repo_id);
    gint64 due = 0;

    source->inbox_due_ms = G_MAXINT64;
    source->inbox_busy = FALSE;
    source->inbox_error = NULL;
    retries_keep(source->item_retries, ids);
    for (guint i = 0; i < ids->len; i++) {
        gint64 id = g_array_index(ids, gint64, i);
        const Retry *retry = retries_find(source->item_retries, id);
        if (retry && backoff_is_stuck(&retry->backoff))
            source->inbox_error = retry->error;
        else
            source->inbox_busy = TRUE;
        source->inbox_due_ms = MIN(source->inbox_due_ms, retry ? retry->backoff.due_ms : 0);
        if (!due && retries_wait_ms(source->item_retries, id) == 0)
            due = id;
    }
    return due;
}

static void handle_item(Source *source, gint64 id, gint64 now_ms)
{
    const RepoContext *repo_context = &source->repo_context;
    g_autoptr(InboxItem) item = inbox_load(repo_context->store, id);
    g_autoptr(GError) error = NULL;

    if (item)
        item->dry = forge_is_dry(repo_context->forge);
    if (item && !poller_handle_item(repo_context, item, now_ms, &error) &&
        !is_told_to_wait(source)) {
        retry_fail(retries_get(source->item_retries, id),
                   g_strdup_printf("%s#%" G_GINT64_FORMAT ": %s", repo_context->repo->name,
                                   item->number, error->message));
        inbox_set_error(repo_context->store, id, error->message, now_ms);
    }
}

static void work_inbox(Source *source, gint64 now_ms)
{
    g_autoptr(GError) error = NULL;
    int handled = 0;
    gint64 id = 0;

    while ((id = find_due_item(source)) && handled < ITEMS_IN_A_STEP && !is_told_to_wait(source)) {
        handle_item(source, id, now_ms);
        handled++;
    }
    if (!store_check(source->repo_context.store, &error))
        fail_to_read(source, error);
    if (handled > 0)
        wake_send(source->repo_context.config->state_dir, WAKE_SCHEDULER);
}

/* The inbox rests while its repository cannot be read. */
static gint64 due_ms(const Source *source)
{
    gboolean readable = source->repo_context.repo_id && !source->retry.error;

    return readable ? MIN(source->poll_due_ms, source->inbox_due_ms) : source->poll_due_ms;
}

gint64 poller_step(Poller *poller, gint64 now_ms)
{
    gint64 clock_ms = clock_steady_ms(), wait_ms = WAIT_FOREVER_MS;

    for (guint tried = 0; tried < poller->count; tried++) {
        Source *source = &poller->sources[poller->next];
        poller->next = (poller->next + 1) % poller->count;
        if (due_ms(source) > clock_ms)
            continue;
        if (source->poll_due_ms <= clock_ms)
            poll_source(poller, source, now_ms);
        if (!source->retry.error)
            work_inbox(source, now_ms);
        break;
    }
    clock_ms = clock_steady_ms();
    for (guint i = 0; i < poller->count; i++)
        wait_ms = MIN(wait_ms, due_ms(&poller->sources[i]) - clock_ms);
    return MAX(wait_ms, 0);
}

static const char *source_error(const Source *source)
{
    if (source->retry.error)
        return source->retry.error;
    return source->inbox_error ? source->inbox_error : source->watch_retry.error;
}

const char *poller_error(const Poller *poller)
{
    for (guint i = 0; i < poller->count; i++)
        if (source_error(&poller->sources[i]))
            return source_error(&poller->sources[i]);
    return NULL;
}

ForgeSyncState poller_state(Poller *poller, GError **error)
{
    for (guint i = 0; i < poller->count; i++) {
        const Source *source = &poller->sources[i];
        if (!backoff_is_stuck(&source->retry.backoff) && (!source->polled || source->inbox_busy))
            return LIAISON_BUSY;
    }
    if (!poller_error(poller))
        return LIAISON_IDLE;
    error_service(error, "%s", poller_error(poller));
    return LIAISON_STUCK;
}

gint64 poller_last_ms(const Poller *poller)
{
    return poller->last_ms;
}
