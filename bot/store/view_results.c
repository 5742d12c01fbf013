/* Reads a job's tests for the report: the first try of each suite, with triage's findings laid over
 * it. Below REPORT_TESTS no pass is read, so the time does not grow with the size of a suite. */
#include "bot/store/view_results.h"

#include <string.h>

#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/paging.h"
#include "bot/store/results.h"
#include "mpitally/util/text.h"

#define MAX_WITH_EVIDENCE 500

typedef struct {
    Store *store;
    ReportJob *job;
    ReportDepth depth;
    GHashTable *indexes; /* from a ReportSuite to the set of its tests, by name */
    Suite *scratch;
    GHashTable *signatures;      /* from each to the bits of the verdicts that it was seen with */
    guint unlike[VERDICT_COUNT]; /* failures that were like none before them */
    guint diagnoses;
} Overlay;

static guint test_hash(gconstpointer data)
{
    const Test *test = data;
    return g_str_hash(test->group) * 31 + g_str_hash(test->name);
}

static gboolean test_equal(gconstpointer a_data, gconstpointer b_data)
{
    const Test *a = a_data;
    const Test *b = b_data;
    return strcmp(a->name, b->name) == 0 && strcmp(a->group, b->group) == 0;
}

static GHashTable *index_of(Overlay *overlay, ReportSuite *suite)
{
    GHashTable *index = g_hash_table_lookup(overlay->indexes, suite);

    if (index)
        return index;
    index = g_hash_table_new(test_hash, test_equal);
    for (guint i = 0; i < suite->results->tests->len; i++)
        g_hash_table_add(index, suite->results->tests->pdata[i]);
    g_hash_table_insert(overlay->indexes, suite, index);
    return index;
}

static void add_suites(Store *store, ReportJob *job, ReportDepth depth)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT id, suite, ranks, started_ms, duration_ms, coalesce(format, 'unknown'),"
        " finished, host_fault, passed, failed, error, skipped, xfail, xpass FROM suite_runs"
        " WHERE build_id = ? AND number = 1 AND purpose != 'shard'"
        " AND (format IS NOT NULL OR state = 'done' AND purpose != 'build')"
        " ORDER BY id",
        "l", job->build_id);

    while (rows_next(rows)) {
        ReportSuite *suite = report_job_add_suite(job, rows_text(rows, 1), rows_int(rows, 2));
        suite->suite_run_id = rows_int(rows, 0);
        suite->started_ms = rows_int(rows, 3);
        suite->duration_ms = rows_int(rows, 4);
        suite_free(suite->results);
        suite->results = depth == REPORT_TESTS ? results_load(store, suite->suite_run_id)
                                               : suite_new(rows_text(rows, 5));
        suite->results->finished = rows_int(rows, 6);
        if (!suite->results->host_fault)
            suite->results->host_fault = rows_dup(rows, 7);
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            suite->counts[status] = rows_int(rows, 8 + status);
    }
}

/* The columns of both queries for findings. */
enum {
    COLUMN_KIND,
    COLUMN_SUITE,
    COLUMN_RANKS,
    COLUMN_NAME_ID,
    COLUMN_LABEL,
    COLUMN_NAME_LENGTH,
    COLUMN_GROUP_LENGTH,
    COLUMN_VERDICT,
    COLUMN_BLOCKING,
    COLUMN_TRIES,
    COLUMN_FAILURES,
    COLUMN_NOTE,
    COLUMN_SIGNATURE,
    COLUMN_TRY_ID,
    COLUMN_CARRIED,
    COLUMN_STATUS,
    COLUMN_SYNTHETIC,
};

static ReportFinding *read_finding(Rows *rows, const ReportJob *job)
{
    ReportFinding *finding = g_new(ReportFinding, 1);

    *finding = (ReportFinding){.job = job,
                               .kind = finding_kind_parse(rows_text(rows, COLUMN_KIND)),
                               .suite = rows_dup(rows, COLUMN_SUITE),
                               .ranks = rows_int(rows, COLUMN_RANKS),
                               .name_id = rows_int(rows, COLUMN_NAME_ID),
                               .label = rows_dup(rows, COLUMN_LABEL),
                               .note = rows_dup(rows, COLUMN_NOTE),
                               .verdict = verdict_parse(rows_text(rows, COLUMN_VERDICT)),
                               .blocking = rows_int(rows, COLUMN_BLOCKING),
                               .tries = rows_int(rows, COLUMN_TRIES),
                               .failures = rows_int(rows, COLUMN_FAILURES),
                               .signature = rows_dup(rows, COLUMN_SIGNATURE),
                               .carried = rows_int(rows, COLUMN_CARRIED),
                               .suite_run_id = rows_int(rows, COLUMN_TRY_ID),
                               .run_id = job->run_id};
    if (finding->verdict == VERDICT_UNDECIDED && !job_state_is_open(job->state))
        finding->verdict = VERDICT_UNKNOWN;
    return finding;
}

