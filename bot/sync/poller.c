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
    RepoContext site;
    Retry retry;
    Retry watch_retry; /* of the merge queue and the watched branches */
    GHashTable *item_retries;
    gint64 poll_due_ms; /* on the monotonic clock, as is inbox_due_ms */
    gint64 inbox_due_ms;
    gboolean is_current;     /* since the start, or poller_poll_soon */
    gboolean inbox_busy;     /* something waits that is not stuck */
    const char *inbox_error; /* borrowed from item_retries: of something that is stuck */
} PolledRepo;

struct Poller {
    PolledRepo *repos;
    guint count;
    guint next;
    gint64 last_ms;
};

Poller *poller_new(const Config *config, Store *store, Forge *forge)
{
    Poller *poller = g_new0(Poller, 1);

    poller->count = config->repos->len;
    poller->repos = g_new0(PolledRepo, poller->count);
    for (guint i = 0; i < poller->count; i++)
        poller->repos[i] = (PolledRepo){.site = {config, config->repos->pdata[i], 0, store, forge},
                                        .item_retries = retries_new()};
    return poller;
}

void poller_free(Poller *poller)
{
    if (!poller)
        return;
    for (guint i = 0; i < poller->count; i++) {
        retry_clear(&poller->repos[i].retry);
        retry_clear(&poller->repos[i].watch_retry);
        g_hash_table_unref(poller->repos[i].item_retries);
    }
    g_free(poller->repos);
    g_free(poller);
}

void poller_poll_soon(Poller *poller)
{
    for (guint i = 0; i < poller->count; i++) {
        poller->repos[i].poll_due_ms = 0;
        poller->repos[i].is_current = FALSE;
    }
}

/* A wait that the forge asked for is no failure of the thing that met it. */
static gboolean is_told_to_wait(const PolledRepo *polled)
{
    return forge_wait_ms(polled->site.forge) > 0;
}

static void fail(PolledRepo *polled, Retry *retry, const GError *error)
{
    if (!is_told_to_wait(polled))
        retry_fail(retry, g_strdup_printf("%s: %s", polled->site.repo->name, error->message));
}

static void fail_to_read(PolledRepo *polled, const GError *error)
{
    fail(polled, &polled->retry, error);
    polled->poll_due_ms = polled->retry.backoff.due_ms;
    polled->is_current = FALSE;
}

static void poll_repo(Poller *poller, PolledRepo *polled, gint64 now_ms)
{
    RepoContext *site = &polled->site;
    g_autoptr(GError) error = NULL;
    gint64 again_ms = -1;

    site->repo_id = store_repo_id(site->store, site->repo->name, TRUE);
    if (!store_check(site->store, &error) || !poller_read_feeds(site, &again_ms, &error)) {
        fail_to_read(polled, error);
        return;
    }
    retry_clear(&polled->retry);
    poller->last_ms = now_ms;
    polled->is_current = again_ms < 0;
    polled->poll_due_ms =
        clock_steady_ms() + (polled->is_current ? site->config->forge.poll_ms : again_ms);
    polled->inbox_due_ms = 0;

    /* Neither holds up the other. */
    poller_read_queue(site, now_ms, &error);
    poller_read_watches(site, now_ms, error ? NULL : &error);
    if (!error) {
        retry_clear(&polled->watch_retry);
        return;
    }
    fail(polled, &polled->watch_retry, error);
    if (!backoff_is_stuck(&polled->watch_retry.backoff)) {
        polled->is_current = FALSE;
        polled->poll_due_ms = MIN(polled->poll_due_ms, polled->watch_retry.backoff.due_ms);
    }
}

