/* A test's record across runs: where it broke, and its results, a page at a time. */
#include "bot/report/history.h"
#include "bot/store/paging.h"
#include "bot/web/chart.h"
#include "bot/web/routes.h"
#include "bot/web/search.h"
#include "bot/web/widgets.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define RESULTS_A_PAGE 50
#define MAX_BREAKS 10
#define MAX_RUNS_FOUND 30

/* What the page's arguments ask for. */
typedef struct {
    HistoryFilter filter; /* its strings are the page's */
    gboolean failures_only;
} HistoryView;

static char *trimmed_argument(Page *page, const char *name)
{
    const char *given = page_text(page, name);
    char *text = given ? g_strstrip(g_strdup(given)) : NULL;

    page_keep(page, text);
    return text && *text ? text : NULL;
}

static HistoryView view_of(Page *page)
{
    const char *repo = page_text(page, "repo"), *show = page_text(page, "show");
    HistoryView view = {.filter = {.branch = trimmed_argument(page, "branch"),
                                   .job = trimmed_argument(page, "job"),
                                   .host = trimmed_argument(page, "host"),
                                   .before_run_id = page_number(page, "before", 0)},
                        .failures_only = g_strcmp0(show, "failed") == 0};

    view.filter.baseline_only = view.filter.branch && !page_number(page, "pulls", 0);
    if (repo && !(view.filter.repo_id = store_repo_id(page->store, repo, FALSE)))
        page->refusal = page_format(page, "there is no repository \"%s\" here", repo);
    if (show && !view.failures_only && g_strcmp0(show, "all") != 0)
        page->refusal = "show takes all or failed";
    return view;
}

/* The arguments of this page, to follow its name, but for where it starts. */
static const char *filter_arguments(Page *page)
{
    GString *text = g_string_new(NULL);

    for (const char *const *name = (const char *[]){"branch", "pulls", "job", "host", "show", NULL};
         *name; name++) {
        if (page_text(page, *name))
            g_string_append_printf(text, "&%s=%s", *name,
                                   page_escape(page, page_text(page, *name)));
    }
    return page_keep(page, g_string_free(text, FALSE));
}

static const char *path_of(Page *page, const HistoryRecord *record)
{
    const char *repo = record->repo ? record->repo : page_text(page, "repo");

    return widget_history_path(page, repo, record->label);
}

static void add_try_link(Page *page, const Occurrence *occurrence, const char *text)
{
    widget_link(page, page_keep(page, history_path(occurrence)), text);
}

static void add_breaks(Page *page, const GPtrArray *breaks)
{
    for (guint i = 0; i < MIN(breaks->len, MAX_BREAKS); i++) {
        const TestBreak *broken = breaks->pdata[i];
        page_add(page, "<article class=\"%s\"><p>", broken->fixed ? "mute" : "bad");
        page_add_html(page, break_describe(broken, &quoting_html));
        page_add(page, " ");
        add_try_link(page, broken->first, "See the first failure");
        page_add(page, "</p></article>");
    }
}

static void add_totals(Page *page, const HistoryRecord *record)
{
    const Occurrence *failure = NULL;
    int tries = 0, failures = 0;

    for (guint i = record->occurrences->len; i-- > 0;) {
        const Occurrence *occurrence = record->occurrences->pdata[i];
        tries += occurrence->tries;
        failures += occurrence->failures;
        failure = occurrence->failures ? occurrence : failure;
    }
    if (tries > 0)
        page_add(page, "<p>Failed %d of %d %s. ", failures, tries, tries == 1 ? "try" : "tries");
    else
        page_add(page, "<p>No result matches.");
    if (failure) {
        add_try_link(page, failure, page_format(page, "Last failure, in run " ID, failure->run_id));
        page_add(page, ", ");
        widget_time(page, failure->at_ms);
    }
    page_add(page, "</p>");
    add_breaks(page, record->breaks);
}

