/* Sends the notices of ended runs, in order within a repository.
 *
 * A notice is marked as tried before its request and removed after it. One that is found marked is
 * first looked for in Jenkins by its MPITALLY_ID, so a crash or a lost reply starts no second
 * build. */
#include "bot/sync/jenkins_trigger.h"

#include "bot/report/report.h"
#include "bot/store/jenkins_triggers.h"
#include "bot/util/backoff_table.h"
#include "bot/util/log.h"
#include "bot/util/wake.h"
#include "mpitally/jenkins.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/crash_point.h"

/* A notice that is still refused after this must not hold up the later ones for ever. */
#define GIVE_UP_MS ((gint64)7 * 24 * 3600 * 1000)
#define LONGEST_SLEEP_MS 60000

struct Notifier {
    DaemonOptions options;
    Store *store;
    GThread *thread;

    GMutex lock; /* for the rest */
    GCond changed;
    gboolean woken;
    gboolean stopping;
    Config *config;
    GHashTable *troubles; /* from the name of a repository whose last try failed, to its Retry */
};

static char *run_url(const Config *config, gint64 run_id)
{
    const WebConfig *web = &config->web;

    if (!web->public_url && !web->listen)
        return NULL;
    return g_strdup_printf("%s%s/runs/%" G_GINT64_FORMAT, web->public_url ? "" : "http://",
                           web->public_url ? web->public_url : web->listen, run_id);
}

static GStrv parameters_of(const Config *config, const Report *run, const char *state_id)
{
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, run->id);
    g_autofree char *id = g_strjoin("-", config->site, state_id, "run", number, NULL);
    g_autofree char *pr = run->pr ? g_strdup_printf("%" G_GINT64_FORMAT, run->pr) : NULL;
    g_autofree char *url = run_url(config, run->id);
    g_autofree char *junit = url ? g_strconcat(url, "/junit.xml", NULL) : NULL;
    const char *const pairs[][2] = {
        {"MPITALLY_ID", id},          {"MPITALLY_SITE", config->site},
        {"MPITALLY_REPO", run->repo}, {"MPITALLY_RUN", number},
        {"MPITALLY_KIND", run->kind}, {"MPITALLY_STATE", report_state_name(run->state)},
        {"MPITALLY_PR", pr},          {"MPITALLY_HEAD", run->head},
        {"MPITALLY_BASE", run->base}, {"MPITALLY_BASE_REF", run->branch},
        {"MPITALLY_RUN_URL", url},    {"MPITALLY_JUNIT_URL", junit},
    };
    GStrv parameters = g_new0(char *, G_N_ELEMENTS(pairs) + 1);

    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++)
        parameters[i] = g_strconcat(pairs[i][0], "=", pairs[i][1], NULL);
    return parameters;
}

static gboolean trigger(Store *store, const Config *config, const JenkinsSpec *job,
                        const Notice *notice, GError **error)
{
    g_autoptr(Report) run = report_load(store, NULL, notice->run_id, REPORT_COUNTS, error);
    if (!run)
        return FALSE;

    store_begin(store);
    g_autofree char *state_id = store_meta_get(store, "id");
    notices_mark_tried(store, notice->run_id);
    if (!store_commit(store, error))
        return FALSE;
    g_auto(GStrv) parameters = parameters_of(config, run, state_id);
    if (!jenkins_trigger(job, parameters, notice->tried, error))
        return FALSE;
    crash_point();
    log_line("run %" G_GINT64_FORMAT ": triggered the Jenkins job %s", run->id, job->job);
    return TRUE;
}

/* Afterwards the notice is gone, unless error is set. */
static gboolean deliver(Store *store, const Config *config, const Notice *notice, GError **error)
{
    const RepoConfig *repo = config_find_repo(config, notice->repo);
    const JenkinsSpec *job = repo ? repo->notify : NULL;
    g_autoptr(GError) failure = NULL;

    if (job && notice->dry) {
        log_line("run %" G_GINT64_FORMAT ": a dry run, so the Jenkins job %s is not triggered",
                 notice->run_id, job->job);
    } else if (job && !trigger(store, config, job, notice, &failure)) {
        if (!notice->tried || clock_now_ms() - notice->ended_ms < GIVE_UP_MS) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        log_line("run %" G_GINT64_FORMAT ": gave up on the Jenkins job %s after a week: %s",
                 notice->run_id, job->job, failure->message);
    }
    store_begin(store);
    notices_remove(store, notice->run_id);
    return store_commit(store, error);
}

static gint64 wait_of(Notifier *notifier, const char *repo)
{
    g_mutex_lock(&notifier->lock);
    const Retry *trouble = g_hash_table_lookup(notifier->troubles, repo);
    gint64 wait_ms = trouble ? backoff_wait_ms(&trouble->backoff) : 0;
    g_mutex_unlock(&notifier->lock);
    return wait_ms;
}

/* Returns whether the failure is news. */
static gboolean add_trouble(Notifier *notifier, const char *repo, const char *message)
{
    Retry *trouble = g_hash_table_lookup(notifier->troubles, repo);

    if (!trouble) {
        trouble = g_new0(Retry, 1);
        g_hash_table_insert(notifier->troubles, g_strdup(repo), trouble);
    }
    gboolean news = g_strcmp0(trouble->error, message) != 0;
    retry_fail(trouble, g_strdup(message));
    return news;
}

