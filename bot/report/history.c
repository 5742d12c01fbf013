/* Sums up sightings of tests by branch, job and host. A branch's own commits are kept apart from
 * the pull requests into it, whose failures may be their own. */
#include "bot/report/history.h"

#include <string.h>

#include "bot/config/config.h"
#include "bot/report/words.h"
#include "mpitally/clock.h"
#include "mpitally/text.h"

#define MAX_PLACES_SHOWN 3
#define DAY_MS ((gint64)24 * 3600 * 1000)

typedef struct {
    char *name;
    GPtrArray *sightings; /* borrowed */
    int tries;
    int failures;
    gint64 last_failure_ms;
} Group;

/* A way to group sightings. */
typedef struct {
    const char *key; /* in JSON */
    const char *title;
    char *(*name_of)(const Sighting *sighting);
} Axis;

/* 0 for a branch's own commit, whichever pull request it was built for. */
static gint64 pull_of(const Sighting *sighting)
{
    return sighting->baseline ? 0 : sighting->pr;
}

char *history_subject(const Sighting *sighting)
{
    if (pull_of(sighting))
        return g_strdup_printf("#%" G_GINT64_FORMAT, sighting->pr);
    if (!sighting->baseline && strcmp(sighting->kind, "local") == 0)
        return g_strdup("a working tree");
    return g_strdup(sighting->branch ? sighting->branch : "(no branch)");
}

char *history_result(const Sighting *sighting)
{
    if (!sighting->failures)
        return g_strdup(test_status_name(sighting->status));
    return g_strdup_printf("failed %d of %d%s%s", sighting->failures, sighting->tries,
                           sighting->verdict ? ", " : "",
                           sighting->verdict ? sighting->verdict : "");
}

GPtrArray *history_flakes(Store *store, gint64 repo_id, int days)
{
    return survey_flakes(store, repo_id, clock_now_ms() - days * DAY_MS, HISTORY_MAX_FLAKES);
}

static char *branch_of(const Sighting *sighting)
{
    const char *branch = sighting->branch ? sighting->branch : "(no branch)";

    if (sighting->baseline)
        return g_strdup(branch);
    if (!sighting->pr)
        return g_strdup(strcmp(sighting->kind, "local") == 0 ? "working trees" : branch);
    return g_strconcat("pull requests", sighting->branch ? " into " : NULL, branch, NULL);
}

static char *job_of(const Sighting *sighting)
{
    return g_strdup(sighting->job);
}

static char *host_of(const Sighting *sighting)
{
    return g_strdup(sighting->host);
}

static char *label_of(const Sighting *sighting)
{
    return g_strdup(sighting->label);
}

static const Axis axes[] = {
    {"branches", "BRANCH", branch_of}, {"jobs", "JOB", job_of}, {"hosts", "HOST", host_of}};

static gboolean fits(const char *pattern, const char *text)
{
    return !pattern || (text && text_glob(pattern, text));
}

void history_filter(GPtrArray *sightings, const HistoryFilter *filter)
{
    for (guint i = sightings->len; i-- > 0;) {
        const Sighting *sighting = sightings->pdata[i];
        if (!fits(filter->branch, sighting->branch) || !fits(filter->host, sighting->host) ||
            (filter->job && !job_name_fits(filter->job, sighting->job)))
            g_ptr_array_remove_index(sightings, i);
    }
}

static void group_free(gpointer data)
{
    Group *group = data;

    g_ptr_array_unref(group->sightings);
    g_free(group->name);
    g_free(group);
}

static int compare_groups(gconstpointer a_data, gconstpointer b_data)
{
    const Group *a = *(Group *const *)a_data;
    const Group *b = *(Group *const *)b_data;

    return a->failures != b->failures ? b->failures - a->failures : strcmp(a->name, b->name);
}

static void group_add(Group *group, Sighting *sighting)
{
    g_ptr_array_add(group->sightings, sighting);
    group->tries += sighting->tries;
    group->failures += sighting->failures;
    if (sighting->failures)
        group->last_failure_ms = MAX(group->last_failure_ms, sighting->at_ms);
}

