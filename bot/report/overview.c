/* The daemon's health, the hosts, the queue and the latest runs, as a table and as JSON. */
#include "bot/report/overview.h"

#include "bot/report/activity.h"
#include "bot/report/report.h"
#include "bot/report/summary_text.h"
#include "bot/store/hosts.h"
#include "bot/store/paging.h"
#include "bot/store/view.h"
#include "bot/util/wake.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define MAX_WAITING_SHOWN 15

static GPtrArray *load_runs(Store *store, const GArray *ids)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)report_free);

    for (guint i = 0; i < ids->len; i++) {
        Report *run = view_run(store, g_array_index(ids, gint64, i), REPORT_COUNTS);
        if (run)
            g_ptr_array_add(runs, run);
    }
    return runs;
}

GPtrArray *overview_runs(Store *store, gint64 repo_id, int limit)
{
    g_autoptr(GArray) ids = view_run_ids(store, repo_id, 0, limit);
    return load_runs(store, ids);
}

GPtrArray *overview_runs_before(Store *store, gint64 before_id, int limit)
{
    g_autoptr(GArray) ids = paging_runs(store, before_id, limit);
    return load_runs(store, ids);
}

/* -1 where there is no such key. */
static gint64 meta_number(Store *store, const char *key)
{
    g_autofree char *text = store_meta_get(store, key);
    return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

static void add_known(cJSON *json, const char *key, gint64 value)
{
    if (value >= 0)
        json_add_int(json, key, value);
    else
        cJSON_AddNullToObject(json, key);
}

cJSON *overview_daemon_to_json(Store *store)
{
    cJSON *json = cJSON_CreateObject();
    g_autofree char *error = store_meta_get(store, "daemon.error");
    g_autofree char *poll_error = store_meta_get(store, "poll.error");
    g_autofree char *notify_error = store_meta_get(store, "notify.error");

    cJSON_AddBoolToObject(json, "running", wake_daemon_runs(store_dir(store)));
    add_known(json, "started_ms", meta_number(store, "daemon.started_ms"));
    json_add_string(json, "error", error);
    cJSON_AddBoolToObject(json, "disk_full", !files_has_room(store_dir(store), 0));
    cJSON *poll = cJSON_AddObjectToObject(json, "poll");
    add_known(poll, "last_ms", meta_number(store, "poll.last_ms"));
    json_add_string(poll, "error", poll_error);
    json_add_string(cJSON_AddObjectToObject(json, "notify"), "error", notify_error);
    cJSON *api = cJSON_AddObjectToObject(json, "api");
    add_known(api, "remaining", meta_number(store, "api.remaining"));
    add_known(api, "limit", meta_number(store, "api.limit"));
    add_known(api, "reset_ms", meta_number(store, "api.reset_ms"));
    return json;
}

static const char *host_state(const HostState *host, int busy)
{
    if (host->drained)
        return busy ? "draining" : "drained";
    return host->unhealthy ? "benched" : busy ? "busy" : "idle";
}

cJSON *overview_hosts_to_json(Store *store, const Config *config)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *spec = config->hosts->pdata[i];
        HostState host = hosts_state(store, spec->name);
        int busy = hosts_slots_in_use(store, spec->name);
        cJSON *json = json_append_object(array);
        json_add_string(json, "name", spec->name);
        json_add_string(json, "kind", host_kind_name(spec->kind));
        json_add_string(json, "state", host_state(&host, busy));
        json_add_int(json, "slots", spec->slots);
        json_add_int(json, "busy", busy);
        json_add_strv(json, "labels", spec->labels);
        cJSON_AddBoolToObject(json, "drained", host.drained);
        cJSON_AddBoolToObject(json, "benched", host.unhealthy);
        json_add_positive(json, "benched_ms", host.unhealthy_ms);
        json_add_positive(json, "probe_ms", host.unhealthy ? host.probe_ms : 0);
        g_autofree char *reason = hosts_reason(store, spec->name);
        json_add_string(json, "reason", reason);
    }
    return array;
}

