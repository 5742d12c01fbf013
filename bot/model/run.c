/* Frees runs and jobs, and names their kinds. */
#include "bot/model/run.h"

#include "bot/model/names.h"

DEFINE_NAMES(RunKind, run_kind, RUN_PULL, "pull", "bisect", "import", "watch", "local", "queue")

void run_free(Run *run)
{
    char *texts[] = {run->repo,     run->clone_url,      run->branch,    run->head,    run->base,
                     run->merged,   run->source_dir,     run->requester, run->comment, run->cancel,
                     run->head_ref, run->head_clone_url, run->url,       run->title,   run->author};

    for (guint i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    cJSON_Delete(run->resolved);
    g_free(run);
}

void job_free(Job *job)
{
    g_free(job->name);
    g_free(job->only);
    g_free(job->only_suite);
    g_free(job->variant);
    g_free(job);
}

gboolean job_has_whole_result(const Job *job)
{
    return job->whole && (job->state == STATE_PASSED || job->state == STATE_FAILED) &&
           job->outcome == ENDED_DONE;
}
