/* Live progress of a run: a table that is redrawn on a terminal, or a line for each change. */
#include "bot/report/activity.h"

#include "bot/report/report.h"
#include "bot/report/summary_text.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

struct Progress {
    FILE *out;
    Screen *screen;
    GHashTable *told; /* from a job's place in the run to the last line about it */
    GHashTable *told_failures;
};

Progress *progress_new(FILE *out)
{
    Progress *progress = g_new(Progress, 1);

    *progress =
        (Progress){out, screen_new(out, TRUE), g_hash_table_new_full(NULL, NULL, NULL, g_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return progress;
}

static void tell_new_failures(Progress *progress, const Term *term, const ReportJob *job)
{
    for (guint i = 0; i < job->provisional->len; i++) {
        char *line = progress_failure_line(job, job->provisional->pdata[i]);

        if (g_hash_table_add(progress->told_failures, line))
            term_print(term, COLOR_RED, "%s\n", line);
    }
}

static void draw(Progress *progress, Store *store, const Report *report)
{
    static const JobState order[] = {STATE_RUNNING, STATE_FAILED,    STATE_ERROR,
                                     STATE_QUEUED,  STATE_CANCELLED, STATE_PASSED};
    const Term *term = screen_begin(progress->screen);
    g_autoptr(Table) table = table_new("JOB|STATE|HOST?|TIME?|PROGRESS");
    g_autofree char *headline = jobs_headline(report->jobs);
    /* Where not all fit, those that matter come first. */
    gboolean crowded = (int)report->jobs->len + 3 > term->height;

    for (guint pass = 0; pass < (crowded ? G_N_ELEMENTS(order) : 1); pass++) {
        for (guint i = 0; i < report->jobs->len; i++) {
            const ReportJob *job = report->jobs->pdata[i];
            if (!crowded || job->state == order[pass])
                progress_add_cells(table, store, report, job, clock_now_ms());
        }
    }
    term_print(term, COLOR_BOLD, "Run %" G_GINT64_FORMAT ": %s", report->id, headline);
    fputc('\n', term->out);
    table_print(table, term);
    progress_print_failures(term, report, MAX(term->height - (int)report->jobs->len - 4, 0));
    screen_show(progress->screen);
}

/* The stored line has the counts, and changes seldom enough for a log. */
static char *plain_phase(Store *store, const ReportJob *job)
{
    return job->activity ? g_strdup(job->activity) : progress_phase_or_results(store, job, FALSE);
}

static void tell_changes(Progress *progress, const Term *term, Store *store, const Report *report)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        const char *before = g_hash_table_lookup(progress->told, GUINT_TO_POINTER(i));
        g_autofree char *phase =
            job->state == STATE_QUEUED && !job->waits_for_slot ? NULL : plain_phase(store, job);
        g_autofree char *text =
            g_strconcat(job->name, ": ", job_state_name(job->state), job->host ? " on " : "",
                        job->host ? job->host : "", phase && *phase ? ": " : NULL, phase, NULL);
        g_autofree char *line = quoting_plain.prose(text);
        tell_new_failures(progress, term, job);
        if (g_strcmp0(before, line) == 0)
            continue;
        gint64 usual_ms = before ? 0 : progress_usual_ms(store, report, job);
        g_autofree char *usual = text_duration(usual_ms);
        term_print(term, COLOR_PLAIN, usual_ms ? "%s (usually %s)\n" : "%s\n", line, usual);
        g_hash_table_insert(progress->told, GUINT_TO_POINTER(i), g_steal_pointer(&line));
    }
    fflush(term->out);
}

gboolean progress_update(Progress *progress, Store *store, gint64 run_id, gboolean *ended,
                         GError **error)
{
    g_autoptr(Report) report = report_load(store, NULL, run_id, REPORT_COUNTS, error);
    const Term term = term_for(progress->out);

    if (!report)
        return FALSE;
    if (ended)
        *ended = !job_state_is_open(report->state);
    if (term.live)
        draw(progress, store, report);
    else
        tell_changes(progress, &term, store, report);
    return store_check(store, error);
}

void progress_clear(Progress *progress)
{
    screen_clear(progress->screen);
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    progress_clear(progress);
    screen_free(progress->screen);
    g_hash_table_unref(progress->told);
    g_hash_table_unref(progress->told_failures);
    g_free(progress);
}