/* Failures that are alike are shown as one, and each verdict has its own place. So a flood of one
 * kind must not use up the evidence of those after it. */
static gboolean wants_evidence(Overlay *overlay, const ReportFinding *finding)
{
    if (overlay->depth != REPORT_FAILURES)
        return overlay->depth == REPORT_TESTS;
    if (overlay->unlike[finding->verdict] >= MAX_WITH_EVIDENCE)
        return FALSE;
    if (finding->signature) {
        guint bit = 1U << finding->verdict;
        guint seen = GPOINTER_TO_UINT(g_hash_table_lookup(overlay->signatures, finding->signature));
        if (seen & bit)
            return overlay->job->failures->len < MAX_WITH_EVIDENCE;
        g_hash_table_insert(overlay->signatures, finding->signature, GUINT_TO_POINTER(seen | bit));
    }
    overlay->unlike[finding->verdict]++;
    return TRUE;
}

/* The failing result, in the scratch suite. Whatever the tables hold, its status is a bad one. */
static Test *read_failure(Overlay *overlay, Rows *rows, const ReportFinding *finding)
{
    Test *test = wants_evidence(overlay, finding)
                     ? results_load_test(overlay->store, finding->suite_run_id, finding->name_id,
                                         overlay->scratch)
                     : NULL;
    if (!test)
        test =
            results_add_named(overlay->scratch, finding->label, rows_int(rows, COLUMN_NAME_LENGTH),
                              rows_int(rows, COLUMN_GROUP_LENGTH), TEST_ERROR);
    /* Triage's own, such as "(tests not run)", has no result. */
    if (rows_is_null(rows, COLUMN_STATUS) && *finding->note)
        test_evidence(test)->message = text_clean(finding->note, -1);
    test->status = rows_int(rows, COLUMN_STATUS) == TEST_FAILED ? TEST_FAILED : TEST_ERROR;
    test->synthetic = rows_int(rows, COLUMN_SYNTHETIC);
    return test;
}

/* Moves one test in the suite's counts, from what it did on the first try to its failure. */
static void recount(Overlay *overlay, ReportSuite *suite, const ReportFinding *finding, Rows *rows)
{
    gint64 first = rows_is_null(rows, COLUMN_STATUS) ? -1 : rows_int(rows, COLUMN_STATUS);

    if (finding->suite_run_id != suite->suite_run_id)
        first = paging_status(overlay->store, suite->suite_run_id, finding->name_id);
    if (first >= 0 && first < TEST_STATUS_COUNT && suite->counts[first] > 0)
        suite->counts[first]--;
    suite->counts[finding->test->status]++;
}

static void add_reruns(Store *store, ReportFinding *finding)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT other.id FROM suite_runs AS own CROSS JOIN suite_runs AS other USING (build_id, "
        "suite, ranks)"
        " CROSS JOIN results ON suite_run_id = other.id AND name_id = ?"
        " WHERE own.id = ? AND other.id != own.id AND other.id IS NOT own.joined_into AND status "
        "IN (1, 2) ORDER BY other.id",
        "ll", finding->name_id, finding->suite_run_id);

    while (rows_next(rows)) {
        if (!finding->reruns)
            finding->reruns = suite_new("unknown");
        results_load_test(store, rows_int(rows, 0), finding->name_id, finding->reruns);
    }
}

static void add_remark(Overlay *overlay, ReportFinding *finding)
{
    g_ptr_array_add(overlay->job->remarks, finding);
    if (finding->kind != FINDING_DIAGNOSIS || overlay->depth == REPORT_COUNTS)
        return;
    if (overlay->diagnoses++ >= MAX_WITH_EVIDENCE)
        return;
    const Test *test = results_load_test(overlay->store, finding->suite_run_id, finding->name_id,
                                         overlay->scratch);
    if (!test)
        return;
    finding->file = g_strdup(report_evidence(test)->file);
    finding->line = report_evidence(test)->line;
}

