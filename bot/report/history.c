/* Sums up occurrences of tests by branch, job and host. A branch's own commits are kept apart from
 * the pull requests into it, whose failures may be their own. */
#include "bot/report/history.h"

#include <string.h>

#include "bot/config/config.h"
#include "bot/report/summary_text.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define MAX_PLACES_SHOWN 3
#define DAY_MS ((gint64)24 * 3600 * 1000)

typedef struct {
    char *name;
    GPtrArray *occurrences; /* borrowed */
    int tries;
    int failures;
    gint64 last_failure_ms;
} HistoryGroup;

/* A way to group occurrences. */
typedef struct {
    const char *key; /* in JSON */
    const char *title;
    char *(*name_of)(const Occurrence *occurrence);
} Axis;

/* 0 for a branch's own commit, whichever pull request it was built for. */
static gint64 pull_of(const Occurrence *occurrence)
{
    return occurrence->baseline ? 0 : occurrence->pr;
}

char *history_subject(const Occurrence *occurrence)
{
    if (pull_of(occurrence))
        return g_strdup_printf("#%" G_GINT64_FORMAT, occurrence->pr);
    if (!occurrence->baseline && occurrence->kind == RUN_LOCAL)
        return g_strdup("a working tree");
    return g_strdup(occurrence->branch ? occurrence->branch : "(no branch)");
}

char *history_result(const Occurrence *occurrence)
{
    if (!occurrence->failures)
        return g_strdup(test_status_name(occurrence->status));
    return g_strdup_printf("failed %d of %d%s%s", occurrence->failures, occurrence->tries,
                           occurrence->verdict ? ", " : "",
                           occurrence->verdict ? occurrence->verdict : "");
}

GPtrArray *history_flakes(Store *store, gint64 repo_id, int days)
{
    return test_history_flakes(store, repo_id, clock_now_ms() - days * DAY_MS, HISTORY_MAX_FLAKES);
}

static char *branch_of(const Occurrence *occurrence)
{
    const char *branch = occurrence->branch ? occurrence->branch : "(no branch)";

    if (occurrence->baseline)
        return g_strdup(branch);
    if (!occurrence->pr)
        return g_strdup(occurrence->kind == RUN_LOCAL ? "working trees" : branch);
    return g_strconcat("pull requests", occurrence->branch ? " into " : NULL, branch, NULL);
}

static char *job_of(const Occurrence *occurrence)
{
    return g_strdup(occurrence->job);
}

static char *host_of(const Occurrence *occurrence)
{
    return g_strdup(occurrence->host);
}

static char *label_of(const Occurrence *occurrence)
{
    return g_strdup(occurrence->label);
}

static const Axis axes[] = {
    {"branches", "BRANCH", branch_of}, {"jobs", "JOB", job_of}, {"hosts", "HOST", host_of}};

static gboolean fits(const char *pattern, const char *text)
{
    return !pattern || (text && text_glob(pattern, text));
}

void history_filter(GPtrArray *occurrences, const HistoryFilter *filter)
{
    for (guint i = occurrences->len; i-- > 0;) {
        const Occurrence *occurrence = occurrences->pdata[i];
        if (!fits(filter->branch, occurrence->branch) || !fits(filter->host, occurrence->host) ||
            (filter->job && !job_name_fits(filter->job, occurrence->job)))
            g_ptr_array_remove_index(occurrences, i);
    }
}

static void group_free(gpointer data)
{
    HistoryGroup *group = data;

    g_ptr_array_unref(group->occurrences);
    g_free(group->name);
    g_free(group);
}

static int compare_groups(gconstpointer a_data, gconstpointer b_data)
{
    const HistoryGroup *a = *(HistoryGroup *const *)a_data;
    const HistoryGroup *b = *(HistoryGroup *const *)b_data;

    return a->failures != b->failures ? b->failures - a->failures : strcmp(a->name, b->name);
}

static void group_add(HistoryGroup *group, Occurrence *occurrence)
{
    g_ptr_array_add(group->occurrences, occurrence);
    group->tries += occurrence->tries;
    group->failures += occurrence->failures;
    if (occurrence->failures)
        group->last_failure_ms = MAX(group->last_failure_ms, occurrence->at_ms);
}

