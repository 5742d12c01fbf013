/* Making and freeing the model of a run. */
#include "bot/model/report.h"

#include <string.h>

Report *report_new(void)
{
    Report *report = g_new0(Report, 1);

    report->jobs = g_ptr_array_new_with_free_func((GDestroyNotify)report_job_free);
    report->items = g_ptr_array_new_with_free_func((GDestroyNotify)report_item_free);
    return report;
}

void report_free(Report *report)
{
    if (!report)
        return;
    g_ptr_array_unref(report->items);
    g_ptr_array_unref(report->jobs);
    g_free(report->repo);
    g_free(report->title);
    g_free(report->url);
    g_free(report->branch);
    g_free(report->head);
    g_free(report->base);
    g_free(report->merged);
    g_free(report->source_dir);
    g_free(report->requester);
    g_free(report->cause);
    g_free(report->message);
    g_free(report);
}

static void report_suite_free(gpointer data)
{
    ReportSuite *suite = data;

    g_hash_table_unref(suite->failures);
    suite_free(suite->results);
    g_free(suite->name);
    g_free(suite);
}

static void provisional_failure_free(gpointer data)
{
    ProvisionalFailure *failure = data;

    g_free(failure->suite);
    g_free(failure->label);
    g_free(failure->message);
    g_free(failure->file);
    g_free(failure);
}

ReportJob *report_job_new(void)
{
    ReportJob *job = g_new0(ReportJob, 1);

    job->variant = g_new0(char *, 1);
    job->repeat = 1;
    job->builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_free);
    job->suites = g_ptr_array_new_with_free_func(report_suite_free);
    job->failures = g_ptr_array_new_with_free_func((GDestroyNotify)report_finding_free);
    job->remarks = g_ptr_array_new_with_free_func((GDestroyNotify)report_finding_free);
    job->provisional = g_ptr_array_new_with_free_func(provisional_failure_free);
    return job;
}

void report_job_free(ReportJob *job)
{
    if (!job)
        return;
    g_ptr_array_unref(job->remarks);
    g_ptr_array_unref(job->failures);
    g_ptr_array_unref(job->suites);
    g_ptr_array_unref(job->builds);
    g_strfreev(job->variant);
    g_free(job->branch);
    g_free(job->base);
    g_free(job->head);
    g_free(job->clone_url);
    g_free(job->name);
    g_free(job->only);
    g_free(job->only_suite);
    g_free(job->phase);
    g_free(job->activity);
    g_strfreev(job->running);
    g_ptr_array_unref(job->provisional);
    g_free(job->message);
    g_free(job->base_note);
    g_free(job->override_by);
    g_free(job->override_reason);
    g_free(job->host);
    g_free(job);
}

void report_finding_free(ReportFinding *finding)
{
    if (!finding)
        return;
    suite_free(finding->reruns);
    g_free(finding->suite);
    g_free(finding->label);
    g_free(finding->note);
    g_free(finding->file);
    g_free(finding->signature);
    g_free(finding);
}

void report_item_free(ReportItem *item)
{
    if (!item)
        return;
    g_ptr_array_unref(item->findings);
    g_ptr_array_unref(item->labels);
    g_ptr_array_unref(item->jobs);
    g_free(item->only_with);
    g_free(item);
}

const char *report_job_phase(const ReportJob *job)
{
    if (!job_state_is_open(job->state))
        return NULL;
    return job->activity ? job->activity : job->phase;
}

char *report_job_activity_new(const ReportJob *job, const char *line)
{
    if (!job->phase || strstr(line, job->phase))
        return g_strdup(line);
    return g_strconcat(job->phase, ": ", line, NULL);
}

ReportSuite *report_job_suite(const ReportJob *job, const char *name, int ranks)
{
    for (guint i = 0; i < job->suites->len; i++) {
        ReportSuite *suite = job->suites->pdata[i];
        if (suite->ranks == ranks && strcmp(suite->name, name) == 0)
            return suite;
    }
    return NULL;
}

ReportSuite *report_job_add_suite(ReportJob *job, const char *name, int ranks)
{
    ReportSuite *suite = g_new0(ReportSuite, 1);

    suite->name = g_strdup(name);
    suite->ranks = ranks;
    suite->results = suite_new("unknown");
    suite->failures = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(job->suites, suite);
    return suite;
}

const Evidence *report_evidence(const Test *test)
{
    static const Evidence none = {0};
    return test->evidence ? test->evidence : &none;
}
