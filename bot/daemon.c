/* The daemon's threads: how they start, reload and stop. */
#include "bot/daemon.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "bot/scheduler/scheduler.h"
#include "bot/store/published.h"
#include "bot/sync/jenkins_trigger.h"
#include "bot/sync/loop.h"
#include "bot/util/events.h"
#include "bot/util/log.h"
#include "bot/util/wake.h"
#include "bot/web/web.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

#define TRIM_GAP_MS 1000
#define LONGEST_SLEEP_MS 60000

typedef struct {
    DaemonOptions options;
    char *state_dir;
    Config *config;
    Store *store;
    Scheduler *scheduler;
    char *complaint; /* the scheduler's failure that was last logged */
    Web *web;
    TriggerThread *sender;
    char *unsent; /* why --until-idle left without telling Jenkins all */

    /* The forge thread's own. */
    Store *forge_store;
    ForgeSync *forge_sync;
    int publisher_fd;
    int poller_fd;

    GMutex lock; /* for the rest */
    gboolean stopping;
    Config *reloaded; /* for the forge thread to take */
    /* To learn that both are idle at once, an idle scheduler asks a new question, and the forge
     * thread answers it after a step that began later. */
    guint question;
    guint answered;
    GError *stuck;
} Daemon;

static void daemon_clear(Daemon *daemon)
{
    web_free(daemon->web);
    trigger_thread_free(daemon->sender);
    g_clear_pointer(&daemon->forge_sync, forge_sync_free);
    g_clear_pointer(&daemon->scheduler, scheduler_free);
    store_close(daemon->forge_store);
    store_close(daemon->store);
    config_unref(daemon->reloaded);
    config_unref(daemon->config);
    g_clear_error(&daemon->stuck);
    g_free(daemon->complaint);
    g_free(daemon->unsent);
    g_free(daemon->state_dir);
    g_mutex_clear(&daemon->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_clear)

static void answer_if_idle(Daemon *daemon, guint question)
{
    GError *stuck = NULL;
    gboolean busy = forge_sync_state(daemon->forge_sync, &stuck) == SYNC_BUSY;
    guint answer = busy ? 0 : question;

    g_mutex_lock(&daemon->lock);
    gboolean news = answer && daemon->answered != answer;
    daemon->answered = answer;
    g_clear_error(&daemon->stuck);
    daemon->stuck = stuck;
    g_mutex_unlock(&daemon->lock);
    if (news)
        wake_send(daemon->state_dir, WAKE_SCHEDULER);
}

static gpointer forge_thread(gpointer data)
{
    Daemon *daemon = data;

    for (gint64 trim_at_ms = 0;;) {
        g_autoptr(GError) error = NULL;
        wake_take(daemon->publisher_fd);
        g_mutex_lock(&daemon->lock);
        g_autoptr(Config) reloaded = g_steal_pointer(&daemon->reloaded);
        gboolean stopping = daemon->stopping;
        guint question = daemon->question;
        g_mutex_unlock(&daemon->lock);

        if (stopping)
            return NULL;
        if (reloaded && !forge_sync_reload(daemon->forge_sync, reloaded, &error))
            log_line("the forge keeps its old configuration: %s", error->message);
        /* An import ends its run in another process, and wakes only this thread. */
        trigger_thread_wake(daemon->sender);
        if (wake_take(daemon->poller_fd))
            forge_sync_poll_soon(daemon->forge_sync);
        gint64 wait_ms = forge_sync_step(daemon->forge_sync, clock_now_ms());
        if (daemon->options.until_idle)
            answer_if_idle(daemon, question);
        if (wait_ms > 0 && clock_steady_ms() >= trim_at_ms) {
            /* A page of pull requests takes megabytes, which malloc would keep for good. */
            malloc_trim(0);
            trim_at_ms = clock_steady_ms() + TRIM_GAP_MS;
        }

        struct pollfd fds[] = {{daemon->publisher_fd, POLLIN, 0}, {daemon->poller_fd, POLLIN, 0}};
        poll(fds, G_N_ELEMENTS(fds), (int)CLAMP(wait_ms, 0, LONGEST_SLEEP_MS));
    }
}

static gboolean check_sandbox(const Config *config, GError **error)
{
    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        if (host_caps(host)->is_this_machine && host->sandbox.enabled)
            return sandbox_check(error);
    }
    return TRUE;
}

/* What the forge shows depends on the configuration, which may have changed. */
static gboolean take_configuration(Daemon *daemon, const Config *config, GError **error)
{
    g_autofree char *text = NULL;
    gsize size = 0;

    g_file_get_contents(config->path, &text, &size, NULL);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)text, size);
    store_begin(daemon->store);
    g_autofree char *before = store_meta_get(daemon->store, "daemon.config");
    if (g_strcmp0(before, digest) != 0)
        published_touch_all(daemon->store);
    store_meta_set(daemon->store, "daemon.config", digest);
    return store_commit(daemon->store, error);
}

static void reload(Daemon *daemon)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(daemon->config->path, &error);

    if (config && strcmp(config->state_dir, daemon->state_dir) != 0)
        error_input(&error, "a new state_dir needs a restart");
    if (error || !check_sandbox(config, &error)) {
        log_line("the old configuration stays in force: %s", error->message);
        return;
    }
    scheduler_reload(daemon->scheduler, config);
    trigger_thread_reload(daemon->sender, config);
    if (!web_reload(daemon->web, config, &error))
        log_line("the results page stays as it was: %s", error->message);
    g_clear_error(&error);
    g_mutex_lock(&daemon->lock);
    config_unref(daemon->reloaded);
    daemon->reloaded = config_ref(config);
    g_mutex_unlock(&daemon->lock);
    if (!take_configuration(daemon, config, &error))
        log_line("%s", error->message);
    wake_send(daemon->state_dir, WAKE_PUBLISHER);
    config_unref(daemon->config);
    daemon->config = g_steal_pointer(&config);
    log_line("reloaded %s", daemon->config->path);
}

