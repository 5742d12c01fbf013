/* Groups failures into items, and finds what those of an item have in common.
 *
 * Tests that share a signature are one item; what is left is grouped by test. The two are not
 * chained, or one test that fails in two ways would join two unrelated groups. Failures with
 * different verdicts are never one item. */
#include "bot/report/failure_groups.h"

#include <string.h>

#include "bot/store/view.h"

/* Looking for passes costs a query for each suite of each job. */
#define MAX_EXPLAINED_ITEMS 30
#define MAX_EXPLAINED_FINDINGS 200
#define MAX_EXPLAINED_TESTS 5

gboolean finding_is_urgent(const ReportFinding *finding)
{
    /* A base that does not build keeps the job from being green, but is not the author's to fix. */
    if (finding->verdict == VERDICT_BASE && finding->job->state == STATE_ERROR)
        return FALSE;
    return finding->blocking || finding->verdict == VERDICT_UNDECIDED;
}

/* Not printf, which would take a third of the time that ten thousand failures are grouped in. */
static char *key_of(const ReportFinding *finding, char by, const char *first, const char *second)
{
    const char start[] = {by, (char)('0' + finding->verdict),
                          finding_is_urgent(finding) ? '!' : '.', 0};
    return g_strconcat(start, first, "\n", second, NULL);
}

static char *key_by_test(const ReportFinding *finding)
{
    /* "(exit status)" is not the same test in two suites. */
    return key_of(finding, 't', test_is_synthetic(finding->test) ? finding->suite : "",
                  finding->label);
}

static char *key_by_signature(const ReportFinding *finding)
{
    return key_of(finding, 's', "", finding->signature);
}

/* The keys of the signatures that more than one test has. */
static GHashTable *shared_signatures(const GPtrArray *findings)
{
    GHashTable *shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) first = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < findings->len; i++) {
        const ReportFinding *finding = findings->pdata[i];
        if (!finding->signature)
            continue;
        g_autofree char *key = key_by_signature(finding);
        const char *label = g_hash_table_lookup(first, key);
        if (!label)
            g_hash_table_insert(first, g_steal_pointer(&key), finding->label);
        else if (strcmp(label, finding->label) != 0)
            g_hash_table_add(shared, g_steal_pointer(&key));
    }
    return shared;
}

static ReportItem *item_new(const ReportFinding *finding)
{
    ReportItem *item = g_new(ReportItem, 1);

    *item = (ReportItem){.verdict = finding->verdict,
                         .urgent = finding_is_urgent(finding),
                         .findings = g_ptr_array_new(),
                         .labels = g_ptr_array_new(),
                         .jobs = g_ptr_array_new()};
    return item;
}

static void list_names(ReportItem *item, GHashTable *labels, GHashTable *jobs)
{
    gboolean alone = item->findings->len == 1;

    g_hash_table_remove_all(labels);
    g_hash_table_remove_all(jobs);
    for (guint i = 0; i < item->findings->len; i++) {
        const ReportFinding *finding = item->findings->pdata[i];
        if (alone || g_hash_table_add(labels, finding->label))
            g_ptr_array_add(item->labels, finding->label);
        if (alone || g_hash_table_add(jobs, finding->job->name))
            g_ptr_array_add(item->jobs, finding->job->name);
    }
}

static int compare_items(gconstpointer a_data, gconstpointer b_data)
{
    const ReportItem *a = *(ReportItem *const *)a_data;
    const ReportItem *b = *(ReportItem *const *)b_data;

    return a->urgent != b->urgent ? b->urgent - a->urgent : (int)a->verdict - (int)b->verdict;
}

GPtrArray *failure_groups_new(const GPtrArray *findings)
{
    GPtrArray *items = g_ptr_array_new_with_free_func((GDestroyNotify)report_item_free);
    g_autoptr(GHashTable) shared = shared_signatures(findings);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) jobs = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < findings->len; i++) {
        ReportFinding *finding = findings->pdata[i];
        g_autofree char *key = finding->signature ? key_by_signature(finding) : NULL;
        if (!key || !g_hash_table_contains(shared, key)) {
            g_free(key);
            key = key_by_test(finding);
        }
        ReportItem *item = g_hash_table_lookup(by_key, key);
        if (!item) {
            item = item_new(finding);
            g_ptr_array_add(items, item);
            g_hash_table_insert(by_key, g_steal_pointer(&key), item);
        }
        g_ptr_array_add(item->findings, finding);
    }
    for (guint i = 0; i < items->len; i++)
        list_names(items->pdata[i], labels, jobs);
    g_ptr_array_sort(items, compare_items);
    return items;
}

static gboolean failed_alike(const ReportFinding *a, const ReportFinding *b)
{
    if (a->signature || b->signature)
        return g_strcmp0(a->signature, b->signature) == 0;
    return g_strcmp0(report_evidence(a->test)->message, report_evidence(b->test)->message) == 0;
}

GPtrArray *item_examples(const ReportItem *item, guint max)
{
    GPtrArray *examples = g_ptr_array_new();

    for (guint i = 0; i < item->findings->len && examples->len < max; i++) {
        ReportFinding *finding = item->findings->pdata[i];
        if (!g_ptr_array_find_with_equal_func(examples, finding, (GEqualFunc)failed_alike, NULL))
            g_ptr_array_add(examples, finding);
    }
    return examples;
}

