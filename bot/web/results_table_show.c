/* The table of results as HTML and as JSON, with its filter and its pages. */
#include <string.h>

#include "bot/web/results_table.h"
#include "bot/web/widgets.h"

#define ROWS_A_PAGE 100
#define ROWS_IN_A_FILE 10000
#define MIN_ROWS 10
/* A wide matrix gets fewer rows, so that neither the server nor the browser labours. */
#define MARKS_FOR_EACH_ROW 30

static const struct {
    const char *name;
    const char *title;
    guint statuses;
} choices[] = {
    {"all", "All tests", (1U << TEST_STATUS_COUNT) - 1},
    {"failed", "Failed", 1U << TEST_FAILED | 1U << TEST_ERROR},
    {"skipped", "Skipped", 1U << TEST_SKIPPED | 1U << TEST_XFAIL},
    {"passed", "Passed", 1U << TEST_PASSED | 1U << TEST_XPASS},
};

static guint choice_of(Page *page)
{
    const char *name = page_text(page, "show");

    for (guint i = 0; name && i < G_N_ELEMENTS(choices); i++) {
        if (strcmp(name, choices[i].name) == 0)
            return i;
    }
    if (name)
        page->refusal = "show takes all, failed, skipped or passed";
    return 0;
}

static ResultsQuery query_of(Page *page, const Report *report)
{
    guint rows = page->root ? ROWS_A_PAGE : ROWS_IN_A_FILE, suites = 0;
    char *text = g_strdup(page_text(page, "q"));

    page_keep(page, text);
    for (guint i = 0; i < report->jobs->len; i++)
        suites += ((ReportJob *)report->jobs->pdata[i])->suites->len;
    return (ResultsQuery){.text = text && *g_strstrip(text) ? text : NULL,
                          .statuses = choices[choice_of(page)].statuses,
                          .skip = page_number(page, "skip", 0),
                          .after_id = page_number(page, "after", 0),
                          .limit =
                              CLAMP(rows * MARKS_FOR_EACH_ROW / MAX(suites, 1), MIN_ROWS, rows)};
}

static const char *arguments_of(Page *page, const ResultsQuery *query)
{
    return page_format(page, "?q=%s&show=%s&skip=" ID "&after=" ID, page_escape(page, query->text),
                       choices[choice_of(page)].name, query->skip, query->after_id);
}

static void add_filter(Page *page, const ResultsQuery *query)
{
    guint chosen = choice_of(page);

    page_add(page,
             "<form action=\"#tests\"><input type=\"search\" name=\"q\" value=\"%s\""
             " placeholder=\"Part of a name\" aria-label=\"Part of a name\">"
             "<select name=\"show\" aria-label=\"Result\">",
             query->text);
    for (guint i = 0; i < G_N_ELEMENTS(choices); i++)
        page_add(page, "<option value=\"%s\"%s>%s</option>", choices[i].name,
                 i == chosen ? " selected" : "", choices[i].title);
    page_add(page, "</select><button>Filter</button></form>");
}

static void add_mark(Page *page, const ReportJob *job, const ResultsRow *row,
                     const ResultsCell *mark)
{
    const char *status = test_status_name(mark->status);
    const char *word = mark->finding                 ? describe_verdict(mark->finding)
                       : mark->status == TEST_PASSED ? "✓"
                                                     : status;
    g_autofree char *suite = describe_suite(mark->suite->name, mark->suite->ranks);

    page_add(page, "<a class=\"mark %s\" title=\"%s: %s\"",
             widget_result_tone(mark->finding, mark->status), suite, status);
    if (page->root)
        page_add(page, " href=\"%s%s\"", page->root, widget_job_path(page, job, row->name_id));
    if (mark->suite->ranks)
        page_add(page, ">%s<small> np %d</small></a>", word, mark->suite->ranks);
    else
        page_add(page, ">%s</a>", word);
}

/* A test that failed leads to its failure, and any other to its history. */
static const char *path_of(Page *page, const Report *report, const ResultsRow *row)
{
    const ResultsCell *failure = NULL;

    for (guint i = row->marks->len; i-- > 0;) {
        const ResultsCell *mark = &g_array_index(row->marks, ResultsCell, i);
        if (mark->finding && (!failure || mark->finding->blocking >= failure->finding->blocking))
            failure = mark;
    }
    if (failure)
        return widget_job_path(page, report->jobs->pdata[failure->job], row->name_id);
    return widget_history_path(page, report->repo, row->label);
}

static void add_row(Page *page, const Report *report, const ResultsRow *row)
{
    const ResultsCell *marks = &g_array_index(row->marks, ResultsCell, 0);
    guint next = 0;

    page_add(page, "<tr><td>");
    widget_test(page, path_of(page, report, row), row->label);
    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        page_add(page, report->jobs->len > 1 ? "</td><td data-job=\"%s\">" : "</td><td>",
                 job->name);
        for (; next < row->marks->len && marks[next].job == i; next++)
            add_mark(page, job, row, &marks[next]);
    }
    page_add(page, "</td></tr>\n");
}

