/* A decision is made from a snapshot, and carried out only if the job has not changed since. */
#include "bot/scheduler/actions.h"

#include "bot/planner/build_key.h"
#include "bot/planner/job_result.h"
#include "bot/planner/planner.h"
#include "bot/planner/selection.h"
#include "bot/scheduler/branch_breaks.h"
#include "bot/scheduler/entries_ahead.h"
#include "bot/store/breaks.h"
#include "bot/store/builds.h"
#include "bot/store/findings.h"
#include "bot/store/jobs.h"
#include "bot/store/queue_entries.h"
#include "bot/store/runs.h"
#include "bot/store/shards.h"
#include "bot/store/snapshot.h"
#include "bot/store/suite_runs.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"

/* A rule is unused only if no job that it is meant for had its test. */
static void drop_rules_used_elsewhere(Store *store, const RepoConfig *repo, gint64 run_id,
                                      const GPtrArray *jobs)
{
    if (!repo || !findings_have_unused_rules(store, run_id))
        return;
    g_autofree int *meant = g_new0(int, repo->known->len);

    for (guint j = 0; j < jobs->len; j++) {
        const JobConfig *job = repo_find_job(repo, ((const Job *)jobs->pdata[j])->name);
        g_autoptr(GPtrArray) plan = job ? plan_whole(job->spec, NULL, 0) : plan_new();
        for (guint r = 0; job && r < repo->known->len; r++)
            meant[r] += plan_meets_rule(plan, job->spec->name, repo->known->pdata[r]);
    }
    for (guint r = 0; r < repo->known->len; r++) {
        const KnownFailure *rule = repo->known->pdata[r];
        if (meant[r] > 1)
            findings_drop_unused_rule(store, run_id, rule->test, rule->reason, meant[r]);
    }
}

static void finish_run(Store *store, const RepoConfig *repo, gint64 run_id, gint64 now_ms)
{
    g_autoptr(Run) run = runs_load(store, run_id);
    g_autoptr(GPtrArray) jobs = jobs_of_run(store, run_id);
    JobState state = run ? job_result_of_run(run, jobs) : STATE_RUNNING;

    if (job_state_is_open(state))
        return;
    runs_set_state(store, run_id, state, now_ms);
    drop_rules_used_elsewhere(store, repo, run_id, jobs);
    log_line("run %" G_GINT64_FORMAT " %s", run_id, job_state_name(state));
}

void actions_finish_job(Store *store, const RepoConfig *repo, const Job *job, JobState state,
                        const char *message, gint64 now_ms)
{
    if (!job_state_is_open(job->state))
        return;
    g_autoptr(GPtrArray) builds = builds_of_job(store, job->id);

    for (guint i = 0; i < builds->len; i++)
        builds_release(store, ((const Build *)builds->pdata[i])->id, ENDED_CANCELLED, message,
                       now_ms);
    jobs_set_state(store, job->id, state, message, now_ms);
    findings_set_undecided(store, job->id, VERDICT_UNKNOWN);
    queue_entries_touch_jobs(store, job->run_id, job->name);
    log_line("run %" G_GINT64_FORMAT ": %s %s%s%s", job->run_id, job->name, job_state_name(state),
             message ? ": " : "", message ? message : "");
    finish_run(store, repo, job->run_id, now_ms);
}

static void need_build(Store *store, const JobSnapshot *snapshot, const Action *action)
{
    g_autofree char *fingerprint =
        snapshot_fingerprint(snapshot->run, snapshot->job, snapshot->config->spec);
    g_autofree char *key =
        build_key(snapshot->run, snapshot->job, snapshot->config, action->side, action->commit);
    g_autofree char *base_key =
        build_key_of_base(snapshot->run, snapshot->job, snapshot->config, action->side);
    const Build wanted = {.job_id = snapshot->job->id,
                          .side = action->side,
                          .commit = action->commit,
                          .fingerprint = fingerprint,
                          .wanted_host = action->host,
                          .is_early = action->is_early,
                          .is_for_timing = action->is_for_timing,
                          .build_key = key,
                          .base_key = base_key,
                          .plan = action->plan};

    gboolean is_branch =
        action->side == SIDE_HEAD && subject_policy(snapshot->run->subject)->is_baseline;
    builds_add(store, &wanted, is_branch || (action->side == SIDE_BASE && !action->is_for_timing));
}

static void release_build(Store *store, const JobSnapshot *snapshot, const Action *action,
                          gint64 now_ms)
{
    const Build *build = action->build;

    builds_release(store, build->id, action->outcome, action->message, now_ms);
    if (action->outcome == ENDED_SUSPECT)
        log_line("run %" G_GINT64_FORMAT ": %s on %s: %s", build->run_id, snapshot->job->name,
                 build->host, action->message);
    if (build->side == SIDE_BASE && action->outcome == ENDED_DONE)
        findings_save_base_flakes(store, build->id, build->results);
}

static void carry_out(Store *store, const JobSnapshot *snapshot, const Decision *decision,
                      gint64 now_ms)
{
    const Job *job = snapshot->job;

    if (decision->findings)
        findings_save(store, job, decision->findings);
    if (decision->broken_since)
        breaks_set_since(store, job->run_id, decision->broken_since);
    if (decision->run_message)
        runs_add_message(store, job->run_id, decision->run_message);
    for (guint i = 0; i < decision->actions->len; i++) {
        const Action *action = decision->actions->pdata[i];
        switch (action->kind) {
        case ACTION_NEED_BUILD:
            need_build(store, snapshot, action);
            break;
        case ACTION_RUN_SUITE:
            suite_runs_add(store, action->build->id, &action->suite_run, action->selection);
            break;
        case ACTION_JOIN_SHARDS:
            shards_join(store, action->build->id, &action->suite_run, action->selection,
                        action->shards);
            jobs_touch(store, job->id);
            break;
        case ACTION_RELEASE_BUILD:
            release_build(store, snapshot, action, now_ms);
            break;
        case ACTION_FINISH_JOB:
            if (snapshot->run->kind == RUN_WATCH && decision->findings &&
                snapshot->job->outcome == ENDED_DONE)
                branch_breaks_update(store, snapshot, decision->findings, now_ms);
            jobs_set_scope(store, job->id, decision->whole, decision->base_note);
            actions_finish_job(store, snapshot->repo, job, action->state, action->message, now_ms);
            break;
        }
    }
}

gboolean actions_plan_job(Store *store, const Config *config, gint64 job_id, GError **error)
{
    for (;;) {
        store_begin_read(store);
        g_autoptr(Job) job = jobs_load(store, job_id);
        gboolean due = job && job->needs_planning && job_state_is_open(job->state);
        g_autoptr(JobSnapshot) snapshot =
            due ? snapshot_load(store, config, job_id, clock_now_ms()) : NULL;
        if (!store_commit(store, error))
            return FALSE;
        if (!snapshot || snapshot->run->cancel)
            return TRUE;

        g_autoptr(Decision) decision = planner_next(snapshot);
        entries_ahead_review(store, snapshot, decision);
        store_begin(store);
        if (jobs_mark_planned(store, snapshot->job, decision->phase))
            carry_out(store, snapshot, decision, clock_now_ms());
        if (!store_commit(store, error))
            return FALSE;
        /* The main thread has work to do for this decision, before the next is made. */
        g_main_context_wakeup(NULL);
    }
}
