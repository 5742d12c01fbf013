/* Decides what is green. Only a whole job that passed against the current base can be; narrowed and
 * cancelled runs can make a job worse, but never better. */
#include "bot/report/commit_status.h"

#include <string.h>

#include "bot/report/summary_text.h"

static StatusState light_of(const ReportJob *job)
{
    if (report_state_is_open(job->state))
        return STATUS_PENDING;
    if (job->state == REPORT_PASSED)
        return job->blocked ? STATUS_FAILURE : STATUS_SUCCESS;
    return job->state == REPORT_FAILED ? STATUS_FAILURE : STATUS_ERROR;
}

/* An import may be for a commit alone, with no base. */
static gboolean is_stale(const PullStatus *standing, const ReportJob *job)
{
    return (job->branch || !job->imported) && g_strcmp0(job->branch, standing->base_ref) != 0;
}

/* The latest whole job that was not cancelled, or NULL. */
static const ReportJob *find_settled(const PullStatus *standing, const Lane *lane)
{
    for (guint i = lane->jobs->len; i-- > 0;) {
        const ReportJob *job = lane->jobs->pdata[i];
        if (job->whole && job->state != REPORT_CANCELLED && !is_stale(standing, job))
            return job;
    }
    return NULL;
}

/* A long run that was asked for first may still find a failure after a short one has passed. */
static gboolean comes_after(const ReportJob *job, const ReportJob *settled)
{
    if (!settled || job->id > settled->id || report_state_is_open(job->state))
        return TRUE;
    return settled->ended_ms && job->ended_ms > settled->ended_ms &&
           light_of(job) == STATUS_FAILURE;
}

/* What a job that has ended, after the settled one, makes of the lane at best. */
static StatusState light_added_by(const ReportJob *job)
{
    if (light_of(job) == STATUS_FAILURE || (job->blocked && !job->whole))
        return STATUS_FAILURE;
    return job->whole ? STATUS_ERROR : STATUS_NONE;
}

static void judge_lane(PullStatus *standing, Lane *lane)
{
    const ReportJob *settled = find_settled(standing, lane);
    const ReportJob *open = NULL, *stale = NULL;

    lane->decider = settled ? settled : lane->jobs->pdata[lane->jobs->len - 1];
    lane->light = settled ? light_of(settled) : STATUS_NONE;
    for (guint i = 0; i < lane->jobs->len; i++) {
        ReportJob *job = lane->jobs->pdata[i];
        gboolean counts = !is_stale(standing, job) && (job == settled || comes_after(job, settled));

        g_ptr_array_add(counts ? standing->current : standing->earlier, job);
        standing->unfinished |= report_state_is_open(job->state);
        if (is_stale(standing, job) && (job->whole || light_added_by(job) != STATUS_NONE))
            stale = job;
        lane->covered |= counts && job->whole;
        if (!counts || job == settled)
            continue;
        if (report_state_is_open(job->state)) {
            open = job;
        } else if (light_added_by(job) > lane->light) {
            lane->light = light_added_by(job);
            lane->decider = job;
        }
    }
    if (open && lane->light != STATUS_NONE) {
        lane->light = STATUS_PENDING;
        lane->decider = open;
    } else if (stale && lane->light == STATUS_NONE) {
        lane->light = STATUS_ERROR;
        lane->decider = stale;
        lane->stale = TRUE;
    }
}

static void lane_free(gpointer data)
{
    Lane *lane = data;

    g_ptr_array_unref(lane->jobs);
    g_free(lane);
}

static void add_lanes(PullStatus *standing, const GPtrArray *jobs)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (job->pr != standing->pr)
            continue;
        g_autofree char *variant = g_strjoinv("\037", job->variant);
        g_autofree char *key = g_strconcat(job->name, "\037", variant, NULL);
        Lane *lane = g_hash_table_lookup(by_key, key);
        if (!lane) {
            lane = g_new0(Lane, 1);
            lane->jobs = g_ptr_array_new();
            g_ptr_array_add(standing->lanes, lane);
            g_hash_table_insert(by_key, g_steal_pointer(&key), lane);
        }
        g_ptr_array_add(lane->jobs, job);
    }
}