static void add_key(Page *page)
{
    static const char *const marks[][3] = {
        {"good", "✓", "passed"},
        {"bad", "new", "is the change's own failure"},
        {"warn", "base", "fails without the change too"},
        {"warn", "flaky", "failed and then passed"},
        {"warn", "known", "is expected to fail"},
        {"bad", "unknown", "has no proven cause"},
        {"mute", "np 4", "ran with 4 ranks"},
    };

    page_add(page, "<p class=\"key\">");
    for (guint i = 0; i < G_N_ELEMENTS(marks); i++)
        page_add(page, "<span><span class=\"badge %s\">%s</span> %s</span> ", marks[i][0],
                 marks[i][1], marks[i][2]);
    page_add(page, "</p>");
}

static void add_table(Page *page, const Report *report, const ResultsTable *grid)
{
    page_add(page, "<div class=\"scroll\"><table class=\"list grid\"><thead><tr><th>Test</th>");
    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        g_auto(GStrv) parts = g_strsplit(job->name, "/", -1);
        page_add(page, "<th>");
        for (char **part = parts; *part; part++)
            page_add(page, part[1] ? "%s/<wbr>" : "%s", *part);
        page_add(page, "</th>");
    }
    page_add(page, "</tr></thead><tbody>\n");
    for (guint i = 0; i < grid->rows->len; i++)
        add_row(page, report, grid->rows->pdata[i]);
    widget_table_end(page);
    add_key(page);
}

static void add_paging(Page *page, const Report *report, const ResultsQuery *query,
                       const ResultsTable *grid)
{
    page_add(page, "<p class=\"bar\">");
    if (query->skip || query->after_id)
        page_add(page, "<a href=\"%s#tests\">First page</a>",
                 arguments_of(page, &(ResultsQuery){.text = query->text}));
    if (grid->more && page->root)
        page_add(page, "<a rel=\"next\" href=\"%s#tests\">Next page</a>",
                 arguments_of(page, &grid->next));
    else if (grid->more)
        page_add(page,
                 "<span>A file has room for %u tests. <code>mpitally status " ID
                 " --json</code> has all.</span>",
                 query->limit, report->id);
    page_add(page, "</p>");
}

void results_table_add_section(Page *page, const Report *report)
{
    ResultsQuery query = query_of(page, report);
    g_autoptr(ResultsTable) grid = results_table_load(page->store, report, &query);
    gboolean narrowed = query.text || choice_of(page) || query.skip || query.after_id;

    page_add(page, "<section id=\"tests\"><div class=\"bar\"><h2>Tests</h2>");
    if (page->root && (narrowed || grid->rows->len > 0))
        add_filter(page, &query);
    page_add(page, "</div>");
    if (grid->rows->len > 0)
        add_table(page, report, grid);
    else
        page_add(page, "<p class=\"dim\">%s</p>",
                 narrowed                           ? "No test matches."
                 : job_state_is_open(report->state) ? "No suite has ended yet."
                                                    : "This run has no named tests.");
    add_paging(page, report, &query, grid);
    page_add(page, "</section>\n");
}

static cJSON *row_to_json(Page *page, const Report *report, const ResultsRow *row)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "test", row->label);
    cJSON *results = cJSON_AddArrayToObject(json, "results");
    for (guint i = 0; i < row->marks->len; i++) {
        const ResultsCell *mark = &g_array_index(row->marks, ResultsCell, i);
        const ReportJob *job = report->jobs->pdata[mark->job];
        cJSON *result = cJSON_CreateObject();
        json_add_string(result, "job", job->name);
        json_add_string(result, "suite", mark->suite->name);
        json_add_positive(result, "ranks", mark->suite->ranks);
        json_add_string(result, "status", test_status_name(mark->status));
        json_add_string(result, "verdict",
                        mark->finding ? verdict_name(mark->finding->verdict) : NULL);
        json_add_string(result, "path", widget_job_path(page, job, row->name_id));
        cJSON_AddItemToArray(results, result);
    }
    return json;
}

void results_table_set_json(Page *page, const Report *report)
{
    ResultsQuery query = query_of(page, report);
    g_autoptr(ResultsTable) grid = results_table_load(page->store, report, &query);
    cJSON *json = cJSON_CreateObject();
    cJSON *tests = cJSON_AddArrayToObject(json, "tests");

    for (guint i = 0; i < grid->rows->len; i++)
        cJSON_AddItemToArray(tests, row_to_json(page, report, grid->rows->pdata[i]));
    json_add_string(json, "next", grid->more ? arguments_of(page, &grid->next) : NULL);
    page_set_json(page, json);
}
