/* Badges, links, times and tables. */
#include "bot/web/widgets.h"

#include <string.h>

#include "bot/report/failure_groups.h"
#include "bot/report/term.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define MAX_TITLE_CHARS 120

const char *widget_status_tone(TestStatus status)
{
    if (status == TEST_PASSED || status == TEST_XPASS)
        return "good";
    return status == TEST_SKIPPED || status == TEST_XFAIL ? "mute" : "bad";
}

const char *widget_verdict_tone(Verdict verdict, gboolean urgent)
{
    return urgent || verdict == VERDICT_NEW || verdict == VERDICT_UNKNOWN ? "bad" : "warn";
}

const char *widget_result_tone(const ReportFinding *finding, TestStatus status)
{
    return finding ? widget_verdict_tone(finding->verdict, finding_is_urgent(finding))
                   : widget_status_tone(status);
}

void widget_badge(Page *page, const char *tone, const char *word)
{
    page_add(page, "<span class=\"badge %s\">%s</span>", tone, word);
}

void widget_state(Page *page, JobState state)
{
    static const char *const tones[] = {
        [STATE_QUEUED] = "mute", [STATE_RUNNING] = "busy", [STATE_PASSED] = "good",
        [STATE_FAILED] = "bad",  [STATE_ERROR] = "warn",   [STATE_CANCELLED] = "mute"};

    widget_badge(page, tones[state], job_state_name(state));
}

const char *widget_run_state_name(const Report *run, JobState state)
{
    return report_is_bisected(run, state) ? "bisected" : job_state_name(state);
}

void widget_run_state(Page *page, const Report *run, JobState state)
{
    if (report_is_bisected(run, state))
        widget_badge(page, "mute", widget_run_state_name(run, state));
    else
        widget_state(page, state);
}

void widget_time(Page *page, gint64 at_ms)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(at_ms / 1000);
    g_autofree char *date = time ? g_date_time_format(time, "%Y-%m-%d %H:%M UTC") : NULL;
    g_autofree char *ago = term_ago(at_ms, clock_now_ms());

    page_add(page, "<span title=\"%s\">%s</span>", date, page->root ? ago : date);
}

const char *widget_elapsed(Page *page, gint64 started_ms, gint64 ended_ms)
{
    gint64 ms = ended_ms ? ended_ms - started_ms : (clock_now_ms() - started_ms) / 1000 * 1000;
    return started_ms ? page_keep(page, text_duration(MAX(ms, 0))) : "";
}

void widget_link(Page *page, const char *path, const char *text)
{
    if (page->root)
        page_add(page, "<a href=\"%s%s\">%s</a>", page->root, path, text);
    else
        page_add(page, "%s", text);
}

void widget_test(Page *page, const char *path, const char *text)
{
    page_add(page, "<code>");
    widget_link(page, path, text);
    page_add(page, "</code>");
}

const char *widget_history_path(Page *page, const char *repo, const char *label)
{
    return page_format(page, "test?name=%s%s%s", page_escape(page, label), repo ? "&repo=" : "",
                       page_escape(page, repo));
}

const char *widget_job_path(Page *page, const ReportJob *job, gint64 name_id)
{
    if (name_id)
        return page_format(page, "runs/" ID "/jobs/" ID "/tests/" ID, job->run_id, job->id,
                           name_id);
    return page_format(page, "runs/" ID "/jobs/" ID, job->run_id, job->id);
}

void widget_job(Page *page, const ReportJob *job)
{
    g_autofree char *scope = describe_scope(job);

    widget_link(page, widget_job_path(page, job, 0), job->name);
    if (*scope)
        page_add(page, " <span class=\"dim\">%s</span>", scope);
}

void widget_subject(Page *page, const Report *run)
{
    g_autofree char *title = text_line(run->title, -1, MAX_TITLE_CHARS);
    const char *url = run->url ? run->url : "";

    if (page->config->repos->len > 1)
        page_add(page, "%s ", run->repo);
    if (!run->pr)
        page_add(page, "<code>%s</code>", run->source_dir ? run->source_dir : run->branch);
    else if (g_str_has_prefix(url, "https://") || g_str_has_prefix(url, "http://"))
        page_add(page, "<a href=\"%s\">#" ID "</a> <bdi>%s</bdi>", url, run->pr, title);
    else
        page_add(page, "#" ID " <bdi>%s</bdi>", run->pr, title);
}

void widget_runs(Page *page, const GPtrArray *runs, guint count)
{
    widget_table(page, "Run|State|For|Commit|Result|Time|Asked for");
    for (guint i = 0; i < count; i++) {
        const Report *run = runs->pdata[i];
        page_add(page, "<tr><td class=\"tight\"><a href=\"%sruns/" ID "\">Run " ID "</a></td><td>",
                 page->root, run->id, run->id);
        widget_run_state(page, run, run->state);
        page_add(page, "</td><td>");
        widget_subject(page, run);
        page_add(page, "</td><td class=\"dim\"><code>%s</code></td><td>",
                 page_keep(page, g_strndup(run->head, 7)));
        page_add_html(page, describe_run(run, &quoting_html));
        page_add(page, "</td><td class=\"dim\">%s</td><td class=\"dim\">",
                 widget_elapsed(page, run->started_ms, run->ended_ms));
        widget_time(page, run->created_ms);
        page_add(page, "</td></tr>\n");
    }
    widget_table_end(page);
}

static void add_activity(Page *page, const ReportJob *job)
{
    if (job->tests_planned >= MAX(job->tests_done, 1))
        page_add(
            page,
            "<progress value=\"%u\" max=\"%u\" aria-label=\"Tests that have ended\"></progress> ",
            job->tests_done, job->tests_planned);
    page_add_html(page, quoting_html.prose(job->activity));

    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, (gpointer)job);
    g_autofree char *counts = describe_counts(one, &quoting_html);
    if (*counts)
        page_add_html(
            page, g_strdup_printf("<p class=\"hint\">In suites that have ended: %s</p>", counts));
}

void widget_progress(Page *page, const ReportJob *job, gboolean with_reason)
{
    page_add(page, "<div>");
    if (job->state == STATE_RUNNING && job->activity)
        add_activity(page, job);
    else
        page_add_html(page, describe_job(job, &quoting_html, with_reason));
    for (guint i = 0; i < job->provisional->len; i++) {
        page_add(page, "<p class=\"alert\">");
        page_add_html(page, words_provisional(job->provisional->pdata[i], &quoting_html));
        page_add(page, "</p>");
    }
    page_add(page, "</div>");
}

void widget_table(Page *page, const char *titles)
{
    g_auto(GStrv) each = g_strsplit(titles, "|", -1);

    page_add(page, "<div class=\"scroll\"><table class=\"list\"><thead><tr>");
    for (char **title = each; *title; title++)
        page_add(page, "<th>%s</th>", *title);
    page_add(page, "</tr></thead><tbody>\n");
}

void widget_table_end(Page *page)
{
    page_add(page, "</tbody></table></div>\n");
}

void widget_block(Page *page, const char *text)
{
    if (text && *text)
        page_add(page, "<pre>%s</pre>", text);
}

void widget_alert(Page *page, const char *title, const char *text)
{
    if (text && *text)
        page_add(page, "<p class=\"alert\"><b>%s:</b> %s</p>", title, text);
}
