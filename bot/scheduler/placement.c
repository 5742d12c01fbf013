/* Gives waiting jobs their hosts. The pull request that holds the fewest slots goes first, so a
 * large matrix does not keep a small one waiting; among equals, the one whose last turn, or else
 * its request, is longest ago. */
#include "bot/scheduler/internal.h"

#include "bot/util/log.h"
#include "bot/util/wake.h"

/* A host that is fit, yet lost a job, gets it once more. */
#define CHANCES 2

/* How a host stands with a job, best first. */
typedef enum { HOST_FRESH, HOST_SECOND_CHANCE, HOST_BENCHED, HOST_OUT } PullStatus;

gboolean attempt_was_unlucky(const AttemptRow *attempt)
{
    return is(attempt->outcome, "site_error") || is(attempt->outcome, "host_error") ||
           is(attempt->outcome, "suspect");
}

static gboolean is_setback(const AttemptRow *attempt, const char *side, const char *commit)
{
    return is(attempt->side, side) && is(attempt->commit, commit) && attempt_was_unlucky(attempt);
}

static PullStatus pull_status_of(const Work *work, const GPtrArray *attempts, const char *side,
                                 const char *commit, const HostSpec *host)
{
    HostState state = schedule_host(work->store, host->name);
    int used = 0;

    for (guint i = 0; i < attempts->len; i++) {
        const AttemptRow *attempt = attempts->pdata[i];
        if (is(attempt->host, host->name) && is_setback(attempt, side, commit))
            used += is(attempt->outcome, "site_error") ? 1 : CHANCES;
    }
    if (state.drained || used >= CHANCES)
        return HOST_OUT;
    /* With nothing else left a benched host is worth a try: it may have been mended. */
    return state.benched ? HOST_BENCHED : used ? HOST_SECOND_CHANCE : HOST_FRESH;
}

gboolean placement_has_host(const Work *work, const GPtrArray *attempts, const char *side,
                            const char *commit, const char *except)
{
    for (guint i = 0; i < work->config->hosts->len; i++) {
        const HostSpec *host = work->config->hosts->pdata[i];
        if (!is(except, host->name) &&
            pull_status_of(work, attempts, side, commit, host) < (except ? HOST_BENCHED : HOST_OUT))
            return TRUE;
    }
    return FALSE;
}

char *placement_explain(const Work *work, const GPtrArray *attempts, const char *side,
                        const char *commit)
{
    GString *text = g_string_new(NULL);

    for (guint h = 0; h < work->config->hosts->len; h++) {
        const HostSpec *host = work->config->hosts->pdata[h];
        const char *cause = "it is drained";
        for (guint i = 0; i < attempts->len; i++) {
            const AttemptRow *attempt = attempts->pdata[i];
            if (is(attempt->host, host->name) && is_setback(attempt, side, commit))
                cause = attempt->message;
        }
        g_string_append_printf(text, "%s%s: %s", h ? "; " : "no host is left. ", host->name, cause);
    }
    return g_string_free(text, FALSE);
}

/* The tables borrow their keys from the claims and the configuration. */
typedef struct {
    Scheduler *scheduler;
    GPtrArray *held;
    GHashTable *by_host;  /* slots in use */
    GHashTable *by_party; /* likewise */
    GHashTable *drained;  /* a set of hosts */
} Floor;

static guint count_of(GHashTable *counts, gconstpointer key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
}

static void take_slot(Floor *floor, char *host, Claim *claim)
{
    g_hash_table_insert(floor->by_host, host, GUINT_TO_POINTER(count_of(floor->by_host, host) + 1));
    g_hash_table_insert(floor->by_party, &claim->party,
                        GUINT_TO_POINTER(count_of(floor->by_party, &claim->party) + 1));
}

static void floor_clear(Floor *floor)
{
    g_hash_table_unref(floor->by_host);
    g_hash_table_unref(floor->by_party);
    g_hash_table_unref(floor->drained);
    g_ptr_array_unref(floor->held);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Floor, floor_clear)

static Floor floor_survey(Scheduler *scheduler)
{
    Floor floor = {.scheduler = scheduler,
                   .held = schedule_slots_held(scheduler->store),
                   .by_host = g_hash_table_new(g_str_hash, g_str_equal),
                   .by_party = g_hash_table_new(g_int64_hash, g_int64_equal),
                   .drained = g_hash_table_new(NULL, NULL)};
    /* The slots of a daemon that is down would never come free for `mpitally run`. */
    gboolean served =
        scheduler->mode != SCHEDULE_OWN || wake_daemon_runs(store_dir(scheduler->store));

    for (guint i = 0; i < floor.held->len; i++) {
        Claim *claim = floor.held->pdata[i];
        if (served || scheduler_in_charge(scheduler, claim->run_id) ||
            g_hash_table_contains(scheduler->foreign, GSIZE_TO_POINTER(claim->run_id)))
            take_slot(&floor, claim->host, claim);
    }
    for (guint i = 0; i < scheduler->config->hosts->len; i++) {
        HostSpec *host = scheduler->config->hosts->pdata[i];
        if (schedule_host(scheduler->store, host->name).drained)
            g_hash_table_add(floor.drained, host);
    }
    return floor;
}