/* Of Group *, those with the most failures first. */
static GPtrArray *group_by(const GPtrArray *sightings, char *(*name_of)(const Sighting *))
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < sightings->len; i++) {
        g_autofree char *name = name_of(sightings->pdata[i]);
        Group *group = g_hash_table_lookup(by_name, name);
        if (!group) {
            group = g_new(Group, 1);
            *group = (Group){.name = g_steal_pointer(&name), .sightings = g_ptr_array_new()};
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_name, group->name, group);
        }
        group_add(group, sightings->pdata[i]);
    }
    g_ptr_array_sort(groups, compare_groups);
    return groups;
}

static cJSON *group_to_json(const Group *group, const char *name_key)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, name_key, group->name);
    json_add_int(json, "builds", group->sightings->len);
    json_add_int(json, "tries", group->tries);
    json_add_int(json, "failures", group->failures);
    if (group->last_failure_ms)
        json_add_int(json, "last_failure_ms", group->last_failure_ms);
    return json;
}

static cJSON *sighting_to_json(const Sighting *sighting)
{
    cJSON *json = cJSON_CreateObject();

    json_add_int(json, "run", sighting->run_id);
    json_add_positive(json, "pr", pull_of(sighting));
    json_add_string(json, "branch", sighting->branch);
    cJSON_AddBoolToObject(json, "baseline", sighting->baseline);
    json_add_string(json, "commit", sighting->commit);
    json_add_string(json, "job", sighting->job);
    json_add_string(json, "host", sighting->host);
    json_add_string(json, "suite", sighting->suite);
    json_add_positive(json, "ranks", sighting->ranks);
    json_add_string(json, "status", test_status_name(sighting->status));
    json_add_string(json, "verdict", sighting->verdict);
    json_add_int(json, "tries", sighting->tries);
    json_add_int(json, "failures", sighting->failures);
    if (sighting->ms >= 0)
        cJSON_AddNumberToObject(json, "seconds", (double)sighting->ms / 1000);
    json_add_int(json, "at_ms", sighting->at_ms);
    return json;
}

static cJSON *test_record_to_json(const Group *test, guint limit)
{
    cJSON *json = group_to_json(test, "test");

    for (guint i = 0; i < G_N_ELEMENTS(axes); i++) {
        g_autoptr(GPtrArray) groups = group_by(test->sightings, axes[i].name_of);
        cJSON *array = cJSON_AddArrayToObject(json, axes[i].key);
        for (guint j = 0; j < groups->len; j++)
            cJSON_AddItemToArray(array, group_to_json(groups->pdata[j], "name"));
    }
    cJSON *results = cJSON_AddArrayToObject(json, "results");
    for (guint i = 0; i < MIN(test->sightings->len, limit); i++)
        cJSON_AddItemToArray(results, sighting_to_json(test->sightings->pdata[i]));
    return json;
}

static Group *group_of_all(const char *label, const GPtrArray *sightings)
{
    Group *all = g_new(Group, 1);

    *all = (Group){.name = g_strdup(label), .sightings = g_ptr_array_new()};
    for (guint i = 0; i < sightings->len; i++)
        group_add(all, sightings->pdata[i]);
    return all;
}

cJSON *history_to_json(const char *label, const GPtrArray *sightings, guint limit)
{
    Group *all = group_of_all(label, sightings);
    cJSON *json = test_record_to_json(all, limit);

    group_free(all);
    return json;
}

static char *last_failure(const Group *group)
{
    return group->last_failure_ms ? term_ago(group->last_failure_ms, clock_now_ms()) : NULL;
}