static void add_filter(Page *page, const HistoryRecord *record, const HistoryView *view)
{
    static const char *const fields[][2] = {{"branch", "Branch"}, {"job", "Job"}, {"host", "Host"}};

    page_add(page, "<form><input type=\"hidden\" name=\"name\" value=\"%s\">", record->label);
    page_add(page, "<input type=\"hidden\" name=\"repo\" value=\"%s\">", page_text(page, "repo"));
    for (guint i = 0; i < G_N_ELEMENTS(fields); i++)
        page_add(page,
                 "<input name=\"%s\" value=\"%s\" size=\"8\" placeholder=\"%s\" aria-label=\"%s\""
                 " autocapitalize=\"none\">",
                 fields[i][0], page_text(page, fields[i][0]), fields[i][1], fields[i][1]);
    page_add(
        page,
        "<select name=\"show\" aria-label=\"Result\"><option value=\"all\">All results</option>"
        "<option value=\"failed\"%s>Failures</option></select><button>Filter</button></form>",
        view->failures_only ? " selected" : "");
}

static void add_group(Page *page, const char *name, const char *branch, const cJSON *group)
{
    gint64 at_ms = json_int(group, "last_failure_ms", 0);

    page_add(page,
             "<tr><td>%s</td><td class=\"hint\">%s</td><td class=\"tight\">failed " ID " of " ID
             "</td><td class=\"dim\">",
             name, branch, json_int(group, "failures", 0), json_int(group, "tries", 0));
    if (at_ms)
        widget_time(page, at_ms);
    page_add(page, "</td></tr>\n");
}

static void add_groups(Page *page, const cJSON *summary)
{
    static const char *const axes[][3] = {{"hosts", "By host", "Host|On|Tries|Last failure"},
                                          {"jobs", "By job", "Job|On|Tries|Last failure"}};
    const cJSON *branch = NULL, *group = NULL;

    page_add(page, "<section class=\"columns\">");
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++) {
        page_add(page, "<div id=\"by-%s\"><h2>%s</h2>", axes[i][0], axes[i][1]);
        widget_table(page, axes[i][2]);
        cJSON_ArrayForEach (branch, json_get(summary, "branches")) {
            cJSON_ArrayForEach (group, json_get(branch, axes[i][0]))
                add_group(page, json_string(group, "name"), json_string(branch, "name"), group);
        }
        widget_table_end(page);
        page_add(page, "</div>");
    }
    page_add(page, "</section>\n");
}

static void add_occurrence(Page *page, const Occurrence *occurrence)
{
    page_add(page, "<tr><td class=\"tight\">");
    add_try_link(page, occurrence, page_format(page, "Run " ID, occurrence->run_id));
    page_add(page, "</td><td>");
    widget_badge(page, chart_tone(occurrence), page_keep(page, history_result(occurrence)));
    page_add(page,
             "</td><td>%s</td><td class=\"dim\"><code>%s</code></td><td>%s</td><td>%s</td>"
             "<td>%s</td><td class=\"dim\">%s</td><td class=\"dim\">",
             page_keep(page, history_subject(occurrence)),
             page_keep(page, g_strndup(occurrence->commit, 7)), occurrence->job,
             page_keep(page, describe_suite(occurrence->suite, occurrence->ranks)),
             occurrence->host,
             occurrence->ms >= 0 ? page_keep(page, text_duration(occurrence->ms)) : "");
    widget_time(page, occurrence->at_ms);
    page_add(page, "</td></tr>\n");
}

/* A page ends with a whole run. Returns that run where there may be older results, else 0. */
static gint64 add_occurrences(Page *page, const GPtrArray *occurrences, gboolean failures_only)
{
    gint64 run_id = 0;
    int listed = 0, tries = 0;

    for (guint i = 0; i < occurrences->len; i++) {
        const Occurrence *occurrence = occurrences->pdata[i];
        gboolean wanted = !failures_only || occurrence->failures;
        if (wanted && listed >= RESULTS_A_PAGE && occurrence->run_id != run_id)
            return run_id;
        if (wanted)
            add_occurrence(page, occurrence);
        listed += wanted;
        tries += occurrence->tries;
        run_id = occurrence->run_id;
    }
    return tries >= HISTORY_MAX_TRIES ? run_id : 0;
}

