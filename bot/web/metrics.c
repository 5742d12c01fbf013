/* /healthz, and /metrics in Prometheus's text format. */
#include "bot/store/metrics.h"
#include "bot/report/overview.h"
#include "bot/web/routes.h"
#include "mpitally/util/text.h"

/* An outage of the forge or of Jenkins is not ill health: a restart would not mend it. */
gboolean health_page(Page *page, GError **error)
{
    g_autofree char *fault = store_meta_get(page->store, "daemon.error");

    page_say(page, fault ? 503 : 200, fault ? fault : "ok");
    return store_check(page->store, error);
}

static void add_family(GString *text, const Metric *metric)
{
    g_string_append_printf(text, "# HELP mpitally_%s %s.\n# TYPE mpitally_%s gauge\n", metric->name,
                           metric->help, metric->name);
}

static void add_label(GString *text, const char *name, const char *value)
{
    g_autofree char *clean = text_clean(value, -1);

    g_string_append_printf(text, "%s=\"", name);
    for (const char *at = clean; *at; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at == '\n' ? 'n' : *at);
    }
    g_string_append_c(text, '"');
}

static void add_sample(const Metric *metric, const char *const *values, double number,
                       gpointer text)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(text, "mpitally_%s", metric->name);
    for (int i = 0; metric->labels[i]; i++) {
        g_string_append(text, i ? "," : "{");
        add_label(text, metric->labels[i], values[i]);
    }
    g_string_append_printf(text, "%s %s\n", metric->labels[0] ? "}" : "",
                           g_ascii_formatd(digits, sizeof digits, "%.15g", number));
}

static void add_host_gauges(Page *page)
{
    static const struct {
        const char *key;
        Metric metric;
    } fields[] = {
        {"slots", {"host_slots", "How many jobs a host takes at once", {"host"}, NULL}},
        {"busy", {"host_slots_busy", "How many jobs a host has", {"host"}, NULL}},
        {"drained", {"host_drained", "Whether a host was told to take no jobs", {"host"}, NULL}},
        {"benched", {"host_benched", "Whether a host is unhealthy", {"host"}, NULL}},
    };
    g_autoptr(cJSON) hosts = overview_hosts_to_json(page->store, page->config);
    const cJSON *host = NULL;

    for (guint i = 0; i < G_N_ELEMENTS(fields); i++) {
        add_family(page->body, &fields[i].metric);
        cJSON_ArrayForEach (host, hosts) {
            const char *name = json_string(host, "name");
            gint64 number = json_int(host, fields[i].key, json_bool(host, fields[i].key));
            add_sample(&fields[i].metric, &name, (double)number, page->body);
        }
    }
}

gboolean metrics_page(Page *page, GError **error)
{
    static const Metric info = {"info", "The site and its version", {"site", "version"}, NULL};

    page->type = "text/plain; version=0.0.4; charset=utf-8";
    add_family(page->body, &info);
    add_sample(&info, (const char *[]){page->config->site, MPITALLY_VERSION}, 1, page->body);
    store_begin_read(page->store);
    for (const Metric *metric = metrics_table; metric->name; metric++) {
        add_family(page->body, metric);
        metric_read(page->store, metric, add_sample, page->body);
    }
    add_host_gauges(page);
    return store_commit(page->store, error);
}
