/* Chooses the next write among all subjects. Each thing that fails waits by itself, so it
 * holds up nothing else; and a diff is used only while it is of the latest revision. */
#include "bot/sync/publisher.h"

#include "bot/sync/publisher_diff.h"
#include "bot/util/backoff_table.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

#define LOOK_MS 200
#define FIRST_REFUSAL_WAIT_MS ((gint64)1000) /* and then four times as long each time */
#define LONGEST_REFUSAL_WAIT_MS ((gint64)15 * 60 * 1000)

/* A subject that is not up to date. */
typedef struct {
    const RepoConfig *repo;
    const DirtySubject *subject; /* of the latest look */
    Diff *diff;                  /* NULL until it is made */
    gint64 revision;             /* the diff's */
    gint64 compared_ms;
    Retry comparing;
    GHashTable *retries; /* RetryState * by key_of */
} Publication;

struct Publisher {
    PublishContext publishing;
    GPtrArray *dirty; /* of the latest look; or NULL */
    GPtrArray *queue; /* Task *, in that order */
    Retry looking;
};

static void retry_state_free(gpointer data)
{
    RetryState *retry = data;

    g_free(retry->last_error);
    g_free(retry->digest);
    g_free(retry);
}

static void publication_free(gpointer data)
{
    Publication *publication = data;

    if (!publication)
        return;
    diff_free(publication->diff);
    g_free(publication->comparing.error);
    g_hash_table_unref(publication->retries);
    g_free(publication);
}

Publisher *publisher_new(const Config *config, Store *store, Forge *forge)
{
    Publisher *publisher = g_new0(Publisher, 1);

    publisher->publishing = (PublishContext){config, store, forge};
    publisher->queue = g_ptr_array_new_with_free_func(publication_free);
    return publisher;
}

void publisher_free(Publisher *publisher)
{
    if (!publisher)
        return;
    g_ptr_array_unref(publisher->queue);
    g_clear_pointer(&publisher->dirty, g_ptr_array_unref);
    g_free(publisher->looking.error);
    g_free(publisher);
}

static char *failure_text(const DirtySubject *subject, const GError *error)
{
    return g_strdup_printf("cannot publish %s#%" G_GINT64_FORMAT ": %s", subject->repo, subject->pr,
                           error->message);
}

/* Logs only what is new, or an hour's outage would fill the log with one sentence. */
static void note_failure(RetryState *retry, const DirtySubject *subject, const GError *error)
{
    gboolean refused = forge_error_is(error, FORGE_REFUSED) || forge_error_is(error, FORGE_GONE);

    g_free(retry->last_error);
    retry->last_error = failure_text(subject, error);
    if (retry->backoff.failures == 0 || refused != retry->refused)
        log_line("%s", retry->last_error);
    retry->refused = refused;
    /* Someone may mend the token, but each refusal costs a write of the budget. */
    if (refused)
        backoff_fail_between(&retry->backoff,
                             FIRST_REFUSAL_WAIT_MS << MIN(retry->backoff.failures, 10),
                             LONGEST_REFUSAL_WAIT_MS);
    else
        backoff_fail(&retry->backoff);
}

static void make_diff(Publisher *publisher, Publication *publication)
{
    g_autoptr(GError) error = NULL;

    diff_free(publication->diff);
    publication->diff =
        diff_build(&publisher->publishing, publication->repo, publication->subject, &error);
    publication->revision = publication->subject->revision;
    publication->compared_ms = clock_steady_ms();
    if (error)
        retry_fail(&publication->comparing, failure_text(publication->subject, error));
    else
        retry_clear(&publication->comparing);
}

/* NULL where the repository has left the configuration. */
static Publication *publication_new(const Config *config, const DirtySubject *subject)
{
    const RepoConfig *repo = config_find_repo(config, subject->repo);

    if (!repo)
        return NULL;
    Publication *publication = g_new0(Publication, 1);
    publication->repo = repo;
    publication->retries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, retry_state_free);
    return publication;
}

/* Takes that subject's publication out of the earlier queue, or returns NULL. Both queues are in
 * the order of their turns, so *at only moves on. */
static Publication *take_publication(GPtrArray *earlier, guint *at, const DirtySubject *subject)
{
    for (; *at < earlier->len; ++*at) {
        const DirtySubject *old = ((const Publication *)earlier->pdata[*at])->subject;
        if (old->turn > subject->turn)
            break;
        if (old->turn == subject->turn)
            return g_steal_pointer(&earlier->pdata[(*at)++]);
    }
    return NULL;
}

static gboolean is_done(const Publication *publication)
{
    return publication->diff && publication->diff->writes->len == 0;
}

/* Records which subjects have nothing left to send. */
static void mark_clean(Publisher *publisher, GError **error)
{
    const PublishContext *publishing = &publisher->publishing;
    guint done = 0;

    for (guint i = 0; i < publisher->queue->len; i++) {
        const Publication *publication = publisher->queue->pdata[i];
        if (!is_done(publication))
            continue;
        if (done++ == 0)
            store_begin(publishing->store);
        published_mark_clean(publishing->store, publication->subject);
    }
    if (done)
        store_commit(publishing->store, error);
}

