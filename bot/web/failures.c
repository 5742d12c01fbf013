/* Each item of a report is a card: its verdict, what happened, and the way to each rank's log. */
#include "bot/web/failures.h"

#include "bot/report/failure_groups.h"
#include "bot/store/builds.h"
#include "bot/store/view.h"
#include "bot/web/last_calls.h"
#include "bot/web/log.h"
#include "bot/web/reproduce.h"
#include "bot/web/widgets.h"
#include "mpitally/util/text.h"

#define URGENT_ITEMS 20
#define OTHER_ITEMS 5
#define ITEMS_IN_A_FILE 500
#define MAX_EXAMPLES 3
#define MAX_NAMES 10
#define MAX_RANKS 8
#define URGENT_LINES 24
#define OTHER_LINES 6

/* A file has no page for the result to lead to, so it holds what that page would. */
static void add_folded(Page *page, const char *title, const char *text)
{
    if (!page->root && text)
        page_add(page, "<details><summary>%s</summary><pre>%s</pre></details>", title, text);
}

static void add_example(Page *page, const Report *report, const ReportFinding *finding, guint lines)
{
    const Evidence *evidence = report_evidence(finding->test);
    LogPlace place = {.ranks = finding->ranks, .evidence = evidence};
    g_autoptr(Build) build = builds_of_suite_run(page->store, finding->suite_run_id, &place.task);
    g_autofree char *suite = describe_suite(finding->suite, finding->ranks);

    widget_block(page, page_keep(page, describe_evidence(finding, lines)));
    page_add(page, "<p class=\"dim\">In %s, %s", finding->job->name, suite);
    if (page->root) {
        page_add(page, " · ");
        widget_link(page, widget_job_path(page, finding->job, finding->name_id),
                    "every try in full");
        page_add(page, " · ");
        widget_link(page, widget_history_path(page, report->repo, finding->label), "history");
    }
    page_add(page, "</p>");
    last_calls_add_table(page, evidence, FALSE);
    add_folded(page, "stacks", evidence->stacks);
    add_folded(page, "the test's output", evidence->output);
    place.build = build;
    if (build)
        log_add_links(page, &place, MAX_RANKS);
    reproduce_add(page, report, finding);
}

static void add_names(Page *page, const char *title, const GPtrArray *names)
{
    GString *list = g_string_new(NULL);

    sentence_list(list, names, MAX_NAMES, &quoting_html);
    page_add(page, "<p>%s: ", title);
    page_add_html(page, g_string_free(list, FALSE));
    page_add(page, "</p>");
}

/* An item's labels are those of the findings in which each first appears. */
static void add_tests(Page *page, const ReportItem *item)
{
    guint shown = 0;

    page_add(page, "<p>Tests: ");
    for (guint i = 0; i < item->findings->len && shown < MIN(item->labels->len, MAX_NAMES); i++) {
        const ReportFinding *finding = item->findings->pdata[i];
        if (finding->label != item->labels->pdata[shown])
            continue;
        page_add(page, "%s", shown++ ? ", " : "");
        widget_test(page, widget_job_path(page, finding->job, finding->name_id), finding->label);
    }
    if (shown < item->labels->len)
        page_add(page, " and %s more", page_keep(page, text_count(item->labels->len - shown)));
    page_add(page, "</p>");
}

static void add_item(Page *page, const Report *report, const ReportItem *item)
{
    g_autoptr(GPtrArray) examples = item_examples(item, MAX_EXAMPLES);
    const ReportFinding *first = examples->pdata[0];
    const char *tone = widget_verdict_tone(item->verdict, item->urgent);

    page_add(page, "<article class=\"%s\"><h3>", tone);
    widget_badge(page, tone, describe_verdict(first));
    page_add(page, " ");
    widget_test(page, widget_job_path(page, first->job, first->name_id),
                page_keep(page, describe_test(first)));
    if (item->labels->len > 1)
        page_add(page, " and %s more", page_keep(page, text_count(item->labels->len - 1)));
    page_add(page, "</h3><p>");
    page_add_html(page, describe_item(item, &quoting_html));
    page_add(page, "</p>");
    if (item->labels->len > 1)
        add_tests(page, item);
    if (item->jobs->len > 1)
        add_names(page, "Jobs", item->jobs);
    for (guint i = 0; i < examples->len; i++)
        add_example(page, report, examples->pdata[i], item->urgent ? URGENT_LINES : OTHER_LINES);
    page_add(page, "</article>\n");
}

void failures_add_section(Page *page, const Report *report, gboolean urgent)
{
    guint room = !page->root ? ITEMS_IN_A_FILE : urgent ? URGENT_ITEMS : OTHER_ITEMS;
    guint shown = 0, left_out = 0;

    page_add(page, "<section id=\"%s\">", urgent ? "failures" : "excused");
    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = report->items->pdata[i];
        if (item->urgent != urgent)
            continue;
        if (shown == 0)
            page_add(page, "<h2>%s</h2>", urgent ? "Failures" : "Failures that do not block");
        if (shown++ < room)
            add_item(page, report, item);
        else
            left_out += item->labels->len;
    }
    if (left_out)
        page_add(page, "<p>And %s more, in <a href=\"#tests\">the grid</a>.</p>",
                 page_keep(page, text_count(left_out)));
    page_add(page, "</section>\n");
}

static void add_diagnoses(Page *page, const Report *report)
{
    g_autoptr(GPtrArray) remarks = jobs_remarks(report->jobs, FINDING_DIAGNOSIS);
    guint shown = MIN(remarks->len, page->root ? URGENT_ITEMS : ITEMS_IN_A_FILE);

    if (remarks->len)
        page_add(page, "<h2>%u %s</h2>", remarks->len,
                 remarks->len == 1 ? diagnosis_remark.one : diagnosis_remark.many);
    for (guint i = 0; i < shown; i++) {
        const ReportFinding *remark = remarks->pdata[i];
        page_add(page, "<article class=\"warn\"><h3>");
        widget_test(page, widget_job_path(page, remark->job, remark->name_id), remark->label);
        page_add(page, "</h3>");
        widget_block(page, remark->note);
        page_add(page, "<p class=\"dim\">In ");
        widget_link(page, widget_job_path(page, remark->job, remark->name_id), remark->job->name);
        page_add(page, "</p></article>\n");
    }
}

void failures_add_changes(Page *page, const Report *report)
{
    page_add(page, "<section id=\"changes\">");
    add_diagnoses(page, report);
    for (const RemarkKind *kind = remark_kinds; kind->kind; kind++) {
        g_autoptr(GPtrArray) remarks = jobs_remarks(report->jobs, kind->kind);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        g_autoptr(GString) title = g_string_new(NULL);
        for (guint i = 0; i < remarks->len; i++)
            g_ptr_array_add(names, ((ReportFinding *)remarks->pdata[i])->label);
        sentence_count(title, names->len, kind->one, kind->many);
        if (names->len > 0)
            add_names(page, title->str, names);
    }
    page_add(page, "</section>\n");
}