static gboolean ever_went_wrong(const Lane *lane)
{
    for (guint i = 0; i < lane->jobs->len; i++) {
        const ReportJob *job = lane->jobs->pdata[i];
        if (job->state == REPORT_FAILED || job->state == REPORT_ERROR ||
            (job->blocked && !report_state_is_open(job->state)))
            return TRUE;
    }
    return FALSE;
}

/* The automatic jobs; and any that went wrong against the old base and is for the new one too. */
static void find_missing(PullStatus *standing, const RepoConfig *repo)
{
    g_autoptr(GPtrArray) automatic = repo_automatic_jobs(repo, standing->base_ref);
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < standing->lanes->len; i++) {
        const Lane *lane = standing->lanes->pdata[i];
        if (lane->covered && !lane->decider->variant[0])
            g_hash_table_add(done, lane->decider->name);
    }
    for (guint i = 0; i < automatic->len; i++) {
        char *name = ((const JobConfig *)automatic->pdata[i])->spec->name;
        if (g_hash_table_add(done, name))
            g_ptr_array_add(standing->missing, name);
    }
    for (guint i = 0; i < standing->lanes->len; i++) {
        const Lane *lane = standing->lanes->pdata[i];
        const JobConfig *job = lane->stale ? repo_find_job(repo, lane->decider->name) : NULL;
        if (lane->stale && ever_went_wrong(lane) &&
            (job ? job_config_applies(job, standing->base_ref) : lane->decider->imported) &&
            g_hash_table_add(done, lane->decider->name))
            g_ptr_array_add(standing->missing, lane->decider->name);
    }
}

static StatusState site_light(const PullStatus *standing)
{
    StatusState worst = STATUS_NONE;
    gboolean failing = FALSE, was_shown = FALSE;

    for (guint i = 0; i < standing->lanes->len; i++) {
        const Lane *lane = standing->lanes->pdata[i];
        was_shown |= lane->stale || ever_went_wrong(lane);
        if (lane->stale)
            continue;
        worst = MAX(worst, lane->light);
        failing |= lane->light == STATUS_FAILURE ||
                   (lane->light == STATUS_ERROR && lane->decider->state != REPORT_CANCELLED);
    }
    if (failing || (standing->missing->len == 0 && worst != STATUS_NONE))
        return worst;
    /* A status cannot be taken back, so one that is no longer true has to be replaced. */
    if (was_shown)
        return standing->unfinished ? STATUS_PENDING : STATUS_ERROR;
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
    PullStatus *standing = g_new(PullStatus, 1);

    *standing = (PullStatus){.pr = pr,
                             .base_ref = g_strdup(base_ref),
                             .lanes = g_ptr_array_new_with_free_func(lane_free),
                             .current = g_ptr_array_new(),
                             .earlier = g_ptr_array_new(),
                             .missing = g_ptr_array_new()};
    add_lanes(standing, jobs);
    for (guint i = 0; i < standing->lanes->len; i++)
        judge_lane(standing, standing->lanes->pdata[i]);
    g_ptr_array_sort(standing->earlier, compare_ids);
    find_missing(standing, repo);
    standing->light = site_light(standing);
    return standing;
}

void pull_status_free(PullStatus *standing)
{
    if (!standing)
        return;
    g_ptr_array_unref(standing->lanes);
    g_ptr_array_unref(standing->current);
    g_ptr_array_unref(standing->earlier);
    g_ptr_array_unref(standing->missing);
    g_free(standing->base_ref);
    g_free(standing);
}

char *pull_status_headline(const PullStatus *standing)
{
    if (standing->current->len == 0)
        return g_strdup(standing->earlier->len ? "not tested against the new base" : "not tested");

    /* A narrowed run that was cancelled or lost has no say in the status, so none here either. */
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    for (guint i = 0; i < standing->current->len; i++) {
        ReportJob *job = standing->current->pdata[i];
        if (job->whole || job->blocked || job->state < REPORT_ERROR ||
            standing->light != STATUS_SUCCESS)
            g_ptr_array_add(jobs, job);
    }
    g_autofree char *headline = words_headline(jobs);
    if (standing->light == STATUS_SUCCESS || !g_str_has_prefix(headline, "passed"))
        return g_steal_pointer(&headline);

    GString *text = g_string_new("passed so far; ");
    if (standing->missing->len > 0)
        words_count(text, standing->missing->len, "job has not run in full",
                    "jobs have not run in full");
    else
        g_string_append(text, "no job has run in full");
    return g_string_free(text, FALSE);
}