/* Returns an entry that is due, or 0; and notes in the source how the others stand. */
static gint64 find_due_item(PolledRepo *polled)
{
    g_autoptr(GArray) ids = inbox_waiting(polled->site.store, polled->site.repo_id);
    gint64 due = 0;

    polled->inbox_due_ms = G_MAXINT64;
    polled->inbox_busy = FALSE;
    polled->inbox_error = NULL;
    retries_keep(polled->item_retries, ids);
    for (guint i = 0; i < ids->len; i++) {
        gint64 id = g_array_index(ids, gint64, i);
        const Retry *retry = retries_find(polled->item_retries, id);
        if (retry && backoff_is_stuck(&retry->backoff))
            polled->inbox_error = retry->error;
        else
            polled->inbox_busy = TRUE;
        polled->inbox_due_ms = MIN(polled->inbox_due_ms, retry ? retry->backoff.due_ms : 0);
        if (!due && retries_wait_ms(polled->item_retries, id) == 0)
            due = id;
    }
    return due;
}

static void handle_item(PolledRepo *polled, gint64 id, gint64 now_ms)
{
    const RepoContext *site = &polled->site;
    g_autoptr(InboxItem) item = inbox_load(site->store, id);
    g_autoptr(GError) error = NULL;

    if (item)
        item->dry = forge_is_dry(site->forge);
    if (item && !poller_handle_item(site, item, now_ms, &error) && !is_told_to_wait(polled)) {
        retry_fail(retries_get(polled->item_retries, id),
                   g_strdup_printf("%s#%" G_GINT64_FORMAT ": %s", site->repo->name, item->number,
                                   error->message));
        inbox_set_error(site->store, id, error->message, now_ms);
    }
}

static void work_inbox(PolledRepo *polled, gint64 now_ms)
{
    g_autoptr(GError) error = NULL;
    int handled = 0;
    gint64 id = 0;

    while ((id = find_due_item(polled)) && handled < ITEMS_IN_A_STEP && !is_told_to_wait(polled)) {
        handle_item(polled, id, now_ms);
        handled++;
    }
    if (!store_check(polled->site.store, &error))
        fail_to_read(polled, error);
    if (handled > 0)
        wake_send(polled->site.config->state_dir, WAKE_SCHEDULER);
}

/* The inbox rests while its repository cannot be read. */
static gint64 due_ms(const PolledRepo *polled)
{
    gboolean readable = polled->site.repo_id && !polled->retry.error;

    return readable ? MIN(polled->poll_due_ms, polled->inbox_due_ms) : polled->poll_due_ms;
}

gint64 poller_step(Poller *poller, gint64 now_ms)
{
    gint64 clock_ms = clock_steady_ms(), wait_ms = WAIT_FOREVER_MS;

    for (guint tried = 0; tried < poller->count; tried++) {
        PolledRepo *polled = &poller->repos[poller->next];
        poller->next = (poller->next + 1) % poller->count;
        if (due_ms(polled) > clock_ms)
            continue;
        if (polled->poll_due_ms <= clock_ms)
            poll_repo(poller, polled, now_ms);
        if (!polled->retry.error)
            work_inbox(polled, now_ms);
        break;
    }
    clock_ms = clock_steady_ms();
    for (guint i = 0; i < poller->count; i++)
        wait_ms = MIN(wait_ms, due_ms(&poller->repos[i]) - clock_ms);
    return MAX(wait_ms, 0);
}

static const char *repo_error(const PolledRepo *polled)
{
    if (polled->retry.error)
        return polled->retry.error;
    return polled->inbox_error ? polled->inbox_error : polled->watch_retry.error;
}

const char *poller_error(const Poller *poller)
{
    for (guint i = 0; i < poller->count; i++)
        if (repo_error(&poller->repos[i]))
            return repo_error(&poller->repos[i]);
    return NULL;
}

ForgeSyncState poller_state(Poller *poller, GError **error)
{
    for (guint i = 0; i < poller->count; i++) {
        const PolledRepo *polled = &poller->repos[i];
        if (!backoff_is_stuck(&polled->retry.backoff) &&
            (!polled->is_current || polled->inbox_busy))
            return SYNC_BUSY;
    }
    if (!poller_error(poller))
        return SYNC_IDLE;
    error_service(error, "%s", poller_error(poller));
    return SYNC_STUCK;
}

gint64 poller_last_ms(const Poller *poller)
{
    return poller->last_ms;
}
