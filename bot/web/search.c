/* Lists the tests and the runs that a search found. */
#include "bot/web/search.h"

#include "bot/store/view.h"
#include "bot/web/widgets.h"

static void add_tests(Page *page, GStrv labels)
{
    const char *repo = page_text(page, "repo");

    page_add(page, "<section id=\"found\"><h2>Tests</h2>");
    widget_table(page, "Test");
    for (char **label = labels; *label; label++) {
        page_add(page, "<tr><td>");
        widget_test(page, widget_history_path(page, repo, *label), *label);
        page_add(page, "</td></tr>\n");
    }
    widget_table_end(page);
    if (g_strv_length(labels) == SEARCH_MAX_FOUND)
        page_add(page, "<p class=\"dim\">Only the first %d are listed.</p>", SEARCH_MAX_FOUND);
    page_add(page, "</section>\n");
}

static void add_runs(Page *page, const GArray *ids)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)report_free);

    for (guint i = 0; i < ids->len; i++) {
        Report *run = view_run(page->store, g_array_index(ids, gint64, i), REPORT_COUNTS);
        if (run)
            g_ptr_array_add(runs, run);
    }
    page_add(page, "<section id=\"runs\"><h2>Pull requests and commits</h2>");
    widget_runs(page, runs, runs->len);
    page_add(page, "</section>\n");
}

void search_show(Page *page, const char *text, GStrv labels, const GArray *run_ids)
{
    if (page->json) {
        cJSON *json = cJSON_CreateObject();
        json_add_strv(json, "tests", labels);
        cJSON *runs = cJSON_AddArrayToObject(json, "runs");
        for (guint i = 0; i < run_ids->len; i++)
            cJSON_AddItemToArray(runs,
                                 cJSON_CreateNumber((double)g_array_index(run_ids, gint64, i)));
        page_set_json(page, json);
        return;
    }
    page_add(page, "<section><h1>Search for <code>%s</code></h1></section>", text);
    if (run_ids->len > 0)
        add_runs(page, run_ids);
    if (labels[0])
        add_tests(page, labels);
}