static void print_axis(const Term *term, const Axis *axis, const GPtrArray *sightings)
{
    g_autoptr(GPtrArray) groups = group_by(sightings, axis->name_of);
    g_autofree char *titles = g_strconcat(axis->title, "|FAILED|LAST FAILURE", NULL);
    g_autoptr(Table) table = table_new(titles);

    for (guint i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        table_add(table, INK_PLAIN, "%s", group->name);
        table_add(table, group->failures ? INK_RED : INK_GREEN, "%d of %d", group->failures,
                  group->tries);
        table_take(table, INK_DIM, last_failure(group));
    }
    fputc('\n', term->out);
    table_print(table, term);
}

static void add_sighting_row(Table *table, const Sighting *sighting)
{
    Blame blame = sighting->verdict ? blame_parse(sighting->verdict) : BLAME_UNKNOWN;
    Ink quiet = sighting->status == TEST_PASSED ? INK_GREEN : INK_DIM;

    table_add(table, INK_CYAN, "%" G_GINT64_FORMAT, sighting->run_id);
    table_take(table, INK_PLAIN, history_subject(sighting));
    table_take(table, INK_DIM, g_strndup(sighting->commit, 7));
    table_add(table, INK_PLAIN, "%s", sighting->job);
    table_add(table, INK_PLAIN, "%s", sighting->host);
    table_add(table, INK_PLAIN, "%.0d", sighting->ranks); /* nothing for 0 */
    table_take(table, sighting->failures ? term_blame_ink(blame) : quiet, history_result(sighting));
    table_take(table, INK_DIM, sighting->ms >= 0 ? text_duration(sighting->ms) : NULL);
    table_take(table, INK_DIM, term_ago(sighting->at_ms, clock_now_ms()));
}

void history_print(const Term *term, const char *label, const GPtrArray *sightings, guint limit)
{
    Group *all = group_of_all(label, sightings);
    g_autoptr(Table) table = table_new("RUN|ON|COMMIT?|JOB|HOST?|RANKS?|RESULT|TIME?|AGE?");
    g_autoptr(GString) line = g_string_new(NULL);

    g_string_printf(line, " failed %d of %d %s", all->failures, all->tries,
                    all->tries == 1 ? "try" : "tries");
    group_free(all);
    term_print(term, INK_BOLD, "%s", label);
    term_print(term, INK_PLAIN, "%s\n", sightings->len ? line->str : " has no such result");
    if (sightings->len == 0)
        return;
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++)
        print_axis(term, &axes[i], sightings);
    for (guint i = 0; i < MIN(sightings->len, limit); i++)
        add_sighting_row(table, sightings->pdata[i]);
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
static char *base_of(const Sighting *sighting)
{
    return g_strdup(sighting->branch ? sighting->branch : "");
}

static char *places_of(const Group *test, char *(*name_of)(const Sighting *))
{
    g_autoptr(GPtrArray) groups = group_by(test->sightings, name_of);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < groups->len; i++) {
        if (*((Group *)groups->pdata[i])->name)
            g_ptr_array_add(names, ((Group *)groups->pdata[i])->name);
    }
    words_list(text, names, MAX_PLACES_SHOWN, &quoting_plain);
    return g_string_free(text, FALSE);
}

void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit)
{
    g_autoptr(GPtrArray) tests = group_by(flakes, label_of);
    g_autoptr(Table) table = table_new("TEST|FLAKED|FAILED|BRANCHES?|JOBS?|HOSTS?|LAST?");

    for (guint i = 0; i < MIN(tests->len, limit); i++) {
        const Group *test = tests->pdata[i];
        guint times = test->sightings->len;
        table_add(table, INK_PLAIN, "%s", test->name);
        table_add(table, INK_YELLOW, times == 1 ? "once" : "%u times", times);
        table_add(table, INK_PLAIN, "%d of %d", test->failures, test->tries);
        table_take(table, INK_PLAIN, places_of(test, base_of));
        table_take(table, INK_PLAIN, places_of(test, job_of));
        table_take(table, INK_PLAIN, places_of(test, host_of));
        table_take(table, INK_DIM, last_failure(test));
    }
    table_print(table, term);
    if (tests->len > limit)
        term_print(term, INK_PLAIN, "and %u more; see --limit\n", tests->len - limit);
}
