/* Decides what is green. Only a whole job that passed against the current base can be; narrowed and
 * cancelled runs can make a job worse, but never better. */
#include "bot/triage/commit_status.h"

static StatusState state_of_job(const ReportJob *job)
{
    if (job_state_is_open(job->state))
        return STATUS_PENDING;
    if (job->state == STATE_PASSED)
        return job->blocked ? STATUS_FAILURE : STATUS_SUCCESS;
    return job->state == STATE_FAILED ? STATUS_FAILURE : STATUS_ERROR;
}

/* An import may be for a commit alone, with no base. */
static gboolean is_stale(const PullStatus *pull_status, const ReportJob *job)
{
    return (job->branch || !job->imported) && g_strcmp0(job->branch, pull_status->base_ref) != 0;
}

/* The latest whole job that was not cancelled, or NULL. */
static const ReportJob *find_settled(const PullStatus *pull_status, const JobHistory *history)
{
    for (guint i = history->jobs->len; i-- > 0;) {
        const ReportJob *job = history->jobs->pdata[i];
        if (job->whole && job->state != STATE_CANCELLED && !is_stale(pull_status, job))
            return job;
    }
    return NULL;
}

/* A long run that was asked for first may still find a failure after a short one has passed. */
static gboolean comes_after(const ReportJob *job, const ReportJob *settled)
{
    if (!settled || job->id > settled->id || job_state_is_open(job->state))
        return TRUE;
    return settled->ended_ms && job->ended_ms > settled->ended_ms &&
           state_of_job(job) == STATUS_FAILURE;
}

/* What a job that has ended, after the settled one, makes of the job's state at best. */
static StatusState state_added_by(const ReportJob *job)
{
    if (state_of_job(job) == STATUS_FAILURE || (job->blocked && !job->whole))
        return STATUS_FAILURE;
    return job->whole ? STATUS_ERROR : STATUS_NONE;
}

static void decide_job_state(PullStatus *pull_status, JobHistory *history)
{
    const ReportJob *settled = find_settled(pull_status, history);
    const ReportJob *open = NULL, *stale = NULL;

    history->decider = settled ? settled : history->jobs->pdata[history->jobs->len - 1];
    history->state = settled ? state_of_job(settled) : STATUS_NONE;
    for (guint i = 0; i < history->jobs->len; i++) {
        ReportJob *job = history->jobs->pdata[i];
        gboolean counts =
            !is_stale(pull_status, job) && (job == settled || comes_after(job, settled));

        g_ptr_array_add(counts ? pull_status->current : pull_status->earlier, job);
        pull_status->unfinished |= job_state_is_open(job->state);
        if (is_stale(pull_status, job) && (job->whole || state_added_by(job) != STATUS_NONE))
            stale = job;
        history->covered |= counts && job->whole;
        if (!counts || job == settled)
            continue;
        if (job_state_is_open(job->state)) {
            open = job;
        } else if (state_added_by(job) > history->state) {
            history->state = state_added_by(job);
            history->decider = job;
        }
    }
    if (open && history->state != STATUS_NONE) {
        history->state = STATUS_PENDING;
        history->decider = open;
    } else if (stale && history->state == STATUS_NONE) {
        history->state = STATUS_ERROR;
        history->decider = stale;
        history->stale = TRUE;
    }
}

static void job_history_free(gpointer data)
{
    JobHistory *history = data;

    g_ptr_array_unref(history->jobs);
    g_free(history);
}

static void add_histories(PullStatus *pull_status, const GPtrArray *jobs)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (job->pr != pull_status->pr)
            continue;
        g_autofree char *variant = g_strjoinv("\037", job->variant);
        g_autofree char *key = g_strconcat(job->name, "\037", variant, NULL);
        JobHistory *history = g_hash_table_lookup(by_key, key);
        if (!history) {
            history = g_new0(JobHistory, 1);
            history->jobs = g_ptr_array_new();
            g_ptr_array_add(pull_status->histories, history);
            g_hash_table_insert(by_key, g_steal_pointer(&key), history);
        }
        g_ptr_array_add(history->jobs, job);
    }
}