static gboolean has_room(const Floor *floor, const HostSpec *host)
{
    return (int)count_of(floor->by_host, host->name) < host->slots;
}

/* Whether a job that waits for these hosts can only go on waiting. A drained one may have left it
 * with none. */
static gboolean all_full(const Floor *floor, const GPtrArray *hosts)
{
    for (guint i = 0; i < hosts->len; i++) {
        if (has_room(floor, hosts->pdata[i]) ||
            g_hash_table_contains(floor->drained, hosts->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

/* The base is best compared on the host that ran the head. */
static const char *head_host(const JobRow *job, const GPtrArray *attempts)
{
    for (guint i = 0; is(job->next, "base") && i < attempts->len; i++) {
        const AttemptRow *attempt = attempts->pdata[i];
        if (attempt->id == job->attempt_id)
            return attempt->host;
    }
    return NULL;
}

/* NULL while the best hosts are full, or with *hopeless set where there is none. */
static const HostSpec *choose(const Floor *floor, const Work *work, gboolean *hopeless)
{
    const JobRow *job = work->job;
    g_autoptr(GPtrArray) attempts = schedule_attempts_of(work->store, job->id);
    const char *favourite = head_host(job, attempts);
    const HostSpec *chosen = NULL;
    PullStatus best = HOST_OUT;

    for (guint i = 0; work->config && i < work->config->hosts->len; i++) {
        const HostSpec *host = work->config->hosts->pdata[i];
        PullStatus standing = pull_status_of(work, attempts, job->next, job->next_commit, host);
        if (standing == HOST_FRESH && is(favourite, host->name))
            return has_room(floor, host) ? host : NULL;
        if (standing < best)
            chosen = NULL;
        best = MIN(best, standing);
        if (standing == best && !chosen && has_room(floor, host))
            chosen = host;
    }
    *hopeless = best == HOST_OUT;
    return *hopeless ? NULL : chosen;
}

/* Spares the database a look at each job of a long queue. */
static gboolean must_wait(const Floor *floor, const Claim *claim)
{
    const RepoConfig *repo = config_find_repo(floor->scheduler->config, claim->repo);
    const JobConfig *job = repo ? repo_find_job(repo, claim->job) : NULL;

    return job && all_full(floor, job->hosts);
}

static gboolean place(Floor *floor, Claim *claim)
{
    g_autoptr(Work) work = work_load(floor->scheduler, claim->job_id);
    gboolean hopeless = FALSE;

    /* A base that was placed a moment ago may be one that this job can now share. */
    if (!work || is(work->job->next, "decide"))
        return FALSE;
    const HostSpec *host = choose(floor, work, &hopeless);
    if (hopeless)
        schedule_set_next(work->store, claim->job_id, "decide", NULL, NULL);
    if (!host)
        return hopeless;

    g_autofree char *fingerprint = work_fingerprint(work);
    gboolean baseline = is(work->job->next, "base") || work->run->kind == RUN_WATCH;
    if (!schedule_add_attempt(work->store, work->job, host->name, fingerprint, baseline,
                              floor->scheduler->now_ms))
        return FALSE;
    log_line("run %" G_GINT64_FORMAT ": %s starts on %s (%s, %.7s)", work->run->id, work->job->name,
             host->name, work->job->next, work->job->next_commit);
    take_slot(floor, host->name, claim);
    return TRUE;
}

static gboolean place_all(Scheduler *scheduler)
{
    g_auto(Floor) floor = floor_survey(scheduler);
    const GPtrArray *hosts = scheduler->config->hosts;
    gboolean changed = FALSE;

    if (all_full(&floor, hosts))
        return FALSE;
    g_autoptr(GPtrArray) queue = schedule_slots_wanted(scheduler->store);
    g_autofree gboolean *done = g_new0(gboolean, queue->len);

    /* Round by round: a job's turn comes when its party holds no more slots than the round. */
    for (guint round = 0, left = queue->len; left > 0 && !all_full(&floor, hosts); round++) {
        for (guint i = 0; i < queue->len; i++) {
            Claim *claim = queue->pdata[i];
            if (done[i] || count_of(floor.by_party, &claim->party) > round)
                continue;
            done[i] = TRUE;
            left--;
            if (scheduler_in_charge(scheduler, claim->run_id) && !must_wait(&floor, claim))
                changed |= place(&floor, claim);
        }
    }
    return changed;
}

gboolean placement_step(Scheduler *scheduler, GError **error)
{
    if (!schedule_wants_slots(scheduler->store))
        return store_check(scheduler->store, error);
    store_begin(scheduler->store);
    if (place_all(scheduler)) {
        schedule_touch_queue(scheduler->store);
        return scheduler_commit(scheduler, error);
    }
    gboolean fine = store_check(scheduler->store, error);
    store_rollback(scheduler->store);
    return fine;
}
