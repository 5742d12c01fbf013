/* Chooses a page's rows, and fills them. Failures come from the report, the rest from the store. */
#include "bot/web/results_table.h"

#include <string.h>

#include "bot/store/paging.h"

typedef struct {
    Store *store;
    const Report *report;
    const ResultsQuery *query;
    ResultsTable *grid;
    GHashTable *failed; /* from a name's id to a GPtrArray of its ReportFinding * */
    GArray *tries;      /* of gint64: those that can have a wanted status */
} Loader;

static void row_free(gpointer data)
{
    ResultsRow *row = data;

    g_array_unref(row->marks);
    g_free(row->label);
    g_free(row);
}

void results_table_free(ResultsTable *grid)
{
    g_ptr_array_unref(grid->rows);
    g_free(grid);
}

static const ReportFinding *finding_in(const GPtrArray *findings, const ReportJob *job,
                                       const ReportSuite *suite)
{
    for (guint i = 0; findings && i < findings->len; i++) {
        const ReportFinding *finding = findings->pdata[i];
        if (finding->job == job && g_hash_table_contains(suite->failures, finding->test))
            return finding;
    }
    return NULL;
}

/* NULL where the test has no wanted status in this run. */
static GArray *marks_of(const Loader *loader, gint64 name_id, const GPtrArray *findings)
{
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(ResultsCell));
    guint statuses = 0;

    for (guint i = 0; i < loader->report->jobs->len; i++) {
        const ReportJob *job = loader->report->jobs->pdata[i];
        for (guint j = 0; j < job->suites->len; j++) {
            const ReportSuite *suite = job->suites->pdata[j];
            const ReportFinding *finding = finding_in(findings, job, suite);
            int status = finding ? (int)finding->test->status
                                 : paging_status(loader->store, suite->suite_run_id, name_id);
            if (status < 0)
                continue;
            ResultsCell mark = {i, suite, status < TEST_STATUS_COUNT ? status : TEST_ERROR,
                                finding};
            g_array_append_val(marks, mark);
            statuses |= 1U << mark.status;
        }
    }
    return statuses & loader->query->statuses ? g_steal_pointer(&marks) : NULL;
}

/* FALSE where the test belongs on the next page. */
static gboolean offer(Loader *loader, gint64 name_id, const GPtrArray *findings)
{
    ResultsTable *grid = loader->grid;
    g_autoptr(GArray) marks = marks_of(loader, name_id, findings);

    if (!marks)
        return TRUE;
    grid->more = grid->rows->len >= loader->query->limit;
    if (grid->more)
        return FALSE;
    ResultsRow *row = g_new(ResultsRow, 1);
    *row = (ResultsRow){name_id,
                        findings ? g_strdup(((ReportFinding *)findings->pdata[0])->label)
                                 : paging_label(loader->store, name_id),
                        g_steal_pointer(&marks)};
    g_ptr_array_add(grid->rows, row);
    return TRUE;
}

static gboolean contains(const char *label, const char *text)
{
    g_autofree char *haystack = g_ascii_strdown(label, -1);
    g_autofree char *needle = g_ascii_strdown(text, -1);

    return strstr(haystack, needle) != NULL;
}

static void add_failed(Loader *loader)
{
    const ResultsQuery *query = loader->query;
    g_autoptr(GPtrArray) in_order = g_ptr_array_new();

    for (guint i = 0; i < loader->report->items->len; i++) {
        const ReportItem *item = loader->report->items->pdata[i];
        for (guint j = 0; j < item->findings->len; j++) {
            ReportFinding *finding = item->findings->pdata[j];
            GPtrArray *findings = g_hash_table_lookup(loader->failed, &finding->name_id);
            if (!findings) {
                findings = g_ptr_array_new();
                g_hash_table_insert(loader->failed, &finding->name_id, findings);
                g_ptr_array_add(in_order, findings);
            }
            g_ptr_array_add(findings, finding);
        }
    }
    for (gint64 *at = &loader->grid->next.skip; *at < in_order->len; ++*at) {
        const GPtrArray *findings = in_order->pdata[*at];
        const ReportFinding *first = findings->pdata[0];
        if ((!query->text || contains(first->label, query->text)) &&
            !offer(loader, first->name_id, findings))
            return;
    }
}

static void find_tries(Loader *loader)
{
    for (guint i = 0; i < loader->report->jobs->len; i++) {
        const ReportJob *job = loader->report->jobs->pdata[i];
        for (guint j = 0; j < job->suites->len; j++) {
            const ReportSuite *suite = job->suites->pdata[j];
            guint wanted = 0;
            for (int status = 0; status < TEST_STATUS_COUNT; status++) {
                if (loader->query->statuses & 1U << status && !test_status_is_bad(status))
                    wanted += suite->counts[status];
            }
            if (wanted && suite->suite_run_id)
                g_array_append_val(loader->tries, suite->suite_run_id);
        }
    }
}

static int compare_ids(gconstpointer a_data, gconstpointer b_data)
{
    gint64 a = *(const gint64 *)a_data;
    gint64 b = *(const gint64 *)b_data;

    return (a > b) - (a < b);
}

/* The next ids that may be rows, ascending and each once. A filter reads the names once, rather
 * than once for each job. */
static GArray *next_ids(const Loader *loader, gint64 after_id)
{
    const ResultsQuery *query = loader->query;
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    gint64 first_id = G_MAXINT64, last_id = 0;
    guint batch = query->limit + 1, kept = 0;

    for (guint i = 0; i < loader->tries->len; i++) {
        gint64 suite_run_id = g_array_index(loader->tries, gint64, i);
        if (query->text)
            paging_try_range(loader->store, suite_run_id, &first_id, &last_id);
        else
            paging_try(loader->store, suite_run_id, after_id, query->statuses, (int)batch, ids);
    }
    if (last_id)
        paging_names(loader->store, query->text, MAX(after_id, first_id - 1), last_id, (int)batch,
                     ids);
    g_array_sort(ids, compare_ids);
    /* Beyond one batch, a try that was cut short may have ids that were not read. */
    for (guint i = 0; i < ids->len && kept < batch; i++) {
        if (kept == 0 || g_array_index(ids, gint64, i) != g_array_index(ids, gint64, kept - 1))
            g_array_index(ids, gint64, kept++) = g_array_index(ids, gint64, i);
    }
    return g_array_set_size(ids, kept);
}

static void add_others(Loader *loader)
{
    for (gint64 *after_id = &loader->grid->next.after_id;;) {
        g_autoptr(GArray) ids = next_ids(loader, *after_id);
        for (guint i = 0; i < ids->len; i++) {
            gint64 id = g_array_index(ids, gint64, i);
            if (!g_hash_table_contains(loader->failed, &id) && !offer(loader, id, NULL))
                return;
            *after_id = id;
        }
        if (ids->len <= loader->query->limit)
            return;
    }
}

ResultsTable *results_table_load(Store *store, const Report *report, const ResultsQuery *query)
{
    g_autoptr(GHashTable) failed =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) tries = g_array_new(FALSE, FALSE, sizeof(gint64));
    ResultsTable *grid = g_new(ResultsTable, 1);
    Loader loader = {store, report, query, grid, failed, tries};

    *grid = (ResultsTable){.rows = g_ptr_array_new_with_free_func(row_free), .next = *query};
    add_failed(&loader);
    find_tries(&loader);
    if (!grid->more)
        add_others(&loader);
    return grid;
}