static void reload_queue(Publisher *publisher, GError **error)
{
    const PublishContext *publishing = &publisher->publishing;
    g_autoptr(GPtrArray) dirty =
        published_dirty(publishing->store, forge_is_dry(publishing->forge));
    g_autoptr(GPtrArray) earlier = publisher->queue;
    guint at = 0;

    publisher->queue = g_ptr_array_new_with_free_func(publication_free);
    if (!store_check(publishing->store, error))
        g_ptr_array_set_size(dirty, 0);
    for (guint i = 0; i < dirty->len; i++) {
        DirtySubject *subject = dirty->pdata[i];
        Publication *publication = take_publication(earlier, &at, subject);
        if (!publication && !(publication = publication_new(publishing->config, subject)))
            continue;
        /* The configuration may spell it in another case by now. */
        subject->repo = publication->repo->name;
        publication->subject = subject;
        if (publication->revision != subject->revision)
            g_clear_pointer(&publication->diff, diff_free);
        g_ptr_array_add(publisher->queue, publication);
    }
    g_clear_pointer(&publisher->dirty, g_ptr_array_unref);
    publisher->dirty = g_steal_pointer(&dirty);
}

void publisher_look(Publisher *publisher)
{
    g_autoptr(GError) error = NULL;
    gint64 end_ms = clock_steady_ms() + LOOK_MS;

    if (backoff_wait_ms(&publisher->looking.backoff) > 0)
        return;
    mark_clean(publisher, &error);
    reload_queue(publisher, error ? NULL : &error);
    if (error)
        retry_fail(&publisher->looking,
                   g_strconcat("cannot publish the state: ", error->message, NULL));
    else
        retry_clear(&publisher->looking);

    /* A diff that cannot be acted on yet would only go stale. */
    if (forge_write_wait_ms(publisher->publishing.forge, FORGE_FINAL) > 0)
        return;
    for (guint i = 0; i < publisher->queue->len && clock_steady_ms() < end_ms; i++) {
        Publication *publication = publisher->queue->pdata[i];
        if (!publication->diff && backoff_wait_ms(&publication->comparing.backoff) == 0)
            make_diff(publisher, publication);
    }
}

static char *key_of(const DiffWrite *write)
{
    return g_strdup_printf("%d %s %s", write->sent->kind, write->sent->place, write->sent->name);
}

/* NULL where it was never tried. A refusal says nothing about a new result. */
static RetryState *retry_of(const Publication *publication, const DiffWrite *write)
{
    g_autofree char *key = g_hash_table_size(publication->retries) ? key_of(write) : NULL;
    RetryState *retry = key ? g_hash_table_lookup(publication->retries, key) : NULL;

    if (retry && retry->refused && write->urgency == FORGE_FINAL &&
        g_strcmp0(retry->digest, write->digest) != 0)
        return NULL;
    return retry;
}

static WriteQueue queue_of(const Publication *publication, const DiffWrite *write)
{
    const RetryState *retry = retry_of(publication, write);

    if (write->urgency == FORGE_PROGRESS || (retry && retry->refused))
        return QUEUE_PROGRESS;
    if (retry && retry->backoff.failures > 1 && write->priority != PRIORITY_REVOKE)
        return QUEUE_RETRIES;
    return QUEUE_RESULTS;
}

static gint64 queue_wait_ms(const Publisher *publisher, WriteQueue queue_kind)
{
    return forge_write_wait_ms(publisher->publishing.forge,
                               queue_kind == QUEUE_PROGRESS ? FORGE_PROGRESS : FORGE_FINAL);
}

/* Without the forge's own waits. */
static gint64 write_wait_ms(const Publication *publication, const DiffWrite *write)
{
    const RetryState *retry = retry_of(publication, write);
    gint64 hold_ms = publication->compared_ms + write->hold_ms - clock_steady_ms();
    gint64 retry_ms = retry ? backoff_wait_ms(&retry->backoff) : 0;

    return MAX(hold_ms, retry_ms);
}

typedef struct {
    Publication *publication;
    DiffWrite *write; /* NULL where none is due */
    gint64 wait_ms;
} Choice;

/* What takes a green away goes first, and what has failed most goes last. */
static int precedence(const Publication *publication, const DiffWrite *write)
{
    const RetryState *retry = retry_of(publication, write);
    return write->priority == PRIORITY_REVOKE ? -1 : retry ? retry->backoff.failures : 0;
}

static void consider(Choice *choice, Publication *publication, WriteQueue queue_kind)
{
    for (guint i = 0; publication->diff && i < publication->diff->writes->len; i++) {
        DiffWrite *write = publication->diff->writes->pdata[i];
        if (queue_of(publication, write) != queue_kind)
            continue;
        gint64 wait_ms = write_wait_ms(publication, write);
        choice->wait_ms = MIN(choice->wait_ms, wait_ms);
        if (wait_ms == 0 &&
            (!choice->write ||
             precedence(publication, write) < precedence(choice->publication, choice->write))) {
            choice->publication = publication;
            choice->write = write;
        }
    }
}

