/* The flaky tests, each with the way to its latest failing try. */
#include "bot/report/history.h"
#include "bot/web/routes.h"
#include "bot/web/widgets.h"

#define MAX_TESTS 100
#define MAX_JOBS 3

static void add_flake(Page *page, const cJSON *test)
{
    const cJSON *job = NULL;
    const cJSON *latest = cJSON_GetArrayItem(json_get(test, "results"), 0);
    const char *repo = json_string(test, "repo"), *label = json_string(test, "test");
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    GString *list = g_string_new(NULL), *times = g_string_new(NULL);

    cJSON_ArrayForEach (job, json_get(test, "jobs"))
        g_ptr_array_add(jobs, (gpointer)json_string(job, "name"));
    sentence_list(list, jobs, MAX_JOBS, &quoting_html);
    sentence_count(times, json_int(test, "builds", 0), "flake", "flakes");
    page_add(page, "<tr><td class=\"wide\">");
    widget_test(page, widget_history_path(page, repo, label), label);
    if (page->config->repos->len > 1)
        page_add(page, " <span class=\"dim\">%s</span>", repo);
    page_add(page, "</td><td>");
    page_add_html(page, g_string_free(list, FALSE));
    page_add(page,
             "</td><td class=\"tight\">%s</td><td class=\"tight\">failed " ID " of " ID "</td>",
             page_keep(page, g_string_free(times, FALSE)), json_int(test, "failures", 0),
             json_int(test, "tries", 0));
    page_add(page, "<td class=\"dim\">");
    widget_link(page, json_string(latest, "path"),
                page_format(page, "Failing try in run " ID, json_int(latest, "run", 0)));
    page_add(page, " · ");
    widget_time(page, json_int(latest, "at_ms", 0));
    page_add(page, "</td></tr>\n");
}

gboolean flaky_tests_page(Page *page, GError **error)
{
    g_autoptr(GPtrArray) flakes =
        history_flakes(page->store, &(HistoryFilter){0}, HISTORY_FLAKY_DAYS);
    g_autoptr(cJSON) json = history_flaky_to_json(flakes, MAX_TESTS);
    const cJSON *test = NULL;

    page->title = "Flaky tests";
    page->json_link = "flaky.json";
    page_add(page, "<section><h1>Flaky tests</h1><p class=\"dim\">%s in the last %d days.</p>",
             flakes->len ? "The tests that most often failed and then passed on one commit"
                         : "No test has flaked",
             HISTORY_FLAKY_DAYS);
    if (flakes->len > 0) {
        widget_table(page, "Test|Jobs|How often|Tries|Last failure");
        cJSON_ArrayForEach (test, json_get(json, "tests"))
            add_flake(page, test);
        widget_table_end(page);
    }
    page_add(page, "</section>\n");
    if (page->json)
        page_set_json(page, g_steal_pointer(&json));
    return store_check(page->store, error);
}
