/* Sums up occurrences of tests by branch, job and host. A branch's own commits are kept apart from
 * the pull requests into it, whose failures may be their own. */
#include "bot/report/history.h"

#include <string.h>

#include "bot/report/summary_text.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define MAX_PLACES_SHOWN 3
#define MAX_BREAKS_SHOWN 10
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
    const char *titles;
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
    const char *verdict = occurrence->verdict;

    if (!occurrence->failures)
        return g_strdup(test_status_name(occurrence->status));
    /* A branch's own commit is compared with nothing. */
    if (occurrence->baseline && verdict_parse(verdict) == VERDICT_UNKNOWN)
        verdict = NULL;
    return g_strdup_printf("failed %d of %d%s%s", occurrence->failures, occurrence->tries,
                           verdict ? ", " : "", verdict ? verdict : "");
}

char *history_path(const Occurrence *occurrence)
{
    return g_strdup_printf("runs/%" G_GINT64_FORMAT "/jobs/%" G_GINT64_FORMAT
                           "/tests/%" G_GINT64_FORMAT "#try-%" G_GINT64_FORMAT,
                           occurrence->run_id, occurrence->job_id, occurrence->name_id,
                           occurrence->suite_run_id);
}

static void record_free(gpointer data)
{
    HistoryRecord *record = data;

    g_ptr_array_unref(record->breaks);
    g_ptr_array_unref(record->baselines);
    g_ptr_array_unref(record->occurrences);
    g_free(record->repo);
    g_free(record->label);
    g_free(record);
}

static gboolean is_whole_history(const GPtrArray *occurrences, const HistoryFilter *filter)
{
    int tries = 0;

    for (guint i = 0; i < occurrences->len; i++)
        tries += ((Occurrence *)occurrences->pdata[i])->tries;
    return !filter->before_run_id && (filter->baseline_only || tries < HISTORY_MAX_TRIES);
}

static HistoryRecord *record_load(Store *store, const char *label, HistoryFilter filter)
{
    HistoryRecord *record = g_new0(HistoryRecord, 1);

    record->label = g_strdup(label);
    record->occurrences = test_history_load(store, label, &filter);
    if (record->occurrences->len > 0)
        record->repo = g_strdup(((Occurrence *)record->occurrences->pdata[0])->repo);
    if (is_whole_history(record->occurrences, &filter)) {
        record->baselines = g_ptr_array_ref(record->occurrences);
    } else {
        /* Pull requests may have crowded out the commit at which it broke. */
        filter.baseline_only = TRUE;
        filter.before_run_id = 0;
        record->baselines = test_history_load(store, label, &filter);
    }
    record->breaks = breaks_find(record->baselines);
    return record;
}

GPtrArray *history_load(Store *store, const char *label, const HistoryFilter *filter)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(record_free);
    g_auto(GStrv) repos = filter->repo_id ? NULL : test_history_repos(store, label);

    for (char **repo = repos; repo && *repo; repo++) {
        HistoryFilter one = *filter;
        one.repo_id = store_repo_id(store, *repo, FALSE);
        HistoryRecord *record = record_load(store, label, one);
        if (record->repo || (records->len == 0 && !repo[1]))
            g_ptr_array_add(records, record);
        else
            record_free(record);
    }
    if (records->len == 0)
        g_ptr_array_add(records, record_load(store, label, *filter));
    return records;
}

GPtrArray *history_flakes(Store *store, const HistoryFilter *filter, int days)
{
    return test_history_flakes(store, filter, clock_now_ms() - days * DAY_MS);
}

char *history_branch(const Occurrence *occurrence)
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

static char *test_of(const Occurrence *occurrence)
{
    return g_strconcat(occurrence->label, "\n", occurrence->repo, NULL);
}

/* Each is counted apart for each branch. */
static const Axis axes[] = {{"jobs", "JOB|ON|FAILED|LAST FAILURE", job_of},
                            {"hosts", "HOST|ON|FAILED|LAST FAILURE", host_of}};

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

static cJSON *group_to_json(const HistoryGroup *group, const char *key, const char *name)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, key, name);
    json_add_int(json, "builds", group->occurrences->len);
    json_add_int(json, "tries", group->tries);
    json_add_int(json, "failures", group->failures);
    if (group->last_failure_ms)
        json_add_int(json, "last_failure_ms", group->last_failure_ms);
    return json;
}

