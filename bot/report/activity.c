/* Reads the progress of a job's builds, and puts it into words. */
#include "bot/report/activity.h"

#include "bot/report/summary_text.h"
#include "bot/store/view.h"
#include "mpitally/util/text.h"

#define GAP " · "
#define MAX_RUNNING_NAMES 3
#define NAME_CHARS 60

static void add_count(GString *text, guint count, const char *word)
{
    if (!count)
        return;
    g_string_append(text, GAP);
    sentence_count(text, count, word, word);
}

static void add_running(GString *text, char *const *running)
{
    for (int i = 0; running && running[i]; i++) {
        g_autofree char *name = text_line(running[i], -1, NAME_CHARS);

        if (i == MAX_RUNNING_NAMES) {
            g_string_append(text, " and others");
            return;
        }
        g_string_append_printf(text, "%s%s", i ? ", " : GAP "now ", name);
    }
}

char *activity_line(const BuildProgress *progress, gboolean with_counts)
{
    GString *text = g_string_new(progress->phase);
    guint done = build_progress_done(progress);

    if (!with_counts)
        return g_string_free(text, FALSE);
    if (progress->planned && done <= progress->planned) {
        g_autofree char *part = text_count(done), *all = text_count(progress->planned);

        g_string_append_printf(text, GAP "%s of %s", part, all);
    }
    add_count(text, progress->counts[TEST_PASSED], "passed");
    add_count(text, progress->counts[TEST_FAILED] + progress->counts[TEST_ERROR], "failed");
    add_running(text, progress->running);
    return g_string_free(text, FALSE);
}

/* Those at work on the head come first, then others at work, and the newest among equals. */
static const Build *busiest_build(const ReportJob *job)
{
    const Build *best = NULL;
    int best_score = 0;

    for (guint i = 0; i < job->builds->len; i++) {
        const Build *build = job->builds->pdata[i];
        int score = build->step < 0 ? 0 : 1 + (build->side == SIDE_HEAD);

        if (score >= best_score) {
            best = build;
            best_score = score;
        }
    }
    return best;
}

static BuildProgress *read_progress(Store *store, const ReportJob *job)
{
    const Build *build = job->state == STATE_RUNNING ? busiest_build(job) : NULL;

    if (!build || job->waits_for_slot)
        return NULL;
    g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
    return build_dir_read_progress(dir);
}

char *progress_phase(Store *store, const ReportJob *job, gboolean with_counts)
{
    g_autoptr(BuildProgress) now = read_progress(store, job);
    g_autofree char *line = now ? activity_line(now, with_counts) : NULL;

    return line ? report_job_activity_new(job, line) : NULL;
}

void progress_refine(Store *store, Report *report, gboolean with_counts)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        ReportJob *job = report->jobs->pdata[i];
        g_autoptr(BuildProgress) now = read_progress(store, job);

        if (!now)
            continue;
        g_autofree char *line = activity_line(now, with_counts);
        g_free(job->activity);
        job->activity = report_job_activity_new(job, line);
        job->tests_done = build_progress_done(now);
        job->tests_planned = now->planned;
        g_strfreev(job->running);
        job->running = g_steal_pointer(&now->running);
    }
}

char *progress_phase_or_results(Store *store, const ReportJob *job, gboolean with_counts)
{
    char *phase = progress_phase(store, job, with_counts);

    if (phase)
        return phase;
    char *line = describe_job(job, &quoting_plain, TRUE);
    if (job->state != STATE_QUEUED || !job->waits_for_slot)
        return line;
    g_autofree char *place = line;
    return g_strconcat(place, ", waiting for a slot", NULL);
}

static char *whole_seconds(gint64 ms)
{
    return ms < 1000 ? g_strdup("0 s") : text_duration(ms / 1000 * 1000);
}

gint64 progress_usual_ms(Store *store, const Report *report, const ReportJob *job)
{
    gboolean comparable =
        job->whole && !job->only && !job->failed_only && job->repeat == 1 && !job->shake;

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

char *progress_failure_line(const ReportJob *job, const ProvisionalFailure *failure)
{
    g_autofree char *text = words_provisional(failure, &quoting_plain);

    return g_strconcat(job->name, ": ", text, NULL);
}

void progress_print_failures(const Term *term, const Report *report, int max_lines)
{
    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];

        for (guint f = 0; f < job->provisional->len && max_lines > 0; f++, max_lines--) {
            g_autofree char *line = progress_failure_line(job, job->provisional->pdata[f]);
            g_autofree char *cut = text_line(line, -1, term->live ? MAX(term->width - 1, 1) : 500);

            term_print(term, COLOR_RED, "%s\n", cut);
        }
    }
}