static gboolean ever_went_wrong(const JobHistory *history)
{
    for (guint i = 0; i < history->jobs->len; i++) {
        const ReportJob *job = history->jobs->pdata[i];
        if (job->state == STATE_FAILED || job->state == STATE_ERROR ||
            (job->blocked && !job_state_is_open(job->state)))
            return TRUE;
    }
    return FALSE;
}

/* The automatic jobs; and any that went wrong against the old base and is for the new one too. */
static void find_missing(PullStatus *pull_status, const RepoConfig *repo)
{
    g_autoptr(GPtrArray) automatic = repo_automatic_jobs(repo, pull_status->base_ref);
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        if (history->covered && !history->decider->variant[0])
            g_hash_table_add(done, history->decider->name);
    }
    for (guint i = 0; i < automatic->len; i++) {
        char *name = ((const JobConfig *)automatic->pdata[i])->spec->name;
        if (g_hash_table_add(done, name))
            g_ptr_array_add(pull_status->missing, name);
    }
    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        const JobConfig *job = history->stale ? repo_find_job(repo, history->decider->name) : NULL;
        if (history->stale && ever_went_wrong(history) &&
            (job ? job_config_applies(job, pull_status->base_ref) : history->decider->imported) &&
            g_hash_table_add(done, history->decider->name))
            g_ptr_array_add(pull_status->missing, history->decider->name);
    }
}

static StatusState site_state(const PullStatus *pull_status)
{
    StatusState worst = STATUS_NONE;
    gboolean failing = FALSE, was_shown = FALSE;

    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        was_shown |= history->stale || ever_went_wrong(history);
        if (history->stale)
            continue;
        worst = MAX(worst, history->state);
        failing |= history->state == STATUS_FAILURE ||
                   (history->state == STATUS_ERROR && history->decider->state != STATE_CANCELLED);
    }
    if (failing || (pull_status->missing->len == 0 && worst != STATUS_NONE))
        return worst;
    /* A status cannot be taken back, so one that is no longer true has to be replaced. */
    if (was_shown)
        return pull_status->unfinished ? STATUS_PENDING : STATUS_ERROR;
    return STATUS_NONE;
}

static int compare_ids(gconstpointer a_data, gconstpointer b_data)
{
    const ReportJob *a = *(ReportJob *const *)a_data;
    const ReportJob *b = *(ReportJob *const *)b_data;

    return (a->id > b->id) - (a->id < b->id);
}

PullStatus *pull_status_new(const GPtrArray *jobs, const RepoConfig *repo, gint64 pr,
                            const char *base_ref)
{
    PullStatus *pull_status = g_new(PullStatus, 1);

    *pull_status = (PullStatus){.pr = pr,
                                .base_ref = g_strdup(base_ref),
                                .histories = g_ptr_array_new_with_free_func(job_history_free),
                                .current = g_ptr_array_new(),
                                .earlier = g_ptr_array_new(),
                                .missing = g_ptr_array_new()};
    add_histories(pull_status, jobs);
    for (guint i = 0; i < pull_status->histories->len; i++)
        decide_job_state(pull_status, pull_status->histories->pdata[i]);
    g_ptr_array_sort(pull_status->earlier, compare_ids);
    find_missing(pull_status, repo);
    pull_status->state = site_state(pull_status);
    return pull_status;
}

void pull_status_free(PullStatus *pull_status)
{
    if (!pull_status)
        return;
    g_ptr_array_unref(pull_status->histories);
    g_ptr_array_unref(pull_status->current);
    g_ptr_array_unref(pull_status->earlier);
    g_ptr_array_unref(pull_status->missing);
    g_free(pull_status->base_ref);
    g_free(pull_status);
}

gboolean pull_status_vouches(const PullStatus *pull_status, const char *job, const char *base_ref)
{
    if (g_strcmp0(pull_status->base_ref, base_ref) != 0)
        return FALSE;
    for (guint i = 0; job && i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        if (history->state == STATUS_SUCCESS &&
            g_ascii_strcasecmp(history->decider->name, job) == 0)
            return TRUE;
    }
    return !job && pull_status->state == STATUS_SUCCESS;
}
