/* Sends a trigger to Jenkins for each ended run, in order within a repository.
 *
 * A trigger is marked as tried before its request and removed after it. One that is found marked is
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

/* A trigger that is still refused after this must not hold up the later ones for ever. */
#define GIVE_UP_MS ((gint64)7 * 24 * 3600 * 1000)
#define LONGEST_SLEEP_MS 60000

struct TriggerThread {
    gboolean dry_run;
    gboolean until_idle;
    Store *store;
    GThread *thread;

    GMutex lock; /* for the rest */
    GCond changed;
    gboolean woken;
    gboolean stopping;
    Config *config;
    GHashTable *failures; /* Retry by the id of a repository whose last try failed */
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
        {"MPITALLY_ID", id},
        {"MPITALLY_SITE", config->site},
        {"MPITALLY_REPO", run->repo},
        {"MPITALLY_RUN", number},
        {"MPITALLY_KIND", run_kind_name(run->kind)},
        {"MPITALLY_STATE", job_state_name(run->state)},
        {"MPITALLY_PR", pr},
        {"MPITALLY_HEAD", run->head},
        {"MPITALLY_BASE", run->base},
        {"MPITALLY_BASE_REF", run->branch},
        {"MPITALLY_RUN_URL", url},
        {"MPITALLY_JUNIT_URL", junit},
    };
    GStrv parameters = g_new0(char *, G_N_ELEMENTS(pairs) + 1);

    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++)
        parameters[i] = g_strconcat(pairs[i][0], "=", pairs[i][1], NULL);
    return parameters;
}

static gboolean send_trigger(Store *store, const Config *config, const JenkinsSpec *job,
                             const JenkinsTrigger *trigger, GError **error)
{
    g_autoptr(Report) run = report_load(store, NULL, trigger->run_id, REPORT_COUNTS, error);
    if (!run)
        return FALSE;

    store_begin(store);
    g_autofree char *state_id = store_meta_get(store, "id");
    jenkins_triggers_mark_tried(store, trigger->run_id);
    if (!store_commit(store, error))
        return FALSE;
    g_auto(GStrv) parameters = parameters_of(config, run, state_id);
    if (!jenkins_trigger(job, parameters, trigger->tried, error))
        return FALSE;
    crash_point();
    log_line("run %" G_GINT64_FORMAT ": triggered the Jenkins job %s", run->id, job->job);
    return TRUE;
}

/* Afterwards the trigger is gone, unless error is set. */
static gboolean deliver(Store *store, const Config *config, const JenkinsTrigger *trigger,
                        GError **error)
{
    const RepoConfig *repo = config_find_repo(config, trigger->repo);
    const JenkinsSpec *job = repo ? repo->notify : NULL;
    g_autoptr(GError) failure = NULL;

    if (job && trigger->dry) {
        log_line("run %" G_GINT64_FORMAT ": a dry run, so the Jenkins job %s is not triggered",
                 trigger->run_id, job->job);
    } else if (job && !send_trigger(store, config, job, trigger, &failure)) {
        if (!trigger->tried || clock_now_ms() - trigger->ended_ms < GIVE_UP_MS) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        log_line("run %" G_GINT64_FORMAT ": gave up on the Jenkins job %s after a week: %s",
                 trigger->run_id, job->job, failure->message);
    }
    store_begin(store);
    jenkins_triggers_remove(store, trigger->run_id);
    return store_commit(store, error);
}

/* A failure that lasts is logged once, and kept where the results page finds it. */
static void record_result(TriggerThread *sender, const JenkinsTrigger *trigger, const GError *error)
{
    g_autofree char *message =
        error ? g_strdup_printf("cannot tell Jenkins of run %" G_GINT64_FORMAT ": %s",
                                trigger->run_id, error->message)
              : NULL;

    g_mutex_lock(&sender->lock);
    gboolean news =
        error ? retry_fail(retries_get(sender->failures, trigger->repo_id), g_strdup(message))
              : g_hash_table_remove(sender->failures, &trigger->repo_id) &&
                    g_hash_table_size(sender->failures) == 0;
    g_mutex_unlock(&sender->lock);
    if (news)
        store_meta_set(sender->store, "notify.error", message);
    store_check(sender->store, NULL);
}