static void add_failure(Overlay *overlay, Rows *rows, ReportFinding *finding)
{
    ReportJob *job = overlay->job;
    ReportSuite *suite = report_job_suite(job, finding->suite, finding->ranks);

    if (!suite) {
        suite = report_job_add_suite(job, finding->suite, finding->ranks);
        suite->results->finished = TRUE;
    }
    GHashTable *index = index_of(overlay, suite);
    Test *failure = read_failure(overlay, rows, finding);
    Test *test = g_hash_table_lookup(index, failure);

    if (!test) {
        test = suite_add(suite->results, failure->group, failure->name, failure->status);
        g_hash_table_add(index, test);
    }
    /* What the first try had is freed with the scratch suite. */
    Evidence *replaced = test->evidence;
    test->evidence = failure->evidence;
    failure->evidence = replaced;
    test->status = failure->status;
    test->synthetic = failure->synthetic;
    test->seconds = failure->seconds;
    finding->test = test;
    if (!g_hash_table_contains(suite->failures, test)) {
        g_hash_table_insert(suite->failures, test, finding);
        recount(overlay, suite, finding, rows);
    }
    if (finding->carried) {
        int task = 0;
        g_autoptr(Build) origin = builds_of_suite_run(overlay->store, finding->suite_run_id, &task);
        finding->run_id = origin ? origin->run_id : job->run_id;
    }
    if (overlay->depth == REPORT_TESTS && finding->failures > 1)
        add_reruns(overlay->store, finding);
    job->blocked |= finding->blocking;
    g_ptr_array_add(job->failures, finding);
}

/* Two passes cost less than SQLite's sorting. */
static void add_findings(Overlay *overlay, gboolean blocking)
{
    g_autoptr(Rows) rows = db_query(
        overlay->store,
        "SELECT kind, suite, ranks, name_id, coalesce(label, '(unnamed)'), name_length,"
        " group_length, verdict, blocking, tries, failures, note, signature, suite_run_id, "
        "carried, status, coalesce(synthetic, 1)"
        " FROM findings LEFT JOIN names ON names.id = name_id"
        " LEFT JOIN results USING (suite_run_id, name_id)"
        " WHERE job_id = ? AND (blocking != 0) = ? ORDER BY findings.rowid",
        "li", overlay->job->id, blocking);

    while (rows_next(rows)) {
        ReportFinding *finding = read_finding(rows, overlay->job);
        if (finding->kind == FINDING_FAILURE)
            add_failure(overlay, rows, finding);
        else
            add_remark(overlay, finding);
    }
}

/* A failure that triage has not spoken of is shown all the same, and blocks. */
static void add_unjudged(Overlay *overlay, ReportSuite *suite)
{
    if (suite->counts[TEST_FAILED] + suite->counts[TEST_ERROR] <=
        g_hash_table_size(suite->failures))
        return;
    g_autoptr(Rows) rows = db_query(
        overlay->store,
        "SELECT 'failure', ?1, ?2, name_id, label, name_length, group_length, NULL, 1, 1, 1, '',"
        " NULL, suite_run_id, 0, status, synthetic FROM results JOIN names ON names.id = name_id"
        " WHERE suite_run_id = ?3 AND status IN (1, 2) AND name_id NOT IN (SELECT name_id FROM "
        "findings"
        "  WHERE job_id = ?4 AND kind = 'failure' AND suite = ?1 AND ranks = ?2)",
        "sill", suite->name, suite->ranks, suite->suite_run_id, overlay->job->id);

    while (rows_next(rows))
        add_failure(overlay, rows, read_finding(rows, overlay->job));
}

void view_job_results(Store *store, ReportJob *job, ReportDepth depth)
{
    g_autoptr(GHashTable) indexes =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(Suite) scratch = suite_new("unknown");
    g_autoptr(GHashTable) signatures = g_hash_table_new(g_str_hash, g_str_equal);
    Overlay overlay = {store, job, depth, indexes, scratch, signatures, {0}, 0};

    add_suites(store, job, depth);
    add_findings(&overlay, TRUE);
    add_findings(&overlay, FALSE);
    for (guint i = 0; i < job->suites->len; i++) {
        ReportSuite *suite = job->suites->pdata[i];
        add_unjudged(&overlay, suite);
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            job->counts[status] += suite->counts[status];
    }
}
