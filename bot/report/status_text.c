/* Says in a line what a pull request's jobs come to. */
#include "bot/report/status_text.h"

#include "bot/report/summary_text.h"
#include "mpitally/util/text.h"

/* Leaves room in a status for how far the suite is. */
#define FIRST_FAILURE_CHARS 100

/* A narrowed run that was cancelled or lost has no say in the status, so none here either. */
static GPtrArray *jobs_that_count(const PullStatus *status)
{
    GPtrArray *jobs = g_ptr_array_new();

    for (guint i = 0; i < status->current->len; i++) {
        ReportJob *job = status->current->pdata[i];
        if (job->whole || job->blocked || job->state < STATE_ERROR ||
            status->state != STATUS_SUCCESS)
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}

/* With excused_only, also whether each of their failures was shown to be somebody else's. */
static gboolean all_passed(const GPtrArray *jobs, gboolean excused_only)
{
    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        if (job->state != STATE_PASSED || job->blocked)
            return FALSE;
        for (guint j = 0; excused_only && j < job->failures->len; j++)
            if (((const ReportFinding *)job->failures->pdata[j])->verdict < VERDICT_BASE)
                return FALSE;
    }
    return jobs->len > 0;
}

char *status_text_headline(const PullStatus *status)
{
    g_autoptr(GPtrArray) jobs = jobs_that_count(status);

    if (status->current->len == 0)
        return g_strdup(status->earlier->len ? "not tested against the new base" : "not tested");
    if (status->state == STATUS_SUCCESS || !all_passed(jobs, FALSE))
        return jobs_headline(jobs);

    GString *text = g_string_new("passed so far; ");
    if (status->missing->len > 0)
        sentence_count(text, status->missing->len, "job has not run in full",
                       "jobs have not run in full");
    else
        g_string_append(text, "no job has run in full");
    return g_string_free(text, FALSE);
}

char *status_text_site(const PullStatus *status)
{
    g_autoptr(GPtrArray) jobs = jobs_that_count(status);
    g_autofree char *counts = describe_counts(status->current, &quoting_plain);
    const ReportJob *overridden = jobs_latest_override(jobs);

    if (status->state == STATUS_SUCCESS && overridden) {
        GString *text = g_string_new(NULL);
        sentence_override(text, overridden, &quoting_plain);
        return g_string_free(text, FALSE);
    }
    if (status->state == STATUS_SUCCESS && all_passed(jobs, TRUE) && *counts)
        return g_steal_pointer(&counts);
    return status_text_headline(status);
}

char *status_text_job(const PullStatus *status, const JobHistory *history)
{
    const ReportJob *job = history->decider;

    if (history->stale)
        return g_strconcat("not tested against ", status->base_ref ? status->base_ref : "its base",
                           NULL);
    g_autofree char *scope = describe_scope(job);
    g_autofree char *results = describe_job(job, &quoting_plain, TRUE);
    GString *text = g_string_new(NULL);
    if (job->provisional->len) {
        g_autofree char *first = words_provisional(job->provisional->pdata[0], &quoting_plain);
        g_autofree char *cut = text_line(first, -1, FIRST_FAILURE_CHARS);
        g_string_append_printf(text, "%s · ", cut);
    }
    if (job->state == STATE_CANCELLED || !*results)
        g_string_append_printf(text, "%s%s", job_state_name(job->state), *results ? ": " : "");
    g_string_append(text, results);
    if (*scope)
        g_string_append_printf(text, " (%s)", scope);
    return g_string_free(text, FALSE);
}