static void add_results(Page *page, const HistoryRecord *record, const HistoryView *view)
{
    const char *path = page_format(page, "%s%s", path_of(page, record), filter_arguments(page));

    page_add(page, "<section id=\"list\"><h2>%s</h2>",
             view->failures_only ? "Failures" : "Results");
    widget_table(page, "Run|Result|On|Commit|Job|Suite|Host|Time|When");
    gint64 last_id = add_occurrences(page, record->occurrences, view->failures_only);
    widget_table_end(page);
    page_add(page, "<p class=\"bar\">");
    if (view->filter.before_run_id)
        widget_link(page, path, "Newest results");
    if (last_id)
        page_add(page, "<a rel=\"next\" href=\"%s%s&amp;before=" ID "#list\">Older results</a>",
                 page->root, path, last_id);
    page_add(page, "</p></section>\n");
}

static void show_record(Page *page, const GPtrArray *records, const HistoryView *view)
{
    const HistoryRecord *record = records->pdata[0];
    g_autoptr(cJSON) summary = history_to_json(records, 0);

    page_add(page, "<section id=\"summary\"><h1><code>%s</code></h1>", record->label);
    if (page->config->repos->len > 1)
        page_add(page, "<p class=\"dim\">%s</p>", record->repo);
    if (view->filter.before_run_id)
        page_add(page, "<p class=\"dim\">Before run " ID "</p>", view->filter.before_run_id);
    add_totals(page, record);
    page_add(page, "<div class=\"bar\">");
    add_filter(page, record, view);
    page_add(page, "</div></section>\n");
    if (record->occurrences->len == 0)
        return;
    chart_add_results(page, record->occurrences);
    add_groups(page, summary);
    chart_add_durations(page, record->occurrences);
    add_results(page, record, view);
}

static void show_repos(Page *page, const GPtrArray *records)
{
    page_add(page,
             "<section><h1><code>%s</code></h1><p>%u repositories have a test of this "
             "name.</p></section>",
             ((HistoryRecord *)records->pdata[0])->label, records->len);
    for (guint i = 0; i < records->len; i++) {
        const HistoryRecord *record = records->pdata[i];
        page_add(page, "<section><h2>");
        widget_link(page, page_format(page, "%s%s", path_of(page, record), filter_arguments(page)),
                    record->repo);
        page_add(page, "</h2>");
        add_totals(page, record);
        page_add(page, "</section>\n");
    }
}

static void show_test(Page *page, const char *label, const HistoryView *view)
{
    g_autoptr(GPtrArray) records = history_load(page->store, label, &view->filter);

    page->title = page_format(page, "%s", label);
    if (page->json)
        page_set_json(page, history_to_json(records, HISTORY_MAX_TRIES));
    else if (records->len > 1)
        show_repos(page, records);
    else
        show_record(page, records, view);
}

gboolean test_history_page(Page *page, GError **error)
{
    const char *text = page_text(page, "name"), *bare = trimmed_argument(page, "name");

    if (!bare) {
        page->refusal = page->refusal ? page->refusal : "give a test's name, or a part of it";
        return TRUE;
    }
    store_begin_read(page->store);
    HistoryView view = view_of(page);
    g_auto(GStrv) labels = test_history_find(page->store, text, page->json, SEARCH_MAX_FOUND);
    gboolean is_one = g_strv_length(labels) == 1;
    /* A whole name means that test, and a script that names one test expects its record. */
    gboolean is_settled = is_one && (page->json || g_strcmp0(labels[0], text) == 0);
    g_autoptr(GArray) run_ids =
        paging_find_runs(page->store, bare, is_settled ? 0 : MAX_RUNS_FOUND);

    page->title = bare;
    page->json_link =
        page_format(page, "test.json?name=%s&repo=%s%s", page_escape(page, text),
                    page_escape(page, page_text(page, "repo")), filter_arguments(page));
    if (is_one && run_ids->len == 0)
        show_test(page, labels[0], &view);
    else
        search_show(page, bare, labels, run_ids);
    if (!store_commit(page->store, error))
        return FALSE;
    if (!labels[0] && run_ids->len == 0)
        return error_input(error, "no test, pull request, author or commit matches \"%s\"", bare);
    return TRUE;
}