/* Of HistoryGroup *, those with the most failures first. */
static GPtrArray *group_by(const GPtrArray *occurrences, char *(*name_of)(const Occurrence *))
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < occurrences->len; i++) {
        g_autofree char *name = name_of(occurrences->pdata[i]);
        HistoryGroup *group = g_hash_table_lookup(by_name, name);
        if (!group) {
            group = g_new(HistoryGroup, 1);
            *group =
                (HistoryGroup){.name = g_steal_pointer(&name), .occurrences = g_ptr_array_new()};
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_name, group->name, group);
        }
        group_add(group, occurrences->pdata[i]);
    }
    g_ptr_array_sort(groups, compare_groups);
    return groups;
}

static cJSON *group_to_json(const HistoryGroup *group, const char *name_key)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, name_key, group->name);
    json_add_int(json, "builds", group->occurrences->len);
    json_add_int(json, "tries", group->tries);
    json_add_int(json, "failures", group->failures);
    if (group->last_failure_ms)
        json_add_int(json, "last_failure_ms", group->last_failure_ms);
    return json;
}

static cJSON *occurrence_to_json(const Occurrence *occurrence)
{
    cJSON *json = cJSON_CreateObject();

    json_add_int(json, "run", occurrence->run_id);
    json_add_positive(json, "pr", pull_of(occurrence));
    json_add_string(json, "branch", occurrence->branch);
    cJSON_AddBoolToObject(json, "baseline", occurrence->baseline);
    json_add_string(json, "commit", occurrence->commit);
    json_add_string(json, "job", occurrence->job);
    json_add_string(json, "host", occurrence->host);
    json_add_string(json, "suite", occurrence->suite);
    json_add_positive(json, "ranks", occurrence->ranks);
    json_add_string(json, "status", test_status_name(occurrence->status));
    json_add_string(json, "verdict", occurrence->verdict);
    json_add_int(json, "tries", occurrence->tries);
    json_add_int(json, "failures", occurrence->failures);
    if (occurrence->ms >= 0)
        cJSON_AddNumberToObject(json, "seconds", (double)occurrence->ms / 1000);
    json_add_int(json, "at_ms", occurrence->at_ms);
    return json;
}

static cJSON *test_record_to_json(const HistoryGroup *test, guint limit)
{
    cJSON *json = group_to_json(test, "test");

    for (guint i = 0; i < G_N_ELEMENTS(axes); i++) {
        g_autoptr(GPtrArray) groups = group_by(test->occurrences, axes[i].name_of);
        cJSON *array = cJSON_AddArrayToObject(json, axes[i].key);
        for (guint j = 0; j < groups->len; j++)
            cJSON_AddItemToArray(array, group_to_json(groups->pdata[j], "name"));
    }
    cJSON *results = cJSON_AddArrayToObject(json, "results");
    for (guint i = 0; i < MIN(test->occurrences->len, limit); i++)
        cJSON_AddItemToArray(results, occurrence_to_json(test->occurrences->pdata[i]));
    return json;
}

static HistoryGroup *group_of_all(const char *label, const GPtrArray *occurrences)
{
    HistoryGroup *all = g_new(HistoryGroup, 1);

    *all = (HistoryGroup){.name = g_strdup(label), .occurrences = g_ptr_array_new()};
    for (guint i = 0; i < occurrences->len; i++)
        group_add(all, occurrences->pdata[i]);
    return all;
}

cJSON *history_to_json(const char *label, const GPtrArray *occurrences, guint limit)
{
    HistoryGroup *all = group_of_all(label, occurrences);
    cJSON *json = test_record_to_json(all, limit);

    group_free(all);
    return json;
}

static char *last_failure(const HistoryGroup *group)
{
    return group->last_failure_ms ? term_ago(group->last_failure_ms, clock_now_ms()) : NULL;
}

static void print_axis(const Term *term, const Axis *axis, const GPtrArray *occurrences)
{
    g_autoptr(GPtrArray) groups = group_by(occurrences, axis->name_of);
    g_autofree char *titles = g_strconcat(axis->title, "|FAILED|LAST FAILURE", NULL);
    g_autoptr(Table) table = table_new(titles);

    for (guint i = 0; i < groups->len; i++) {
        const HistoryGroup *group = groups->pdata[i];
        table_add(table, COLOR_PLAIN, "%s", group->name);
        table_add(table, group->failures ? COLOR_RED : COLOR_GREEN, "%d of %d", group->failures,
                  group->tries);
        table_take(table, COLOR_DIM, last_failure(group));
    }
    fputc('\n', term->out);
    table_print(table, term);
}