static void add_jobs_in(GArray *open, const GPtrArray *runs, JobState state)
{
    for (guint i = runs->len; i-- > 0;) {
        const Report *run = runs->pdata[i];
        for (guint j = 0; j < run->jobs->len; j++) {
            OpenJob each = {run, run->jobs->pdata[j]};
            if (each.job->state == state)
                g_array_append_val(open, each);
        }
    }
}

GArray *overview_open_jobs(const GPtrArray *runs, guint *running)
{
    GArray *open = g_array_new(FALSE, FALSE, sizeof(OpenJob));

    add_jobs_in(open, runs, STATE_RUNNING);
    *running = open->len;
    add_jobs_in(open, runs, STATE_QUEUED);
    return open;
}

static cJSON *queue_to_json(const GPtrArray *runs)
{
    guint running = 0;
    g_autoptr(GArray) open = overview_open_jobs(runs, &running);
    cJSON *queue = cJSON_CreateArray();

    for (guint i = 0; i < open->len; i++) {
        const ReportJob *job = g_array_index(open, OpenJob, i).job;
        cJSON *json = json_append_object(queue);
        json_add_int(json, "run", job->run_id);
        json_add_string(json, "job", job->name);
        json_add_string(json, "state", job_state_name(job->state));
        json_add_string(json, "host", job->host);
        json_add_positive(json, "place", job->queue_place);
    }
    return queue;
}

cJSON *overview_to_json(Store *store, const Config *config, const GPtrArray *runs)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *list = cJSON_AddArrayToObject(json, "runs");

    for (guint i = 0; i < runs->len; i++)
        cJSON_AddItemToArray(list, report_to_json(runs->pdata[i]));
    json_add_string(json, "site", config->site);
    cJSON_AddItemToObject(json, "daemon", overview_daemon_to_json(store));
    cJSON_AddItemToObject(json, "queue", queue_to_json(runs));
    cJSON_AddItemToObject(json, "hosts", overview_hosts_to_json(store, config));
    return json;
}

static void print_time(const Term *term, const char *what, gint64 then_ms, gint64 now_ms)
{
    g_autofree char *ago = term_ago(then_ms, now_ms);

    if (now_ms && then_ms > 0)
        term_print(term, COLOR_DIM, "%s %s", what, ago);
}

static void print_fault(const Term *term, Store *store, const char *key, const char *title)
{
    g_autofree char *text = store_meta_get(store, key);
    g_autofree char *line = quoting_plain.prose(text);

    if (!*line)
        return;
    term_print(term, COLOR_RED, "%s: %s", title, line);
    fputc('\n', term->out);
}

static void print_health(const Term *term, Store *store, const Config *config, gint64 now_ms)
{
    gboolean runs = wake_daemon_runs(store_dir(store));
    gint64 remaining = meta_number(store, "api.remaining");
    gint64 limit = meta_number(store, "api.limit");
    gint64 reset_ms = meta_number(store, "api.reset_ms");

    term_print(term, COLOR_BOLD, "%s: ", config->site);
    term_print(term, runs ? COLOR_GREEN : COLOR_YELLOW, "the daemon is %s",
               runs ? "running" : "not running");
    if (runs)
        print_time(term, " · started", meta_number(store, "daemon.started_ms"), now_ms);
    print_time(term, " · polled", meta_number(store, "poll.last_ms"), now_ms);
    fputc('\n', term->out);
    if (remaining >= 0 && limit > 0) {
        g_autofree char *left = text_count(remaining);
        g_autofree char *all = text_count(limit);
        term_print(term, remaining < limit / 10 ? COLOR_RED : COLOR_PLAIN,
                   "API budget: %s of %s requests left", left, all);
        print_time(term, reset_ms > now_ms ? " · resets" : " · was reset", reset_ms, now_ms);
        fputc('\n', term->out);
    }
    /* The daemon could not write this down. */
    if (!files_has_room(store_dir(store), 0))
        term_print(term, COLOR_RED, "The state's disk is full, or nearly so; jobs wait for room\n");
    print_fault(term, store, "daemon.error", "The scheduler fails");
    print_fault(term, store, "poll.error", "Polling fails");
    print_fault(term, store, "notify.error", "Jenkins");
}