/* Whether the suite has one of the item's first few tests, and each of those passes there. */
static gboolean passes_in(Store *store, const ReportItem *item, const ReportSuite *suite)
{
    gint64 asked[MAX_EXPLAINED_TESTS] = {0};
    guint count = 0;
    gboolean passes = FALSE;

    for (guint i = 0; i < item->findings->len; i++) {
        const ReportFinding *finding = item->findings->pdata[i];
        guint at = 0;
        if (g_hash_table_contains(suite->failures, finding->test))
            return FALSE;
        while (at < count && asked[at] != finding->name_id)
            at++;
        if (passes || at < count || count == MAX_EXPLAINED_TESTS ||
            strcmp(finding->suite, suite->name) != 0)
            continue;
        asked[count++] = finding->name_id;
        passes = test_is_synthetic(finding->test)
                     ? suite->results->finished && g_hash_table_size(suite->failures) == 0
                     : view_test_passed(store, suite->suite_run_id, finding->name_id);
    }
    return passes;
}

static gboolean is_build(const ReportItem *item)
{
    return strcmp(item->labels->pdata[0], "(build)") == 0;
}

static gboolean passes_in_job(Store *store, const ReportItem *item, const ReportJob *job)
{
    if (is_build(item))
        return job->suites->len > 0 && job->counts[TEST_PASSED] > 0;
    for (guint i = 0; i < job->suites->len; i++) {
        if (passes_in(store, item, job->suites->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

static gboolean same_matrix(const char *a, const char *b)
{
    gsize length = strcspn(a, "/");
    return length == strcspn(b, "/") && strncmp(a, b, length) == 0;
}

/* How many of the names have that value in that place. A job's name is its key, then its matrix
 * values. */
static guint count_with(const GPtrArray *names, guint place, const char *value)
{
    guint count = 0;

    for (guint i = 0; i < names->len; i++) {
        g_auto(GStrv) parts = g_strsplit(names->pdata[i], "/", -1);
        count += place < g_strv_length(parts) && strcmp(parts[place], value) == 0;
    }
    return count;
}

/* "mpich" speaks for itself; "4.10" or "on" needs its key. */
static const char *value_for_people(const JobConfig *job, const char *value, guint from_end)
{
    static const char *const mute[] = {"on", "off", "yes", "no", "true", "false", "none", NULL};
    guint count = job ? g_strv_length(job->spec->matrix) : 0;

    if (from_end > count || (g_ascii_isalpha(*value) && !g_strv_contains(mute, value)))
        return value;
    return job->spec->matrix[count - from_end];
}

static void find_shared_values(Store *store, const RepoConfig *repo, const GPtrArray *jobs,
                               ReportItem *item)
{
    const char *first = item->jobs->pdata[0];
    g_auto(GStrv) parts = g_strsplit(first, "/", -1);
    guint count = g_strv_length(parts);
    g_autoptr(GPtrArray) passing = g_ptr_array_new();
    g_autoptr(GString) values = g_string_new(NULL);

    for (guint i = 0; count > 1 && i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        if (same_matrix(job->name, first) &&
            !g_ptr_array_find_with_equal_func(item->jobs, job->name, g_str_equal, NULL) &&
            passes_in_job(store, item, job))
            g_ptr_array_add(passing, job->name);
    }
    for (guint place = 1; passing->len > 0 && place < count; place++) {
        if (count_with(item->jobs, place, parts[place]) < item->jobs->len ||
            count_with(passing, place, parts[place]) > 0)
            continue;
        g_string_append(values, values->len ? " " : "");
        g_string_append(values, value_for_people(repo ? repo_find_job(repo, first) : NULL,
                                                 parts[place], count - place));
    }
    item->only_with = values->len ? g_strdup(values->str) : NULL;
}

static void find_shared_ranks(Store *store, ReportItem *item)
{
    const ReportFinding *first = item->findings->pdata[0];

    for (guint i = 0; i < item->findings->len; i++) {
        if (((ReportFinding *)item->findings->pdata[i])->ranks != first->ranks)
            return;
    }
    for (guint i = 0; i < first->job->suites->len; i++) {
        const ReportSuite *suite = first->job->suites->pdata[i];
        if (suite->ranks != first->ranks && passes_in(store, item, suite))
            item->only_ranks = first->ranks;
    }
}

/* A test that fails in two items, or now and then, has no place where it is sure to pass. */
static gboolean can_be_explained(const GPtrArray *findings, const ReportItem *item)
{
    const ReportFinding *first = item->findings->pdata[0];
    guint same = 0;

    if (item->verdict == VERDICT_FLAKY || !item->urgent)
        return FALSE;
    if (item->findings->len > MAX_EXPLAINED_FINDINGS || item->labels->len > 1)
        return TRUE;
    for (guint i = 0; i < findings->len; i++) {
        const ReportFinding *finding = findings->pdata[i];
        same += finding->name_id == first->name_id &&
                same_matrix(finding->job->name, item->jobs->pdata[0]);
    }
    return same <= item->findings->len;
}

GPtrArray *failure_groups_of_jobs(Store *store, const RepoConfig *repo, const GPtrArray *jobs)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new();

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        for (guint j = 0; j < job->failures->len; j++)
            g_ptr_array_add(findings, job->failures->pdata[j]);
    }
    GPtrArray *items = failure_groups_new(findings);
    for (guint i = 0; i < MIN(items->len, MAX_EXPLAINED_ITEMS); i++) {
        if (!can_be_explained(findings, items->pdata[i]))
            continue;
        find_shared_values(store, repo, jobs, items->pdata[i]);
        find_shared_ranks(store, items->pdata[i]);
    }
    return items;
}
