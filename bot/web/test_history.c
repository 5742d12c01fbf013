/* Across runs: a test's record, the search for one, and the flaky tests. */
#include "bot/report/history.h"
#include "bot/web/chart.h"
#include "bot/web/routes.h"
#include "bot/web/widgets.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define MAX_LISTED 50
#define MAX_FOUND 100

static void add_last_failure(Page *page, const cJSON *group)
{
    gint64 at_ms = json_int(group, "last_failure_ms", 0);

    page_add(page, "<td class=\"tight\">" ID " of " ID "</td><td class=\"dim\">",
             json_int(group, "failures", 0), json_int(group, "tries", 0));
    if (at_ms)
        widget_time(page, at_ms);
    page_add(page, "</td></tr>\n");
}

static void add_groups(Page *page, const cJSON *record)
{
    static const char *const axes[][2] = {{"branches", "Branch|Failed|Last failure"},
                                          {"jobs", "Job|Failed|Last failure"},
                                          {"hosts", "Host|Failed|Last failure"}};
    const cJSON *group = NULL;

    page_add(page, "<section class=\"columns\">");
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++) {
        widget_table(page, axes[i][1]);
        cJSON_ArrayForEach (group, json_get(record, axes[i][0])) {
            page_add(page, "<tr><td>%s</td>", json_string(group, "name"));
            add_last_failure(page, group);
        }
        widget_table_end(page);
    }
    page_add(page, "</section>\n");
}

static void add_occurrence(Page *page, const Occurrence *occurrence)
{
    page_add(page, "<tr><td class=\"tight\"><a href=\"%sruns/" ID "\">Run " ID "</a></td><td>",
             page->root, occurrence->run_id, occurrence->run_id);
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

static void show_record(Page *page, const char *label)
{
    g_autoptr(GPtrArray) occurrences = test_history_load(page->store, 0, label, HISTORY_MAX_TRIES);
    g_autoptr(cJSON) record =
        history_to_json(label, occurrences, page->json ? HISTORY_MAX_TRIES : 0);

    if (page->json) {
        page_set_json(page, g_steal_pointer(&record));
        return;
    }
    page_add(page,
             "<section><h1><code>%s</code></h1><p>Failed " ID " of its latest " ID
             " tries.</p></section>\n",
             label, json_int(record, "failures", 0), json_int(record, "tries", 0));
    if (occurrences->len == 0)
        return;
    chart_add_results(page, occurrences);
    chart_add_durations(page, occurrences);
    add_groups(page, record);
    page_add(page, "<section><h2>Latest results</h2>");
    widget_table(page, "Run|Result|On|Commit|Job|Suite|Host|Time|When");
    for (guint i = 0; i < MIN(occurrences->len, MAX_LISTED); i++)
        add_occurrence(page, occurrences->pdata[i]);
    widget_table_end(page);
    page_add(page, "</section>\n");
}

static void show_choice(Page *page, const char *text, GStrv labels)
{
    if (page->json) {
        cJSON *json = cJSON_CreateObject();
        json_add_strv(json, "tests", labels);
        page_set_json(page, json);
        return;
    }
    page_add(page, "<section><h1>Tests that fit <code>%s</code></h1>", text);
    widget_table(page, "Test");
    for (char **label = labels; *label; label++) {
        page_add(page, "<tr><td>");
        widget_test(page, *label, *label);
        page_add(page, "</td></tr>\n");
    }
    widget_table_end(page);
    if (g_strv_length(labels) == MAX_FOUND)
        page_add(page, "<p class=\"dim\">Only the first %d are listed.</p>", MAX_FOUND);
    page_add(page, "</section>\n");
}

gboolean test_history_page(Page *page, GError **error)
{
    const char *text = page_text(page, "name");

    if (!text) {
        page->refusal = page->refusal ? page->refusal : "give a test's name, or a part of it";
        return TRUE;
    }
    store_begin_read(page->store);
    g_auto(GStrv) labels = test_history_find(page->store, text, MAX_FOUND);
    page->title = text;
    page->json_link = page_format(page, "test.json?name=%s", page_escape(page, text));
    if (g_strv_length(labels) == 1)
        show_record(page, labels[0]);
    else
        show_choice(page, text, labels);
    return store_commit(page->store, error) &&
           (labels[0] || error_input(error, "no test's name has \"%s\" in it", text));
}

static void add_flake(Page *page, const cJSON *test)
{
    const cJSON *job = NULL;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    GString *list = g_string_new(NULL);

    cJSON_ArrayForEach (job, json_get(test, "jobs"))
        g_ptr_array_add(jobs, (gpointer)json_string(job, "name"));
    sentence_list(list, jobs, 3, &quoting_html);
    page_add(page, "<tr><td>");
    widget_test(page, json_string(test, "test"), json_string(test, "test"));
    page_add(page, "</td><td>");
    page_add_html(page, g_string_free(list, FALSE));
    page_add(page, "</td><td>" ID "</td>", json_int(test, "builds", 0));
    add_last_failure(page, test);
}

gboolean flaky_tests_page(Page *page, GError **error)
{
    g_autoptr(GPtrArray) flakes = history_flakes(page->store, 0, HISTORY_FLAKY_DAYS);
    g_autoptr(cJSON) json = history_flaky_to_json(flakes, MAX_FOUND);
    const cJSON *test = NULL;

    page->title = "Flaky tests";
    page->json_link = "flaky.json";
    page_add(page, "<section><h1>Flaky tests</h1><p class=\"dim\">%s in the last %d days.</p>",
             flakes->len ? "The tests that most often failed and then passed on one commit"
                         : "No test has flaked",
             HISTORY_FLAKY_DAYS);
    if (flakes->len > 0) {
        widget_table(page, "Test|Jobs|Flakes|Failed|Last failure");
        cJSON_ArrayForEach (test, json_get(json, "tests"))
            add_flake(page, test);
        widget_table_end(page);
    }
    page_add(page, "</section>\n");
    if (page->json)
        page_set_json(page, g_steal_pointer(&json));
    return store_check(page->store, error);
}
