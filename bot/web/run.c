/* A run: as a page, as a file that stands alone, as JSON and as JUnit. */
#include "bot/report/activity.h"
#include "bot/report/report.h"
#include "bot/web/failures.h"
#include "bot/web/log.h"
#include "bot/web/results_table.h"
#include "bot/web/routes.h"
#include "bot/web/web.h"
#include "bot/web/widgets.h"
#include "mpitally/util/error.h"

static void add_origin(Page *page, const Report *run)
{
    page_add(page, "<p>");
    widget_run_state(page, run, run->state);
    page_add(page, " ");
    widget_subject(page, run);
    page_add(page, "</p><p class=\"dim\">");
    if (run->head)
        page_add(page, "<code title=\"%s\">%s</code>", run->head,
                 page_keep(page, g_strndup(run->head, 7)));
    if (run->head && run->branch)
        page_add(page, " %s <code>%s</code>", run->kind == RUN_WATCH ? "on" : "against",
                 run->branch);
    if (run->head && run->base && strcmp(run->head, run->base) != 0)
        page_add(page, " at <code title=\"%s\">%s</code>", run->base,
                 page_keep(page, g_strndup(run->base, 7)));
    page_add(page, "%s%s%s%s · ", run->head ? " · " : "", run->cause, run->requester ? " by " : "",
             run->requester);
    widget_time(page, run->created_ms);
    if (run->started_ms && run->ended_ms)
        page_add(page, " · took %s", widget_elapsed(page, run->started_ms, run->ended_ms));
    if (page->root) {
        page_add(page, " · save the ");
        widget_link(page, page_format(page, "runs/" ID "/log.txt", run->id), "whole log");
        page_add(page, " or ");
        widget_link(page, page_format(page, "runs/" ID "/junit.xml", run->id), "JUnit");
    }
    page_add(page, "</p>");
}

static void add_summary(Page *page, const Report *run)
{
    g_autofree char *headline = jobs_headline(run->jobs);
    const char *state = widget_run_state_name(run, run->state);
    gboolean says_more = run->jobs->len > 0 && run->kind != RUN_BISECT;

    page->title = page_format(page, "Run " ID " %s", run->id, state);
    page_add(page, "<section id=\"summary\"><h1>Run " ID ": %s</h1>", run->id,
             says_more ? headline : state);
    add_origin(page, run);
    char *counts = describe_counts(run->jobs, &quoting_html);
    page_add(page, "<p>%s",
             *counts && job_state_is_open(run->state) ? "In suites that have ended: " : "");
    page_add_html(page, counts);
    page_add(page, "</p>");
    widget_block(page, run->message);
    log_add_removal_note(page, (const ReportJob *const *)run->jobs->pdata, run->jobs->len);
    page_add(page, "</section>\n");
}

static void add_job(Page *page, const Report *run, const ReportJob *job)
{
    g_autoptr(GPtrArray) moves = describe_moves(job, &quoting_html);

    page_add(page, "<tr><td>");
    widget_job(page, job);
    page_add(page, "</td><td>");
    widget_run_state(page, run, job->state);
    page_add(page, "</td><td>%s</td><td class=\"dim\">%s</td><td class=\"wide\">", job->host,
             widget_elapsed(page, job->started_ms, job->ended_ms));
    widget_progress(page, job, TRUE);
    for (guint i = 0; i < moves->len; i++)
        page_add_html(page, g_strdup_printf("<p class=\"dim\">%s</p>", (char *)moves->pdata[i]));
    if (job->base_note && job->failures->len > 0)
        page_add(page, "<p class=\"dim\">%s</p>", job->base_note);
    page_add(page, "</td></tr>\n");
}

static void add_jobs(Page *page, const Report *run)
{
    page_add(page, "<section id=\"jobs\">");
    widget_table(page, "Job|State|Host|Time|Results");
    for (guint i = 0; i < run->jobs->len; i++)
        add_job(page, run, run->jobs->pdata[i]);
    widget_table_end(page);
    page_add(page, "</section>\n");
}

static gboolean write_json(Page *page, GError **error)
{
    g_autoptr(Report) run =
        report_load(page->store, page->config, page->ids[0], REPORT_TESTS, error);
    FILE *out = run ? page_spool(page, PAGE_JSON, error) : NULL;

    if (!out)
        return FALSE;
    report_write_json(run, NULL, out);
    return (fflush(out) == 0 && !ferror(out)) || error_errno(error, "cannot write the JSON");
}

gboolean run_page(Page *page, GError **error)
{
    if (page->json)
        return write_json(page, error);
    g_autoptr(Report) run =
        report_load(page->store, page->config, page->ids[0], REPORT_FAILURES, error);
    if (!run)
        return FALSE;

    page->live = page->root && job_state_is_open(run->state);
    page->json_link = page_format(page, "runs/" ID ".json", run->id);
    progress_refine(page->store, run, TRUE);
    store_begin_read(page->store);
    add_summary(page, run);
    add_jobs(page, run);
    failures_add_section(page, run, TRUE);
    failures_add_section(page, run, FALSE);
    failures_add_changes(page, run);
    if (run->kind != RUN_BISECT)
        results_table_add_section(page, run);
    return store_commit(page->store, error);
}

gboolean run_results_page(Page *page, GError **error)
{
    g_autoptr(Report) run = report_load(page->store, NULL, page->ids[0], REPORT_FAILURES, error);

    page->json = TRUE;
    if (!run)
        return FALSE;
    store_begin_read(page->store);
    results_table_set_json(page, run);
    return store_commit(page->store, error);
}

gboolean run_junit_page(Page *page, GError **error)
{
    g_autoptr(Report) run =
        report_load(page->store, page->config, page->ids[0], REPORT_TESTS, error);
    FILE *out = run ? page_spool(page, "application/xml", error) : NULL;

    if (!out)
        return FALSE;
    page_save_as(page, page_format(page, "%s-run-" ID "-junit.xml", run->repo, run->id));
    return report_write_junit_stream(run, out, error);
}

char *web_render_run(Store *store, const Config *config, gint64 run_id, GError **error)
{
    g_autoptr(Page) page = page_new(store, config);

    page->ids[0] = run_id;
    if (!run_page(page, error))
        return NULL;
    layout_wrap(page);
    return g_strdup(page->body->str);
}