void overview_print_hosts(const Term *term, Store *store, const Config *config, gint64 now_ms)
{
    g_autoptr(Table) table = table_new("HOST|KIND?|STATE|SLOTS|LABELS?|NEXT PROBE?|REASON");

    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *spec = config->hosts->pdata[i];
        HostState host = hosts_state(store, spec->name);
        int busy = hosts_slots_in_use(store, spec->name);
        gboolean waits = host.unhealthy && host.probe_ms && now_ms;
        table_add(table, COLOR_PLAIN, "%s", spec->name);
        table_add(table, COLOR_DIM, "%s", host_kind_name(spec->kind));
        table_add(table,
                  host.drained     ? COLOR_YELLOW
                  : host.unhealthy ? COLOR_RED
                                   : COLOR_GREEN,
                  "%s", host_state(&host, busy));
        table_add(table, COLOR_PLAIN, "%d/%d", busy, spec->slots);
        table_take(table, COLOR_DIM, g_strjoinv(", ", spec->labels));
        table_take(table, COLOR_DIM,
                   !waits                   ? NULL
                   : host.probe_ms > now_ms ? term_ago(host.probe_ms, now_ms)
                                            : g_strdup("due"));
        table_take(table, COLOR_PLAIN, hosts_reason(store, spec->name));
    }
    table_print(table, term);
}

static void print_queue(const Term *term, Store *store, const GPtrArray *runs, gint64 now_ms)
{
    g_autoptr(Table) table = table_new("RUN|JOB|STATE|HOST?|TIME?|PROGRESS");
    guint running = 0;
    g_autoptr(GArray) open = overview_open_jobs(runs, &running);
    guint shown = MIN(open->len, running + MAX_WAITING_SHOWN);

    for (guint i = 0; i < shown; i++) {
        const OpenJob *each = &g_array_index(open, OpenJob, i);
        table_add(table, COLOR_CYAN, "%" G_GINT64_FORMAT, each->run->id);
        progress_add_cells(table, store, each->run, each->job, now_ms);
    }
    fputc('\n', term->out);
    if (open->len == 0)
        term_print(term, COLOR_PLAIN, "The queue is empty.");
    else
        term_print(term, COLOR_BOLD, "Queue: %u running, %u waiting", running, open->len - running);
    fputc('\n', term->out);
    table_print(table, term);
    if (shown < open->len)
        term_print(term, COLOR_PLAIN, "and %u more\n", open->len - shown);
}

static char *subject_of(const Report *run)
{
    if (run->pr)
        return g_strdup_printf("#%" G_GINT64_FORMAT " %s", run->pr, run->title ? run->title : "");
    return g_strdup(run->source_dir ? run->source_dir : run->branch);
}

static void print_runs(const Term *term, const Config *config, const GPtrArray *runs, gint64 now_ms)
{
    g_autoptr(Table) table = table_new("RUN|STATE|REPO|FOR|COMMIT?|RESULT|AGE?");

    for (guint i = 0; i < runs->len; i++) {
        const Report *run = runs->pdata[i];
        g_autofree char *subject = subject_of(run);
        table_add(table, COLOR_CYAN, "%" G_GINT64_FORMAT, run->id);
        table_add(table, term_run_color(run, run->state), "%s", term_run_word(run, run->state));
        table_add(table, COLOR_PLAIN, "%s", config->repos->len > 1 ? run->repo : "");
        table_take(table, COLOR_PLAIN, text_line(subject, -1, 60));
        table_add(table, COLOR_DIM, "%.7s", run->head ? run->head : "");
        table_take(table, COLOR_PLAIN, describe_run(run, &quoting_plain));
        table_take(table, COLOR_DIM, now_ms ? term_ago(run->created_ms, now_ms) : NULL);
    }
    fputs(runs->len ? "\n" : "\nThere are no runs yet.\n", term->out);
    table_print(table, term);
}

void overview_print(const Term *term, Store *store, const Config *config, const GPtrArray *runs,
                    gint64 now_ms)
{
    print_health(term, store, config, now_ms);
    fputc('\n', term->out);
    overview_print_hosts(term, store, config, now_ms);
    print_queue(term, store, runs, now_ms);
    print_runs(term, config, runs, now_ms);
}