static void add_occurrence_row(Table *table, const Occurrence *occurrence)
{
    Verdict verdict = occurrence->verdict ? verdict_parse(occurrence->verdict) : VERDICT_UNKNOWN;
    Color quiet = occurrence->status == TEST_PASSED ? COLOR_GREEN : COLOR_DIM;

    table_add(table, COLOR_CYAN, "%" G_GINT64_FORMAT, occurrence->run_id);
    table_take(table, COLOR_PLAIN, history_subject(occurrence));
    table_take(table, COLOR_DIM, g_strndup(occurrence->commit, 7));
    table_add(table, COLOR_PLAIN, "%s", occurrence->job);
    table_add(table, COLOR_PLAIN, "%s", occurrence->host);
    table_add(table, COLOR_PLAIN, "%.0d", occurrence->ranks); /* nothing for 0 */
    table_take(table, occurrence->failures ? term_verdict_color(verdict) : quiet,
               history_result(occurrence));
    table_take(table, COLOR_DIM, occurrence->ms >= 0 ? text_duration(occurrence->ms) : NULL);
    table_take(table, COLOR_DIM, term_ago(occurrence->at_ms, clock_now_ms()));
}

void history_print(const Term *term, const char *label, const GPtrArray *occurrences, guint limit)
{
    HistoryGroup *all = group_of_all(label, occurrences);
    g_autoptr(Table) table = table_new("RUN|ON|COMMIT?|JOB|HOST?|RANKS?|RESULT|TIME?|AGE?");
    g_autoptr(GString) line = g_string_new(NULL);

    g_string_printf(line, " failed %d of %d %s", all->failures, all->tries,
                    all->tries == 1 ? "try" : "tries");
    group_free(all);
    term_print(term, COLOR_BOLD, "%s", label);
    term_print(term, COLOR_PLAIN, "%s\n", occurrences->len ? line->str : " has no such result");
    if (occurrences->len == 0)
        return;
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++)
        print_axis(term, &axes[i], occurrences);
    for (guint i = 0; i < MIN(occurrences->len, limit); i++)
        add_occurrence_row(table, occurrences->pdata[i]);
    fputc('\n', term->out);
    table_print(table, term);
}

cJSON *history_flaky_to_json(const GPtrArray *flakes, guint limit)
{
    g_autoptr(GPtrArray) tests = group_by(flakes, label_of);
    cJSON *json = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(json, "tests");

    for (guint i = 0; i < MIN(tests->len, limit); i++)
        cJSON_AddItemToArray(array, test_record_to_json(tests->pdata[i], MAX_PLACES_SHOWN));
    json_add_int(json, "left_out", tests->len - MIN(tests->len, limit));
    return json;
}

/* Here the branch alone is told: a flake is not the pull request's own. */
static char *base_of(const Occurrence *occurrence)
{
    return g_strdup(occurrence->branch ? occurrence->branch : "");
}

static char *places_of(const HistoryGroup *test, char *(*name_of)(const Occurrence *))
{
    g_autoptr(GPtrArray) groups = group_by(test->occurrences, name_of);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < groups->len; i++) {
        if (*((HistoryGroup *)groups->pdata[i])->name)
            g_ptr_array_add(names, ((HistoryGroup *)groups->pdata[i])->name);
    }
    sentence_list(text, names, MAX_PLACES_SHOWN, &quoting_plain);
    return g_string_free(text, FALSE);
}

void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit)
{
    g_autoptr(GPtrArray) tests = group_by(flakes, label_of);
    g_autoptr(Table) table = table_new("TEST|FLAKED|FAILED|BRANCHES?|JOBS?|HOSTS?|LAST?");

    for (guint i = 0; i < MIN(tests->len, limit); i++) {
        const HistoryGroup *test = tests->pdata[i];
        guint times = test->occurrences->len;
        table_add(table, COLOR_PLAIN, "%s", test->name);
        table_add(table, COLOR_YELLOW, times == 1 ? "once" : "%u times", times);
        table_add(table, COLOR_PLAIN, "%d of %d", test->failures, test->tries);
        table_take(table, COLOR_PLAIN, places_of(test, base_of));
        table_take(table, COLOR_PLAIN, places_of(test, job_of));
        table_take(table, COLOR_PLAIN, places_of(test, host_of));
        table_take(table, COLOR_DIM, last_failure(test));
    }
    table_print(table, term);
    if (tests->len > limit)
        term_print(term, COLOR_PLAIN, "and %u more; see --limit\n", tests->len - limit);
}
