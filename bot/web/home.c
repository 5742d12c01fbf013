/* The front page: the daemon's health, the queue, the hosts and the runs. */
#include "bot/report/activity.h"
#include "bot/report/overview.h"
#include "bot/store/paging.h"
#include "bot/web/routes.h"
#include "bot/web/widgets.h"
#include "mpitally/util/text.h"

#define RUNS_A_PAGE 30
#define MAX_JOBS_SHOWN 20

static void add_health(Page *page)
{
    g_autoptr(cJSON) daemon = overview_daemon_to_json(page->store);
    const cJSON *poll = json_get(daemon, "poll");
    const cJSON *api = json_get(daemon, "api");

    page_add(page, "<section><h1>%s</h1><p class=\"dim\">Started ", page->config->site);
    widget_time(page, json_int(daemon, "started_ms", 0));
    if (json_int(poll, "last_ms", 0) > 0) {
        page_add(page, " · polled ");
        widget_time(page, json_int(poll, "last_ms", 0));
    }
    if (json_int(api, "remaining", -1) >= 0 && json_int(api, "limit", 0) > 0)
        page_add(page, " · %s of %s API requests left",
                 page_keep(page, text_count(json_int(api, "remaining", 0))),
                 page_keep(page, text_count(json_int(api, "limit", 0))));
    page_add(page, "</p>");
    widget_alert(page, "The scheduler fails", json_string(daemon, "error"));
    widget_alert(page, "Polling fails", json_string(poll, "error"));
    widget_alert(page, "Jenkins", json_string(json_get(daemon, "notify"), "error"));
    page_add(page, "</section>\n");
}

static void add_queued_job(Page *page, const ReportJob *job)
{
    page_add(page,
             "<tr id=\"job-" ID "\"><td class=\"tight\"><a href=\"%sruns/" ID "\">Run " ID
             "</a></td><td>",
             job->id, page->root, job->run_id, job->run_id);
    widget_job(page, job);
    page_add(page, "</td><td>");
    widget_state(page, job->state);
    page_add(page, "</td><td>%s</td><td class=\"dim\">%s</td><td class=\"wide\">", job->host,
             widget_elapsed(page, job->started_ms, 0));
    widget_progress(page, job, FALSE);
    page_add(page, "</td></tr>\n");
}

static void add_queue(Page *page, const GPtrArray *runs)
{
    guint running = 0;
    g_autoptr(GArray) jobs = overview_open_jobs(runs, &running);
    guint shown = MIN(jobs->len, running + MAX_JOBS_SHOWN);

    page_add(page, "<section id=\"queue\"><h2>Queue</h2>");
    if (jobs->len == 0) {
        page_add(page, "<p class=\"dim\">The queue is empty.</p></section>\n");
        return;
    }
    for (guint i = 0; i < runs->len; i++)
        progress_refine(page->store, runs->pdata[i], TRUE);
    widget_table(page, "Run|Job|State|Host|Time|Progress");
    for (guint i = 0; i < shown; i++)
        add_queued_job(page, g_array_index(jobs, OpenJob, i).job);
    widget_table_end(page);
    page_add(page, "<p class=\"dim\">%u running, %u waiting</p></section>\n", running,
             jobs->len - running);
}

static void add_hosts(Page *page)
{
    g_autoptr(cJSON) hosts = overview_hosts_to_json(page->store, page->config);
    const cJSON *host = NULL;

    page_add(page, "<section id=\"hosts\"><h2>Hosts</h2>");
    widget_table(page, "Host|State|Kind|Slots|Labels|Fault");
    cJSON_ArrayForEach (host, hosts) {
        g_auto(GStrv) labels = json_strv(host, "labels");
        gboolean benched = json_bool(host, "benched");
        page_add(page, "<tr><td>%s</td><td>", json_string(host, "name"));
        widget_badge(page,
                     json_bool(host, "drained")  ? "warn"
                     : benched                   ? "bad"
                     : json_int(host, "busy", 0) ? "busy"
                                                 : "good",
                     json_string(host, "state"));
        page_add(page,
                 "</td><td class=\"dim\">%s</td><td>" ID " of " ID " in use</td><td>%s</td>"
                 "<td>%s</td></tr>\n",
                 json_string(host, "kind"), json_int(host, "busy", 0), json_int(host, "slots", 0),
                 page_keep(page, g_strjoinv(", ", labels)),
                 benched ? json_string(host, "reason") : NULL);
    }
    widget_table_end(page);
    page_add(page, "</section>\n");
}

static void add_runs(Page *page, const GPtrArray *runs)
{
    guint shown = MIN(runs->len, RUNS_A_PAGE);

    page_add(page, "<section id=\"runs\"><h2>Runs</h2>");
    if (shown == 0) {
        page_add(page, "<p class=\"dim\">There are no runs yet.</p></section>\n");
        return;
    }
    widget_runs(page, runs, shown);

    gint64 last_id = ((Report *)runs->pdata[shown - 1])->id;
    g_autoptr(GArray) older = paging_runs(page->store, last_id, 1);
    if (older->len > 0)
        page_add(page, "<p><a href=\"?before=" ID "\">Older runs</a></p>", last_id);
    page_add(page, "</section>\n");
}

gboolean home_page(Page *page, GError **error)
{
    gint64 before_id = page_number(page, "before", 0);

    store_begin_read(page->store);
    g_autoptr(GPtrArray) runs = before_id
                                    ? overview_runs_before(page->store, before_id, RUNS_A_PAGE)
                                    : overview_runs(page->store, 0, RUNS_A_PAGE);

    page->title = "Runs";
    page->live = !before_id;
    page->json_link =
        before_id ? page_format(page, "index.json?before=" ID, before_id) : "index.json";
    if (page->json) {
        page_set_json(page, overview_to_json(page->store, page->config, runs));
    } else if (before_id) {
        add_runs(page, runs);
    } else {
        add_health(page);
        add_queue(page, runs);
        add_runs(page, runs);
        add_hosts(page);
    }
    return store_commit(page->store, error);
}