/* Of a commit or a pull request that nobody waits for, and that the forge will never take. */
static gboolean is_hopeless(const Publisher *publisher, const Publication *publication,
                            const DiffWrite *write, const GError *error)
{
    if (!write->status && forge_error_is(error, FORGE_GONE)) {
        /* The pull request was deleted, unless it is the whole repository that we cannot see. */
        g_autoptr(ForgeRepo) repo =
            forge_repo(publisher->publishing.forge, publication->subject->repo, NULL);
        return repo != NULL;
    }
    if (!write->status)
        return !publication->subject->open && forge_error_is(error, FORGE_REFUSED);
    return forge_error_is(error, FORGE_REFUSED) && write->state != STATUS_PENDING &&
           forge_refused_as_invalid(publisher->publishing.forge) &&
           (!publication->subject->open ||
            g_strcmp0(write->status->sha, publication->subject->head) != 0);
}

static void deliver(Publisher *publisher, Publication *publication, DiffWrite *write)
{
    const PublishContext *publishing = &publisher->publishing;
    g_autofree char *key = key_of(write);
    RetryState *retry = retry_of(publication, write);
    g_autoptr(GError) error = NULL;

    if (!retry) {
        retry = g_new0(RetryState, 1);
        g_hash_table_replace(publication->retries, g_strdup(key), retry);
    }
    SendResult result = diff_deliver(publishing, publication->subject, write, retry, &error);
    /* A rate limit is no fault of this write. */
    if (result == SEND_FAILED && forge_wait_ms(publishing->forge) == 0) {
        note_failure(retry, publication->subject, error);
        g_free(retry->digest);
        retry->digest = g_strdup(write->digest);
        if (is_hopeless(publisher, publication, write, error) &&
            diff_abandon(publishing, publication->subject, write, NULL))
            result = SEND_DONE;
    }
    if (result == SEND_DONE) {
        g_hash_table_remove(publication->retries, key);
        g_ptr_array_remove(publication->diff->writes, write);
    } else {
        /* The record has changed, and with it perhaps the write's priority. */
        g_clear_pointer(&publication->diff, diff_free);
    }
}

gint64 publisher_step(Publisher *publisher, WriteQueue queue_kind)
{
    gint64 rate_limit_ms = queue_wait_ms(publisher, queue_kind);
    Choice choice = {.wait_ms = WAIT_FOREVER_MS};

    if (publisher->looking.error)
        return MAX(backoff_wait_ms(&publisher->looking.backoff), 1);
    if (rate_limit_ms > 0)
        return rate_limit_ms;
    for (guint i = 0; i < publisher->queue->len; i++) {
        Publication *publication = publisher->queue->pdata[i];
        gint64 diff_ms = backoff_wait_ms(&publication->comparing.backoff);

        if (!publication->diff || is_done(publication))
            choice.wait_ms = MIN(choice.wait_ms, diff_ms);
        consider(&choice, publication, queue_kind);
    }
    if (!choice.write)
        return choice.wait_ms;

    /* Another subject may have spoken about this commit since. */
    Publication *publication = choice.publication;
    if (publication->diff->shared) {
        make_diff(publisher, publication);
        choice = (Choice){.wait_ms = WAIT_FOREVER_MS};
        consider(&choice, publication, queue_kind);
    }
    if (choice.write)
        deliver(publisher, publication, choice.write);
    return 0;
}

static gboolean is_stuck(const RetryState *retry)
{
    return retry &&
           (backoff_is_stuck(&retry->backoff) || (retry->refused && retry->backoff.failures > 1));
}

/* Returns whether the publication can be waited for; else it may set why not. */
static gboolean is_moving(const Publisher *publisher, const Publication *publication,
                          const char **why)
{
    if (!publication->diff && backoff_is_stuck(&publication->comparing.backoff)) {
        *why = publication->comparing.error;
        return FALSE;
    }
    if (!publication->diff)
        return queue_wait_ms(publisher, QUEUE_RESULTS) <= SYNC_LONG_WAIT_MS;
    for (guint i = 0; i < publication->diff->writes->len; i++) {
        const DiffWrite *write = publication->diff->writes->pdata[i];
        const RetryState *retry = retry_of(publication, write);

        if (is_stuck(retry))
            *why = retry->last_error;
        else if (queue_wait_ms(publisher, queue_of(publication, write)) <= SYNC_LONG_WAIT_MS)
            return TRUE;
    }
    return is_done(publication);
}

ForgeSyncState publisher_state(Publisher *publisher, GError **error)
{
    const char *why = "results wait to be sent, but the forge's limit on writes is reached";

    if (publisher->looking.error) {
        if (!backoff_is_stuck(&publisher->looking.backoff))
            return SYNC_BUSY;
        why = publisher->looking.error;
    } else if (publisher->queue->len == 0) {
        return SYNC_IDLE;
    }
    for (guint i = 0; !publisher->looking.error && i < publisher->queue->len; i++) {
        if (is_moving(publisher, publisher->queue->pdata[i], &why))
            return SYNC_BUSY;
    }
    error_service(error, "%s", why);
    return SYNC_STUCK;
}