static cJSON *occurrence_to_json(const Occurrence *occurrence)
{
    g_autofree char *path = history_path(occurrence);
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "repo", occurrence->repo);
    json_add_int(json, "run", occurrence->run_id);
    json_add_positive(json, "pr", pull_of(occurrence));
    json_add_string(json, "branch", occurrence->branch);
    cJSON_AddBoolToObject(json, "baseline", occurrence->baseline);
    json_add_string(json, "commit", occurrence->commit);
    json_add_string(json, "job", occurrence->job);
    json_add_string(json, "path", path);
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

static cJSON *add_axes(cJSON *json, const GPtrArray *occurrences)
{
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++) {
        g_autoptr(GPtrArray) groups = group_by(occurrences, axes[i].name_of);
        cJSON *array = cJSON_AddArrayToObject(json, axes[i].key);
        for (guint j = 0; j < groups->len; j++) {
            const HistoryGroup *group = groups->pdata[j];
            cJSON_AddItemToArray(array, group_to_json(group, "name", group->name));
        }
    }
    return json;
}

static HistoryGroup *group_of_all(const GPtrArray *occurrences)
{
    HistoryGroup *all = g_new(HistoryGroup, 1);

    *all = (HistoryGroup){.occurrences = g_ptr_array_new()};
    for (guint i = 0; i < occurrences->len; i++)
        group_add(all, occurrences->pdata[i]);
    return all;
}

static cJSON *test_to_summary(const char *label, const char *repo, const GPtrArray *occurrences,
                              guint limit)
{
    HistoryGroup *all = group_of_all(occurrences);
    cJSON *json = group_to_json(all, "test", label);
    g_autoptr(GPtrArray) branches = group_by(occurrences, history_branch);

    group_free(all);
    json_add_string(json, "repo", repo);
    cJSON *array = cJSON_AddArrayToObject(json, "branches");
    for (guint i = 0; i < branches->len; i++) {
        const HistoryGroup *branch = branches->pdata[i];
        cJSON_AddItemToArray(
            array, add_axes(group_to_json(branch, "name", branch->name), branch->occurrences));
    }
    add_axes(json, occurrences);
    cJSON *results = cJSON_AddArrayToObject(json, "results");
    for (guint i = 0; i < MIN(occurrences->len, limit); i++)
        cJSON_AddItemToArray(results, occurrence_to_json(occurrences->pdata[i]));
    return json;
}

static cJSON *record_to_json(const HistoryRecord *record, guint limit)
{
    cJSON *json = test_to_summary(record->label, record->repo, record->occurrences, limit);
    cJSON *breaks = cJSON_AddArrayToObject(json, "breaks");

    for (guint i = 0; i < record->breaks->len; i++)
        cJSON_AddItemToArray(breaks, break_to_json(record->breaks->pdata[i]));
    return json;
}

static int compare_newest_first(gconstpointer a_data, gconstpointer b_data)
{
    const Occurrence *a = *(Occurrence *const *)a_data, *b = *(Occurrence *const *)b_data;

    return (a->run_id < b->run_id) - (a->run_id > b->run_id);
}

cJSON *history_to_json(const GPtrArray *records, guint limit)
{
    const HistoryRecord *first = records->pdata[0];

    if (records->len == 1)
        return record_to_json(first, limit);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    cJSON *repos = cJSON_CreateArray();
    for (guint i = 0; i < records->len; i++) {
        const HistoryRecord *record = records->pdata[i];
        cJSON_AddItemToArray(repos, record_to_json(record, limit));
        for (guint j = 0; j < record->occurrences->len; j++)
            g_ptr_array_add(all, record->occurrences->pdata[j]);
    }
    g_ptr_array_sort(all, compare_newest_first);
    cJSON *json = test_to_summary(first->label, NULL, all, limit);
    cJSON_AddItemToObject(json, "repos", repos);
    return json;
}

static char *last_failure(const HistoryGroup *group)
{
    return group->last_failure_ms ? term_ago(group->last_failure_ms, clock_now_ms()) : NULL;
}

static void add_failure_cells(Table *table, const HistoryGroup *group)
{
    table_add(table, group->failures ? COLOR_RED : COLOR_GREEN, "%d of %d", group->failures,
              group->tries);
    table_take(table, COLOR_DIM, last_failure(group));
}

static void print_axis(const Term *term, const Axis *axis, const GPtrArray *branches)
{
    g_autoptr(Table) table = table_new(axis->titles);

    for (guint i = 0; i < branches->len; i++) {
        const HistoryGroup *branch = branches->pdata[i];
        g_autoptr(GPtrArray) groups = group_by(branch->occurrences, axis->name_of);
        for (guint j = 0; j < groups->len; j++) {
            table_add(table, COLOR_PLAIN, "%s", ((HistoryGroup *)groups->pdata[j])->name);
            table_add(table, COLOR_PLAIN, "%s", branch->name);
            add_failure_cells(table, groups->pdata[j]);
        }
    }
    fputc('\n', term->out);
    table_print(table, term);
}

