/* Live progress of a run: a table that is redrawn on a terminal, or a line for each change. */
#include "bot/report/terminal/progress.h"

#include <string.h>

#include "bot/report/report.h"
#include "bot/report/summary_text.h"
#include "bot/store/view.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

struct Progress {
    FILE *out;
    Screen *screen;
    GHashTable *told; /* from a job's place in the run to the last line about it */
};

Progress *progress_new(FILE *out)
{
    Progress *progress = g_new(Progress, 1);

    *progress =
        (Progress){out, screen_new(out, TRUE), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return progress;
}

static BuildProgress *read_progress(Store *store, const ReportJob *job)
{
    if (job->state != REPORT_RUNNING || job->builds->len == 0)
        return NULL;
    const Build *newest = job->builds->pdata[job->builds->len - 1];
    g_autofree char *dir = store_build_dir(store, newest->run_id, newest->id);
    return build_dir_read_progress(dir);
}

char *progress_phase(Store *store, const ReportJob *job, gboolean with_counts)
{
    g_autoptr(BuildProgress) now = read_progress(store, job);

    if (!now || !now->phase)
        return NULL;
    GString *text = g_string_new(NULL);
    guint bad = now->counts[TEST_FAILED] + now->counts[TEST_ERROR];

    if (job->phase && !strstr(now->phase, job->phase))
        g_string_append_printf(text, "%s: ", job->phase);
    g_string_append(text, now->phase);
    if (with_counts && now->counts[TEST_PASSED]) {
        g_string_append(text, " · ");
        words_count(text, now->counts[TEST_PASSED], "passed", "passed");
    }
    if (with_counts && bad) {
        g_string_append(text, " · ");
        words_count(text, bad, "failed", "failed");
    }
    return g_string_free(text, FALSE);
}

void progress_refine(Store *store, Report *report, gboolean with_counts)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        ReportJob *job = report->jobs->pdata[i];
        g_free(job->activity);
        job->activity = progress_phase(store, job, with_counts);
    }
}

static char *phase_or_results(Store *store, const ReportJob *job, gboolean with_counts)
{
    char *phase = progress_phase(store, job, with_counts);
    return phase ? phase : words_job(job, &quoting_plain, TRUE);
}

static char *whole_seconds(gint64 ms)
{
    return ms < 1000 ? g_strdup("0 s") : text_duration(ms / 1000 * 1000);
}

static gint64 usual_ms_of(Store *store, const Report *report, const ReportJob *job)
{
    gboolean comparable = job->whole && !job->only && !job->failed_only && job->repeat == 1;

    return comparable && report_state_is_open(job->state)
               ? view_usual_ms(store, report->repo_id, job->name)
               : 0;
}

static char *time_cell(const ReportJob *job, gint64 usual_ms, gint64 now_ms)
{
    gint64 spent_ms = (job->ended_ms ? job->ended_ms : now_ms) - job->started_ms;
    g_autofree char *spent = whole_seconds(spent_ms);
    g_autofree char *usual = text_duration(usual_ms);
    g_autofree char *left = whole_seconds(usual_ms - spent_ms + 999);

    if (!job->started_ms || job->state == REPORT_QUEUED)
        return usual_ms ? g_strconcat("usually ", usual, NULL) : NULL;
    if (!usual_ms)
        return g_steal_pointer(&spent);
    return spent_ms < usual_ms ? g_strdup_printf("%s, about %s left", spent, left)
                               : g_strdup_printf("%s, usually %s", spent, usual);
}

void progress_add_cells(Table *table, Store *store, const Report *report, const ReportJob *job,
                        gint64 now_ms)
{
    table_add(table, COLOR_PLAIN, "%s", job->name);
    table_add(table, term_state_ink(job->state), "%s", term_state_word(job->state));
    table_take(table, COLOR_PLAIN, g_strdup(job->host));
    table_take(table, COLOR_DIM,
               now_ms ? time_cell(job, usual_ms_of(store, report, job), now_ms) : NULL);
    table_take(table, COLOR_PLAIN, phase_or_results(store, job, now_ms != 0));
}

static void draw(Progress *progress, Store *store, const Report *report)
{
    static const ReportState order[] = {REPORT_RUNNING, REPORT_FAILED,    REPORT_ERROR,
                                        REPORT_QUEUED,  REPORT_CANCELLED, REPORT_PASSED};
    const Term *term = screen_begin(progress->screen);
    g_autoptr(Table) table = table_new("JOB|STATE|HOST?|TIME?|PROGRESS");
    g_autofree char *headline = words_headline(report->jobs);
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
    screen_show(progress->screen);
}

static void tell_changes(Progress *progress, const Term *term, Store *store, const Report *report)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        const char *before = g_hash_table_lookup(progress->told, GUINT_TO_POINTER(i));
        g_autofree char *phase =
            job->state == REPORT_QUEUED ? NULL : phase_or_results(store, job, FALSE);
        g_autofree char *text =
            g_strconcat(job->name, ": ", report_state_name(job->state), job->host ? " on " : "",
                        job->host ? job->host : "", phase && *phase ? ": " : NULL, phase, NULL);
        g_autofree char *line = quoting_plain.prose(text);
        if (g_strcmp0(before, line) == 0)
            continue;
        gint64 usual_ms = before ? 0 : usual_ms_of(store, report, job);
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
        *ended = !report_state_is_open(report->state);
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
    g_free(progress);
}