/* Tries at most one trigger of each repository. Returns how long there is nothing to do. */
static gint64 step(TriggerThread *sender, const Config *config)
{
    g_autoptr(GPtrArray) triggers = jenkins_triggers_next(sender->store, sender->dry_run);
    gint64 wait_ms = LONGEST_SLEEP_MS;

    /* A state that cannot be read is the scheduler's to complain of. */
    if (!store_check(sender->store, NULL))
        return wait_ms;
    for (guint i = 0; i < triggers->len; i++) {
        const JenkinsTrigger *trigger = triggers->pdata[i];
        g_autoptr(GError) error = NULL;
        g_mutex_lock(&sender->lock);
        gint64 due_in_ms = retries_wait_ms(sender->failures, trigger->repo_id);
        g_mutex_unlock(&sender->lock);
        wait_ms = MIN(wait_ms, due_in_ms);
        if (due_in_ms > 0)
            continue;
        deliver(sender->store, config, trigger, &error);
        record_result(sender, trigger, error);
        if (sender->until_idle)
            wake_send(config->state_dir, WAKE_SCHEDULER);
    }
    return wait_ms;
}

static gpointer trigger_thread_thread(gpointer data)
{
    TriggerThread *sender = data;

    for (gint64 wait_ms = 0;;) {
        gint64 end_us = g_get_monotonic_time() + wait_ms * 1000;
        g_mutex_lock(&sender->lock);
        while (!sender->woken && g_cond_wait_until(&sender->changed, &sender->lock, end_us))
            continue;
        sender->woken = FALSE;
        g_autoptr(Config) config = sender->stopping ? NULL : config_ref(sender->config);
        g_mutex_unlock(&sender->lock);
        if (!config)
            return NULL;
        wait_ms = step(sender, config);
    }
}

TriggerThread *trigger_thread_start(Config *config, gboolean dry_run, gboolean until_idle,
                                    GError **error)
{
    g_autoptr(Store) store = store_open(config->state_dir, STORE_CREATE, error);
    if (!store)
        return NULL;
    jenkins_triggers_set_dry(store, dry_run);
    store_meta_set(store, "notify.error", NULL);
    if (!store_check(store, error))
        return NULL;

    TriggerThread *sender = g_new0(TriggerThread, 1);
    sender->dry_run = dry_run;
    sender->until_idle = until_idle;
    sender->store = g_steal_pointer(&store);
    sender->config = config_ref(config);
    sender->failures = retries_new();
    g_mutex_init(&sender->lock);
    g_cond_init(&sender->changed);
    sender->thread = g_thread_new("notifier", trigger_thread_thread, sender);
    return sender;
}

void trigger_thread_wake(TriggerThread *sender)
{
    g_mutex_lock(&sender->lock);
    sender->woken = TRUE;
    g_cond_signal(&sender->changed);
    g_mutex_unlock(&sender->lock);
}

static void make_due(G_GNUC_UNUSED gpointer repo, gpointer failure, G_GNUC_UNUSED gpointer data)
{
    ((Retry *)failure)->backoff = (Backoff){0};
}

void trigger_thread_reload(TriggerThread *sender, Config *config)
{
    g_mutex_lock(&sender->lock);
    config_unref(sender->config);
    sender->config = config_ref(config);
    g_hash_table_foreach(sender->failures, make_due, NULL);
    g_mutex_unlock(&sender->lock);
    trigger_thread_wake(sender);
}

gboolean trigger_thread_is_idle(TriggerThread *sender, Store *store, char **stuck)
{
    g_autoptr(GPtrArray) triggers = jenkins_triggers_next(store, sender->dry_run);
    gboolean idle = store_check(store, NULL);
    const char *why = NULL;

    g_mutex_lock(&sender->lock);
    for (guint i = 0; idle && i < triggers->len; i++) {
        const Retry *failure =
            retries_find(sender->failures, ((JenkinsTrigger *)triggers->pdata[i])->repo_id);
        idle = failure && backoff_is_stuck(&failure->backoff);
        why = idle ? failure->error : NULL;
    }
    *stuck = g_strdup(why);
    g_mutex_unlock(&sender->lock);
    if (!idle)
        trigger_thread_wake(sender);
    return idle;
}

void trigger_thread_free(TriggerThread *sender)
{
    if (!sender)
        return;
    g_mutex_lock(&sender->lock);
    sender->stopping = TRUE;
    g_mutex_unlock(&sender->lock);
    trigger_thread_wake(sender);
    g_thread_join(sender->thread);
    if (sender->dry_run)
        jenkins_triggers_set_dry(sender->store, FALSE);
    store_close(sender->store);
    config_unref(sender->config);
    g_hash_table_unref(sender->failures);
    g_cond_clear(&sender->changed);
    g_mutex_clear(&sender->lock);
    g_free(sender);
}