static void print_groups(const Term *term, const GPtrArray *occurrences)
{
    g_autoptr(GPtrArray) branches = group_by(occurrences, history_branch);
    g_autoptr(Table) table = table_new("BRANCH|FAILED|LAST FAILURE");

    for (guint i = 0; i < branches->len; i++) {
        table_add(table, COLOR_PLAIN, "%s", ((HistoryGroup *)branches->pdata[i])->name);
        add_failure_cells(table, branches->pdata[i]);
    }
    fputc('\n', term->out);
    table_print(table, term);
    for (guint i = 0; i < G_N_ELEMENTS(axes); i++)
        print_axis(term, &axes[i], branches);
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

static void print_record(const Term *term, const HistoryRecord *record, gboolean with_repo,
                         guint limit)
{
    const GPtrArray *occurrences = record->occurrences;
    g_autoptr(Table) table = table_new("RUN|ON|COMMIT?|JOB|HOST?|RANKS?|RESULT|TIME?|AGE?");

    term_print(term, COLOR_BOLD, "%s", record->label);
    if (occurrences->len == 0) {
        term_print(term, COLOR_PLAIN, " has no such result\n");
        return;
    }
    HistoryGroup *all = group_of_all(occurrences);
    term_print(term, COLOR_PLAIN, " failed %d of %d %s%s%s\n", all->failures, all->tries,
               all->tries == 1 ? "try" : "tries", with_repo ? " in " : "",
               with_repo ? record->repo : "");
    group_free(all);
    for (guint i = 0; i < MIN(record->breaks->len, MAX_BREAKS_SHOWN); i++) {
        const TestBreak *broken = record->breaks->pdata[i];
        g_autofree char *text = break_describe(broken, &quoting_plain);
        term_print(term, broken->fixed ? COLOR_PLAIN : COLOR_RED, "%s\n", text);
    }
    print_groups(term, occurrences);
    for (guint i = 0; i < MIN(occurrences->len, limit); i++)
        add_occurrence_row(table, occurrences->pdata[i]);
    fputc('\n', term->out);
    table_print(table, term);
}

void history_print(const Term *term, const GPtrArray *records, guint limit)
{
    for (guint i = 0; i < records->len; i++) {
        if (i > 0)
            fputc('\n', term->out);
        print_record(term, records->pdata[i], records->len > 1, limit);
    }
}

cJSON *history_flaky_to_json(const GPtrArray *flakes, guint limit)
{
    g_autoptr(GPtrArray) tests = group_by(flakes, test_of);
    cJSON *json = cJSON_CreateObject();
    cJSON *array = cJSON_AddArrayToObject(json, "tests");

    for (guint i = 0; i < MIN(tests->len, limit); i++) {
        const GPtrArray *own = ((HistoryGroup *)tests->pdata[i])->occurrences;
        const Occurrence *latest = own->pdata[0];
        cJSON_AddItemToArray(array,
                             test_to_summary(latest->label, latest->repo, own, MAX_PLACES_SHOWN));
    }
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

static gboolean has_several_repos(const GPtrArray *flakes)
{
    for (guint i = 1; i < flakes->len; i++) {
        if (strcmp(((Occurrence *)flakes->pdata[i])->repo,
                   ((Occurrence *)flakes->pdata[0])->repo) != 0)
            return TRUE;
    }
    return FALSE;
}

void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit)
{
    g_autoptr(GPtrArray) tests = group_by(flakes, test_of);
    gboolean with_repo = has_several_repos(flakes);
    g_autofree char *titles = g_strconcat(with_repo ? "REPO|" : "",
                                          "TEST|FLAKED|FAILED|BRANCHES?|JOBS?|HOSTS?|LAST?", NULL);
    g_autoptr(Table) table = table_new(titles);

    for (guint i = 0; i < MIN(tests->len, limit); i++) {
        const HistoryGroup *test = tests->pdata[i];
        const Occurrence *latest = test->occurrences->pdata[0];
        guint times = test->occurrences->len;
        if (with_repo)
            table_add(table, COLOR_PLAIN, "%s", latest->repo);
        table_add(table, COLOR_PLAIN, "%s", latest->label);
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
