/* Finds where a test's record on a branch turns from passing to failing. Each job, suite, rank
 * count and host has a record of its own, or a host that passes would hide one that fails. */
#include "bot/report/breaks.h"

#include <string.h>

#define MAX_NAMES 5

static void break_free(gpointer data)
{
    TestBreak *broken = data;

    g_ptr_array_unref(broken->hosts);
    g_ptr_array_unref(broken->jobs);
    g_ptr_array_unref(broken->passing_hosts);
    g_free(broken);
}

static gboolean always_failed(const Occurrence *occurrence)
{
    return occurrence->failures == occurrence->tries;
}

/* Of GPtrArray * of Occurrence *: the results of each place, newest first. */
static GPtrArray *split_by_place(const GPtrArray *occurrences)
{
    GPtrArray *places = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < occurrences->len; i++) {
        Occurrence *each = occurrences->pdata[i];
        if (!each->baseline || !each->branch || !each->host)
            continue;
        if (each->status == TEST_SKIPPED || each->status == TEST_XFAIL)
            continue;
        g_autofree char *key = g_strdup_printf("%s\n%s\n%s\n%d\n%s", each->branch, each->job,
                                               each->suite, each->ranks, each->host);
        GPtrArray *place = g_hash_table_lookup(by_key, key);
        if (!place) {
            place = g_ptr_array_new();
            g_ptr_array_add(places, place);
            g_hash_table_insert(by_key, g_steal_pointer(&key), place);
        }
        g_ptr_array_add(place, each);
    }
    return places;
}

static TestBreak latest_series(const GPtrArray *place)
{
    TestBreak series = {0};

    for (guint i = 0; i < place->len && !series.last_pass; i++) {
        const Occurrence *each = place->pdata[i];
        if (always_failed(each)) {
            series.latest = series.latest ? series.latest : each;
            series.first = each;
        } else if (series.first) {
            series.last_pass = each;
        } else {
            series.fixed = each;
        }
    }
    return series;
}

static gboolean same_commit(const Occurrence *a, const Occurrence *b)
{
    if (!a || !b)
        return a == b;
    return strcmp(a->branch, b->branch) == 0 && g_strcmp0(a->commit, b->commit) == 0;
}

static gboolean same_break(gconstpointer a_data, gconstpointer b_data)
{
    const TestBreak *a = a_data, *b = b_data;

    return same_commit(a->first, b->first) && same_commit(a->fixed, b->fixed);
}

static void add_name(GPtrArray *names, char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, name);
}

static void add_series(GPtrArray *breaks, TestBreak series)
{
    guint at = breaks->len;

    if (!g_ptr_array_find_with_equal_func(breaks, &series, same_break, &at)) {
        TestBreak *added = g_new(TestBreak, 1);
        *added = series;
        added->hosts = g_ptr_array_new();
        added->jobs = g_ptr_array_new();
        added->passing_hosts = g_ptr_array_new();
        g_ptr_array_add(breaks, added);
    }
    add_name(((TestBreak *)breaks->pdata[at])->hosts, series.first->host);
    add_name(((TestBreak *)breaks->pdata[at])->jobs, series.first->job);
}

static void find_passing_hosts(TestBreak *broken, const GPtrArray *places)
{
    g_autoptr(GHashTable) failing = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();

    for (guint i = 0; i < places->len; i++) {
        const Occurrence *latest = ((GPtrArray *)places->pdata[i])->pdata[0];
        if (strcmp(latest->branch, broken->first->branch) != 0)
            continue;
        if (always_failed(latest))
            g_hash_table_add(failing, latest->host);
        else if (latest->run_id >= broken->first->run_id)
            add_name(hosts, latest->host);
    }
    for (guint i = 0; i < hosts->len; i++) {
        if (!g_hash_table_contains(failing, hosts->pdata[i]))
            g_ptr_array_add(broken->passing_hosts, hosts->pdata[i]);
    }
}

static int compare_breaks(gconstpointer a_data, gconstpointer b_data)
{
    const TestBreak *a = *(TestBreak *const *)a_data, *b = *(TestBreak *const *)b_data;

    return (a->fixed != NULL) - (b->fixed != NULL);
}

GPtrArray *breaks_find(const GPtrArray *occurrences)
{
    GPtrArray *breaks = g_ptr_array_new_with_free_func(break_free);
    g_autoptr(GPtrArray) places = split_by_place(occurrences);

    for (guint i = 0; i < places->len; i++) {
        TestBreak series = latest_series(places->pdata[i]);
        /* A commit that failed and then passed is flaky. */
        if (series.first && !same_commit(series.first, series.fixed))
            add_series(breaks, series);
    }
    for (guint i = 0; i < breaks->len; i++) {
        if (!((TestBreak *)breaks->pdata[i])->fixed)
            find_passing_hosts(breaks->pdata[i], places);
    }
    g_ptr_array_sort(breaks, compare_breaks);
    return breaks;
}

static void add_commit(GString *text, const char *lead, const Occurrence *occurrence,
                       const Quoting *quoting)
{
    g_autofree char *commit = g_strndup(occurrence->commit ? occurrence->commit : "", 7);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(occurrence->at_ms / 1000);
    g_autofree char *date = time ? g_date_time_format(time, "%Y-%m-%d, ") : g_strdup("");

    g_string_append(text, lead);
    sentence_quote(text, quoting->name, commit);
    g_string_append_printf(text, " (%srun %" G_GINT64_FORMAT ")", date, occurrence->run_id);
}

char *break_describe(const TestBreak *broken, const Quoting *quoting)
{
    GString *text = g_string_new(broken->fixed ? "Failed on " : "Fails on ");

    sentence_quote(text, quoting->name, broken->first->branch);
    add_commit(text, broken->fixed ? " from " : " since ", broken->first, quoting);
    if (broken->fixed)
        add_commit(text, " until ", broken->fixed, quoting);
    g_string_append(text, ", on ");
    sentence_list(text, broken->hosts, MAX_NAMES, quoting);
    g_string_append(text, ", in ");
    sentence_list(text, broken->jobs, MAX_NAMES, quoting);
    if (broken->last_pass)
        add_commit(text, ". Before that it passed at ", broken->last_pass, quoting);
    else
        g_string_append(text, ". No earlier pass is known there");
    if (broken->passing_hosts->len > 0) {
        g_string_append(text, ". It passes on ");
        sentence_list(text, broken->passing_hosts, MAX_NAMES, quoting);
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static cJSON *commit_to_json(const Occurrence *occurrence)
{
    if (!occurrence)
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "commit", occurrence->commit);
    json_add_int(json, "run", occurrence->run_id);
    json_add_int(json, "at_ms", occurrence->at_ms);
    return json;
}

static cJSON *names_to_json(const GPtrArray *names)
{
    return cJSON_CreateStringArray((const char *const *)names->pdata, (int)names->len);
}

cJSON *break_to_json(const TestBreak *broken)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "branch", broken->first->branch);
    cJSON_AddItemToObject(json, "last_pass", commit_to_json(broken->last_pass));
    cJSON_AddItemToObject(json, "since", commit_to_json(broken->first));
    cJSON_AddItemToObject(json, "latest", commit_to_json(broken->latest));
    cJSON_AddItemToObject(json, "fixed", commit_to_json(broken->fixed));
    cJSON_AddItemToObject(json, "hosts", names_to_json(broken->hosts));
    cJSON_AddItemToObject(json, "jobs", names_to_json(broken->jobs));
    return json;
}
