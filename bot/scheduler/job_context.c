/* A job with its run and its configuration. */
#include "bot/scheduler/internal.h"

#include "bot/util/log.h"

static TestHistory recall(const SuiteTries *series, const TestTries *record, gpointer data)
{
    const Work *work = data;
    TestHistory past = ledger_past(work->store, work->run, work->job->name, series, record);

    /* A watched branch has no pull request in it whose race this could be. */
    past.same_way |= work->run->kind == RUN_WATCH;
    return past;
}

Work *work_load(Scheduler *scheduler, gint64 job_id)
{
    g_autoptr(Work) work = g_new0(Work, 1);

    work->scheduler = scheduler;
    work->store = scheduler->store;
    work->job = schedule_job(work->store, job_id);
    work->run = work->job ? schedule_run(work->store, work->job->run_id) : NULL;
    if (!work->run)
        return NULL;
    work->repo = config_find_repo(scheduler->config, work->run->repo);
    work->config = work->repo ? repo_find_job(work->repo, work->job->name) : NULL;
    work->triage = (Triage){.repo = work->repo,
                            .job = work->job->name,
                            .base_name = work->run->branch ? work->run->branch : "the base",
                            .recall = recall,
                            .data = work};
    return g_steal_pointer(&work);
}

void work_free(Work *work)
{
    if (!work)
        return;
    g_clear_pointer(&work->run, run_row_free);
    g_clear_pointer(&work->job, job_row_free);
    g_free(work);
}

void work_end(const Work *work, const char *state, const char *message)
{
    schedule_end_job(work->store, work->job, state, message, work->scheduler->now_ms);
    log_line("run %" G_GINT64_FORMAT ": %s %s%s%s", work->run->id, work->job->name, state,
             message ? ": " : "", message ? message : "");
    runs_finish(work->scheduler, work->run);
}

char *work_fingerprint(const Work *work)
{
    const JobSpec *spec = work->config->spec;
    g_autoptr(cJSON) all = job_spec_to_json(spec);

    json_add_string(all, "repo", work->run->repo);
    json_add_string(all, "variant", work->job->variant);
    for (guint i = 0; i < spec->sources->len; i++) {
        const SourceSpec *source = spec->sources->pdata[i];
        g_autofree char *key = g_strjoin(" ", source->clone, source->ref, NULL);
        json_add_string(all, key, json_string(json_get(work->run->pin, "sources"), key));
    }
    g_autofree char *text = json_print(all);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, 24);
}

void work_request(const Work *work, const char *side, const char *commit, const GPtrArray *plan)
{
    g_autofree char *text = plan_print(plan);
    schedule_set_next(work->store, work->job->id, side, commit, text);
}