/* A failure that lasts is logged once, and `status` shows it where the state can still be written.
 */
static void complain(Daemon *daemon, const GError *error)
{
    const char *message = error ? error->message : NULL;

    if (g_strcmp0(message, daemon->complaint) == 0)
        return;
    log_line("%s", message ? message : "the scheduler works again");
    g_free(daemon->complaint);
    daemon->complaint = g_strdup(message);
    store_meta_set(daemon->store, "daemon.error", message);
    store_check(daemon->store, NULL);
}

/* Whether all threads have nothing left to do. *asked is the open question, or 0. */
static gboolean all_idle(Daemon *daemon, guint *asked)
{
    g_mutex_lock(&daemon->lock);
    gboolean answered = *asked && daemon->answered == *asked;
    g_mutex_unlock(&daemon->lock);

    /* Looked at after the answer, since the forge thread may have queued a run before it. */
    if (!scheduler_is_idle(daemon->scheduler)) {
        *asked = 0;
        return FALSE;
    }
    if (!*asked) {
        g_mutex_lock(&daemon->lock);
        *asked = ++daemon->question;
        g_mutex_unlock(&daemon->lock);
        wake_send(daemon->state_dir, WAKE_PUBLISHER);
    }
    g_clear_pointer(&daemon->unsent, g_free);
    return answered && trigger_thread_is_idle(daemon->sender, daemon->store, &daemon->unsent);
}

/* With --until-idle, nobody is there to mend what keeps failing. */
#define FAILURES_UNTIL_IDLE 5

static gboolean schedule(Daemon *daemon, GError **error)
{
    guint asked = 0;

    for (int failures = 0;;) {
        g_autoptr(GError) failure = NULL;
        if (events_take_signal(SIGTERM) || events_take_signal(SIGINT))
            return TRUE;
        if (events_take_signal(SIGHUP))
            reload(daemon);
        failures = scheduler_step(daemon->scheduler, clock_now_ms(), &failure) ? 0 : failures + 1;
        complain(daemon, failure);
        trigger_thread_wake(daemon->sender);
        if (daemon->options.until_idle && failures >= FAILURES_UNTIL_IDLE)
            return error_service(error, "%s", failure->message);
        if (daemon->options.until_idle && all_idle(daemon, &asked))
            return TRUE;
        scheduler_wait(daemon->scheduler, LONGEST_SLEEP_MS);
    }
}

static gboolean open_all(Daemon *daemon, GError **error)
{
    const char *dir = daemon->state_dir;
    g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, clock_now_ms());

    if (!wake_claim(dir, error) || !(daemon->store = store_open(dir, STORE_VERIFY, error)) ||
        !(daemon->forge_store = store_open(dir, STORE_CREATE, error)))
        return FALSE;
    daemon->forge_sync =
        forge_sync_new(daemon->config, daemon->forge_store, daemon->options.dry_run, error);
    if (!daemon->forge_sync || !check_sandbox(daemon->config, error) ||
        (daemon->publisher_fd = wake_listen(dir, WAKE_PUBLISHER, error)) < 0 ||
        (daemon->poller_fd = wake_listen(dir, WAKE_POLLER, error)) < 0)
        return FALSE;
    daemon->scheduler =
        scheduler_new(daemon->config, daemon->store,
                      daemon->options.until_idle ? SCHEDULE_UNTIL_IDLE : SCHEDULE_FOREVER);
    store_meta_set(daemon->store, "daemon.started_ms", now);
    store_meta_set(daemon->store, "daemon.error", NULL);
    return take_configuration(daemon, daemon->config, error) &&
           (daemon->web = web_start(daemon->config, error)) &&
           (daemon->sender = trigger_thread_start(daemon->config, daemon->options.dry_run,
                                                  daemon->options.until_idle, error));
}

gboolean daemon_serve(Config *config, DaemonOptions options, GError **error)
{
    g_auto(Daemon) daemon = {
        .options = options, .state_dir = g_strdup(config->state_dir), .config = config_ref(config)};

    events_catch_signals();
    /* With an arena for each worker, each would keep the most that it ever used. */
    mallopt(M_ARENA_MAX, 1);
    g_mutex_init(&daemon.lock);
    if (!open_all(&daemon, error))
        return FALSE;
    int wakes = wake_listen(daemon.state_dir, WAKE_SCHEDULER, error);
    if (wakes < 0)
        return FALSE;
    events_watch_wakes(wakes);
    log_line("serving as %s from %s", config->site, daemon.state_dir);

    GThread *forge = g_thread_new("forge", forge_thread, &daemon);
    gboolean fine = schedule(&daemon, error);
    g_mutex_lock(&daemon.lock);
    daemon.stopping = TRUE;
    g_mutex_unlock(&daemon.lock);
    wake_send(daemon.state_dir, WAKE_PUBLISHER);
    g_thread_join(forge);
    log_line("stopped");
    const char *undone = daemon.stuck ? daemon.stuck->message : daemon.unsent;
    return fine && (!undone || error_service(error, "%s", undone));
}
