/* A run as a whole: pinning its commits, cancelling it, and its end. */
#include "bot/scheduler/internal.h"

#include "bot/forge/forge.h"
#include "bot/util/log.h"
#include "mpitally/util/text.h"

#define MAX_FETCHES 4

/* A rule is unused only if no job that it is meant for had its test. */
static void settle_rules(Scheduler *scheduler, const RunRow *run)
{
    const RepoConfig *repo = config_find_repo(scheduler->config, run->repo);
    g_autoptr(GPtrArray) jobs = schedule_jobs_of(scheduler->store, run->id);

    for (guint r = 0; repo && r < repo->known->len; r++) {
        const KnownFailure *rule = repo->known->pdata[r];
        int meant = 0;
        for (guint j = 0; j < jobs->len; j++) {
            const JobRow *job = jobs->pdata[j];
            const JobConfig *config = repo_find_job(repo, job->name);
            g_autoptr(GPtrArray) plan = config ? plan_whole(config->spec, NULL, 0) : plan_new();
            gboolean applies = FALSE;
            for (guint t = 0; t < plan->len && !applies; t++) {
                const SuiteSelection *target = plan->pdata[t];
                applies = known_failure_applies(rule, job->name, target->suite, target->ranks);
            }
            meant += applies;
        }
        ledger_settle_rule(scheduler->store, run->id, rule, meant);
    }
}

void runs_finish(Scheduler *scheduler, const RunRow *run)
{
    g_autofree char *state = schedule_end_run(scheduler->store, run->id, scheduler->now_ms);

    if (!state)
        return;
    settle_rules(scheduler, run);
    log_line("run %" G_GINT64_FORMAT " %s", run->id, state);
}

static void stop_run(Scheduler *scheduler, const RunRow *run, const char *state,
                     const char *message)
{
    Store *store = scheduler->store;
    g_autoptr(GPtrArray) jobs = schedule_jobs_of(store, run->id);

    for (guint j = 0; j < jobs->len; j++) {
        const JobRow *job = jobs->pdata[j];
        g_autoptr(GPtrArray) attempts = schedule_attempts_of(store, job->id);
        schedule_end_job(store, job, state, message, scheduler->now_ms);
        for (guint a = 0; a < attempts->len; a++)
            attempt_cancel(scheduler, attempts->pdata[a], message);
    }
    schedule_tell_run(store, run->id, message);
    log_line("run %" G_GINT64_FORMAT ": %s", run->id, message);
    runs_finish(scheduler, run);
}

typedef struct {
    Scheduler *scheduler;
    const RunRow *run;
} Pinning;

static cJSON *pin_request(const CheckoutRemote *remote, gconstpointer data)
{
    const Pinning *pinning = data;
    const RunRow *run = pinning->run;
    const Config *config = pinning->scheduler->config;
    const RepoConfig *repo = config_find_repo(config, run->repo);
    g_autoptr(GPtrArray) jobs = schedule_jobs_of(pinning->scheduler->store, run->id);
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_autofree char *ref = NULL;

    for (guint j = 0; j < jobs->len; j++) {
        const JobConfig *job = repo_find_job(repo, ((const JobRow *)jobs->pdata[j])->name);
        for (guint s = 0; job && s < job->spec->sources->len; s++)
            g_ptr_array_add(sources, job->spec->sources->pdata[s]);
    }
    if (run->kind == RUN_WATCH)
        ref = g_strconcat("refs/heads/", run->branch, NULL);
    else if (run->pr)
        ref = forge_pull_ref(&config->forge, run->pr, run->head_ref);
    return checkout_pin_request(remote, ref, run->head, run->kind == RUN_WATCH ? NULL : run->branch,
                                sources);
}

static void record_pin(Scheduler *scheduler, const RunRow *run, const cJSON *answer)
{
    const char *problem = json_string(answer, "error");
    const char *commit = json_string(answer, "commit");
    g_autofree char *conflict = fetch_conflict(answer, run->branch);
    g_autofree char *pin = json_print(answer);

    schedule_pin_run(scheduler->store, run->id, json_string(answer, "head"),
                     json_string(answer, "base"), commit, pin);
    if (conflict)
        stop_run(scheduler, run, "failed", conflict);
    else if (!commit)
        stop_run(scheduler, run, json_bool(answer, "code_fault") ? "failed" : "error",
                 problem ? problem : "the checkout named no commit");
}

gboolean runs_step(Scheduler *scheduler, GError **error)
{
    g_autoptr(GPtrArray) runs = schedule_runs_due(scheduler->store);
    g_autoptr(GHashTable) fetching = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < runs->len; i++) {
        const RunRow *run = runs->pdata[i];
        const Pinning pinning = {scheduler, run};
        gpointer repo = GSIZE_TO_POINTER(run->repo_id);
        g_autoptr(cJSON) answer = NULL;

        if (!scheduler_in_charge(scheduler, run->id))
            continue;
        if (!run->cancel) {
            Worker *worker = scheduler_worker(scheduler, "pin %" G_GINT64_FORMAT, run->id);
            /* Fetches into one mirror would only take turns, with their deadlines running. */
            if (!worker->child.pid && !worker->child.exited &&
                (g_hash_table_contains(fetching, repo) ||
                 g_hash_table_size(fetching) >= MAX_FETCHES))
                continue;
            answer = fetch_step(scheduler, worker, run, pin_request, &pinning);
            if (worker->child.pid)
                g_hash_table_add(fetching, repo);
            if (worker->child.pid || answer)
                fetch_expect_another(scheduler);
            if (!answer)
                continue;
        }
        store_begin(scheduler->store);
        if (answer)
            record_pin(scheduler, run, answer);
        else
            stop_run(scheduler, run, "cancelled", run->cancel);
        if (!scheduler_commit(scheduler, error))
            return FALSE;
    }
    return store_check(scheduler->store, error);
}