/* A failure that lasts is logged once, and kept where the results page finds it. */
static void record(Notifier *notifier, const Notice *notice, const GError *error)
{
    g_autofree char *message =
        error ? g_strdup_printf("cannot tell Jenkins of run %" G_GINT64_FORMAT ": %s",
                                notice->run_id, error->message)
              : NULL;

    g_mutex_lock(&notifier->lock);
    gboolean news = error ? add_trouble(notifier, notice->repo, message)
                          : g_hash_table_remove(notifier->troubles, notice->repo) &&
                                g_hash_table_size(notifier->troubles) == 0;
    g_mutex_unlock(&notifier->lock);
    if (news)
        store_meta_set(notifier->store, "notify.error", message);
    store_check(notifier->store, NULL);
}

/* Tries at most one notice of each repository. Returns how long there is nothing to do. */
static gint64 step(Notifier *notifier, const Config *config)
{
    g_autoptr(GPtrArray) notices = notices_next(notifier->store, notifier->options.dry_run);
    gint64 wait_ms = LONGEST_SLEEP_MS;

    /* A state that cannot be read is the scheduler's to complain of. */
    if (!store_check(notifier->store, NULL))
        return wait_ms;
    for (guint i = 0; i < notices->len; i++) {
        const Notice *notice = notices->pdata[i];
        g_autoptr(GError) error = NULL;
        gint64 due_in_ms = wait_of(notifier, notice->repo);
        wait_ms = MIN(wait_ms, due_in_ms);
        if (due_in_ms > 0)
            continue;
        deliver(notifier->store, config, notice, &error);
        record(notifier, notice, error);
        if (notifier->options.until_idle)
            wake_send(config->state_dir, WAKE_SCHEDULER);
    }
    return wait_ms;
}

static gpointer notifier_thread(gpointer data)
{
    Notifier *notifier = data;

    for (gint64 wait_ms = 0;;) {
        gint64 end_us = g_get_monotonic_time() + wait_ms * 1000;
        g_mutex_lock(&notifier->lock);
        while (!notifier->woken && g_cond_wait_until(&notifier->changed, &notifier->lock, end_us))
            continue;
        notifier->woken = FALSE;
        g_autoptr(Config) config = notifier->stopping ? NULL : config_ref(notifier->config);
        g_mutex_unlock(&notifier->lock);
        if (!config)
            return NULL;
        wait_ms = step(notifier, config);
    }
}

Notifier *notifier_start(Config *config, DaemonOptions options, GError **error)
{
    g_autoptr(Store) store = store_open(config->state_dir, STORE_CREATE, error);
    if (!store)
        return NULL;
    notices_set_dry(store, options.dry_run);
    store_meta_set(store, "notify.error", NULL);
    if (!store_check(store, error))
        return NULL;

    Notifier *notifier = g_new0(Notifier, 1);
    notifier->options = options;
    notifier->store = g_steal_pointer(&store);
    notifier->config = config_ref(config);
    notifier->troubles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, retry_free);
    g_mutex_init(&notifier->lock);
    g_cond_init(&notifier->changed);
    notifier->thread = g_thread_new("notifier", notifier_thread, notifier);
    return notifier;
}

void notifier_wake(Notifier *notifier)
{
    g_mutex_lock(&notifier->lock);
    notifier->woken = TRUE;
    g_cond_signal(&notifier->changed);
    g_mutex_unlock(&notifier->lock);
}

static void make_due(G_GNUC_UNUSED gpointer repo, gpointer trouble, G_GNUC_UNUSED gpointer data)
{
    ((Retry *)trouble)->backoff = (Backoff){0};
}

void notifier_reload(Notifier *notifier, Config *config)
{
    g_mutex_lock(&notifier->lock);
    config_unref(notifier->config);
    notifier->config = config_ref(config);
    g_hash_table_foreach(notifier->troubles, make_due, NULL);
    g_mutex_unlock(&notifier->lock);
    notifier_wake(notifier);
}

gboolean notifier_is_idle(Notifier *notifier, Store *store, char **stuck)
{
    g_autoptr(GPtrArray) notices = notices_next(store, notifier->options.dry_run);
    gboolean idle = store_check(store, NULL);
    const char *why = NULL;

    g_mutex_lock(&notifier->lock);
    for (guint i = 0; idle && i < notices->len; i++) {
        const Retry *trouble =
            g_hash_table_lookup(notifier->troubles, ((Notice *)notices->pdata[i])->repo);
        idle = trouble && backoff_is_stuck(&trouble->backoff);
        why = idle ? trouble->error : NULL;
    }
    *stuck = g_strdup(why);
    g_mutex_unlock(&notifier->lock);
    if (!idle)
        notifier_wake(notifier);
    return idle;
}

void notifier_free(Notifier *notifier)
{
    if (!notifier)
        return;
    g_mutex_lock(&notifier->lock);
    notifier->stopping = TRUE;
    g_mutex_unlock(&notifier->lock);
    notifier_wake(notifier);
    g_thread_join(notifier->thread);
    if (notifier->options.dry_run)
        notices_set_dry(notifier->store, FALSE);
    store_close(notifier->store);
    config_unref(notifier->config);
    g_hash_table_unref(notifier->troubles);
    g_cond_clear(&notifier->changed);
    g_mutex_clear(&notifier->lock);
    g_free(notifier);
}
