/* Adds what a collector says of its progress to what the database knows of a job. */
#include "bot/report/activity.h"

#include <string.h>

#include "bot/report/summary_text.h"
#include "bot/store/view.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/text.h"

static BuildProgress *read_progress(Store *store, const ReportJob *job)
{
    if (job->state != STATE_RUNNING || job->builds->len == 0)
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
        sentence_count(text, now->counts[TEST_PASSED], "passed", "passed");
    }
    if (with_counts && bad) {
        g_string_append(text, " · ");
        sentence_count(text, bad, "failed", "failed");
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

char *progress_phase_or_results(Store *store, const ReportJob *job, gboolean with_counts)
{
    char *phase = progress_phase(store, job, with_counts);
    return phase ? phase : describe_job(job, &quoting_plain, TRUE);
}

static char *whole_seconds(gint64 ms)
{
    return ms < 1000 ? g_strdup("0 s") : text_duration(ms / 1000 * 1000);
}

gint64 progress_usual_ms(Store *store, const Report *report, const ReportJob *job)
{
    gboolean comparable = job->whole && !job->only && !job->failed_only && job->repeat == 1;

    return comparable && job_state_is_open(job->state)
               ? view_usual_ms(store, report->repo_id, job->name)
               : 0;
}

static char *time_cell(const ReportJob *job, gint64 usual_ms, gint64 now_ms)
{
    gint64 spent_ms = (job->ended_ms ? job->ended_ms : now_ms) - job->started_ms;
    g_autofree char *spent = whole_seconds(spent_ms);
    g_autofree char *usual = text_duration(usual_ms);
    g_autofree char *left = whole_seconds(usual_ms - spent_ms + 999);

    if (!job->started_ms || job->state == STATE_QUEUED)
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
    table_add(table, term_state_color(job->state), "%s", term_state_word(job->state));
    table_take(table, COLOR_PLAIN, g_strdup(job->host));
    table_take(table, COLOR_DIM,
               now_ms ? time_cell(job, progress_usual_ms(store, report, job), now_ms) : NULL);
    table_take(table, COLOR_PLAIN, progress_phase_or_results(store, job, now_ms != 0));
}
