/* Slots are counted and taken in one transaction, since `mpitally run` shares the hosts. */
#include "bot/scheduler/slots.h"

#include "bot/planner/placement.h"
#include "bot/store/builds.h"
#include "bot/store/hosts.h"
#include "bot/store/jobs.h"
#include "bot/store/runs.h"
#include "bot/util/log.h"
#include "bot/util/wake.h"

/* How long a build waits for another to hand back the kept build that it could use. */
#define RELEASE_PATIENCE_MS 30000

static const JobConfig *config_of(const StepContext *step, const OpenBuild *open)
{
    const RepoConfig *repo = config_find_repo(step->config, open->repo);
    return repo ? repo_find_job(repo, open->job) : NULL;
}

/* Spares a long queue from being read. A drained host may have left a build with none. */
static gboolean all_hosts_are_full(const StepContext *step)
{
    for (guint i = 0; i < step->config->hosts->len; i++) {
        const HostSpec *host = step->config->hosts->pdata[i];
        if (hosts_slots_in_use(step->store, host->name) < host->slots ||
            hosts_state(step->store, host->name).drained)
            return FALSE;
    }
    return TRUE;
}

static GHashTable *load_host_states(const StepContext *step)
{
    GHashTable *states = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    for (guint i = 0; i < step->config->hosts->len; i++) {
        const HostSpec *host = step->config->hosts->pdata[i];
        HostState *state = g_new(HostState, 1);
        *state = hosts_state(step->store, host->name);
        g_hash_table_insert(states, host->name, state);
    }
    return states;
}

static void start_build(StepContext *step, const SlotRequest *slot)
{
    const Build *build = slot->build;
    g_autoptr(Job) job = jobs_load(step->store, build->job_id);
    g_autoptr(Run) run = runs_load(step->store, build->run_id);

    if (!job || !run)
        return;
    g_autofree char *fingerprint = snapshot_fingerprint(run, job, slot->job->spec);
    g_autofree char *environment = snapshot_environment(slot->chosen);
    builds_set_host(step->store, build->id, slot->chosen->name, fingerprint, environment,
                    step->now_ms);
    builds_set_state(step->store, build->id, BUILD_CHECKOUT, ENDED_NOT, NULL, step->now_ms);
    jobs_set_state(step->store, job->id, STATE_RUNNING, NULL, step->now_ms);
    runs_set_state(step->store, run->id, STATE_RUNNING, step->now_ms);
    runs_take_turn(step->store, run->id, step->now_ms);
    if (build->side == SIDE_HEAD)
        jobs_set_build(step->store, job->id, build->id);
    log_line("run %" G_GINT64_FORMAT ": %s starts on %s (%s, %.7s)", run->id, job->name,
             slot->chosen->name, side_name(build->side), build->commit);
}

static gboolean frees_kept_build(const Build *build, gint64 now_ms)
{
    return build->state == BUILD_RELEASING && build->outcome == ENDED_DONE &&
           now_ms - build->ended_ms < RELEASE_PATIENCE_MS;
}

static gboolean assign_slots(StepContext *step, gboolean daemon_runs)
{
    g_autoptr(GPtrArray) open = builds_open(step->store);
    g_autoptr(GPtrArray) ended = builds_ended_of_waiting_jobs(step->store);
    g_autoptr(GHashTable) states = load_host_states(step);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(SlotRequest));
    gboolean changed = FALSE;

    for (guint i = 0; i < open->len; i++) {
        const OpenBuild *one = open->pdata[i];
        const SlotRequest slot = {one->build,
                                  one->repo_id,
                                  one->pr,
                                  .frees_kept_build = frees_kept_build(one->build, step->now_ms),
                                  .kept_on = one->kept_on,
                                  .job = config_of(step, one)};
        /* The slots of a daemon that is down would never come free for `mpitally run`. */
        gboolean will_end = daemon_runs || g_hash_table_contains(
                                               step->foreign, GSIZE_TO_POINTER(one->build->run_id));
        if (step_is_in_charge(step, one->build->run_id) || (one->build->host && will_end))
            g_array_append_val(slots, slot);
    }
    placement_assign(slots, states, ended);
    for (guint i = 0; i < slots->len; i++) {
        const SlotRequest *slot = &g_array_index(slots, SlotRequest, i);
        gboolean needs_planning =
            slot->hopeless && !workers_have_job(step->workers, slot->build->job_id);
        if (slot->chosen)
            start_build(step, slot);
        if (needs_planning)
            jobs_touch(step->store, slot->build->job_id);
        changed |= slot->chosen || needs_planning;
    }
    return changed;
}

gboolean slots_step(StepContext *step, GError **error)
{
    if (!builds_any_queued(step->store))
        return store_check(step->store, error);
    gboolean daemon_runs = step->mode != SCHEDULE_OWN || wake_daemon_runs(store_dir(step->store));
    if (daemon_runs && all_hosts_are_full(step))
        return store_check(step->store, error);

    store_begin(step->store);
    if (assign_slots(step, daemon_runs)) {
        runs_touch_queue(step->store);
        return step_commit(step, error);
    }
    gboolean fine = store_check(step->store, error);
    store_rollback(step->store);
    return fine;
}
