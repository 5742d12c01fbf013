/* Reads and changes suite runs. Their tests are in results.c. */
#include "bot/store/suite_runs.h"

#include "bot/store/db.h"

static gpointer read_suite_run(Rows *rows)
{
    SuiteRun *suite_run = g_new(SuiteRun, 1);

    *suite_run = (SuiteRun){.id = rows_int(rows, 0),
                            .step = rows_int(rows, 1),
                            .purpose = purpose_parse(rows_text(rows, 2)),
                            .state = suite_run_state_parse(rows_text(rows, 3)),
                            .suite = rows_dup(rows, 4),
                            .ranks = rows_int(rows, 5),
                            .number = rows_int(rows, 6),
                            .alone = rows_int(rows, 7),
                            .has_tests = rows_int(rows, 8),
                            .host_fault = rows_dup(rows, 9),
                            .started_ms = rows_int(rows, 10),
                            .duration_ms = rows_int(rows, 11)};
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        suite_run->counts[status] = rows_int(rows, 12 + status);
    suite_run->has_provisional_failure = rows_int(rows, 12 + TEST_STATUS_COUNT);
    g_autoptr(cJSON) selection = rows_json(rows, 13 + TEST_STATUS_COUNT);
    suite_run->selection = selection ? selection_from_json(selection) : NULL;
    suite_run->is_joined = rows_int(rows, 14 + TEST_STATUS_COUNT);
    suite_run->has_been_joined = rows_int(rows, 15 + TEST_STATUS_COUNT);
    suite_run->list_digest = rows_dup(rows, 16 + TEST_STATUS_COUNT);
    return suite_run;
}

GPtrArray *suite_runs_of(Store *store, gint64 build_id)
{
    Rows *rows = db_query(
        store,
        "SELECT id, step, purpose, state, suite, ranks, number, alone,"
        " format IS NOT NULL, host_fault, started_ms, duration_ms,"
        " passed, failed, error, skipped, xfail, xpass,"
        " provisional IS NOT NULL, selection, is_joined, joined_into IS NOT NULL, list_digest"
        " FROM suite_runs WHERE build_id = ? ORDER BY id",
        "l", build_id);
    return rows_all(rows, read_suite_run, (GDestroyNotify)suite_run_free);
}

gint64 suite_runs_under_way(Store *store, gint64 build_id)
{
    return db_int(store, "SELECT id FROM suite_runs WHERE build_id = ? AND state = 'running'", "l",
                  build_id);
}

SuiteSelection *suite_runs_selection(Store *store, gint64 build_id, int step, int *reset_to)
{
    g_autoptr(Rows) rows = db_query(
        store, "SELECT selection, reset_to FROM suite_runs WHERE build_id = ? AND step = ?", "li",
        build_id, step);
    g_autoptr(cJSON) json = rows_next(rows) ? rows_json(rows, 0) : NULL;

    *reset_to = json ? rows_int(rows, 1) : 0;
    return selection_from_json(json);
}

gboolean suite_runs_have_failures(Store *store, gint64 build_id)
{
    return db_int(store, "SELECT 1 FROM suite_runs WHERE build_id = ? AND failed + error > 0", "l",
                  build_id) != 0;
}

gint64 suite_runs_add(Store *store, gint64 build_id, const SuiteRun *suite_run,
                      const SuiteSelection *selection)
{
    g_autoptr(cJSON) json = selection ? selection_to_json(selection) : NULL;
    g_autofree char *text = json ? json_print(json) : NULL;

    return db_insert(store,
                     "INSERT INTO suite_runs (build_id, step, purpose, state, suite, ranks, number,"
                     " alone, selection, reset_to) VALUES (?, ?, ?, 'running', ?, ?, ?, ?, ?, ?)",
                     "lissiiisi", build_id, suite_run->step, purpose_name(suite_run->purpose),
                     suite_run->suite, suite_run->ranks, suite_run->number, suite_run->alone, text,
                     suite_run->reset_to);
}

void suite_runs_set_whole_job(Store *store, gint64 id, const char *suite)
{
    db_run(store, "UPDATE suite_runs SET purpose = 'whole_job', suite = ? WHERE id = ?", "sl",
           suite, id);
}

void suite_runs_set_list(Store *store, gint64 id, const char *digest)
{
    db_run(store, "UPDATE suite_runs SET list_digest = ? WHERE id = ?", "sl", digest, id);
}

void suite_runs_set_result(Store *store, gint64 id, const Suite *suite, gint64 started_ms,
                           gint64 duration_ms)
{
    guint counts[TEST_STATUS_COUNT] = {0};

    db_run(store,
           "UPDATE suite_runs SET finished = 1, started_ms = ?, duration_ms = ? WHERE id = ?",
           "lll", started_ms, duration_ms, id);
    if (!suite)
        return;
    suite_count(suite, counts);
    db_run(
        store,
        "UPDATE suite_runs SET format = ?, finished = ?, host_fault = ?, altered = ?, passed = ?,"
        " failed = ?, error = ?, skipped = ?, xfail = ?, xpass = ?, cut_short = ?, exit_code = ? "
        "WHERE id = ?",
        "sissiiiiiisil", suite->format, suite->finished, suite->host_fault, suite->altered,
        counts[TEST_PASSED], counts[TEST_FAILED], counts[TEST_ERROR], counts[TEST_SKIPPED],
        counts[TEST_XFAIL], counts[TEST_XPASS], suite->cut_short, suite->exit_code, id);
}

void suite_runs_set_state(Store *store, gint64 id, SuiteRunState state)
{
    g_autofree char *from = db_text(store, "SELECT state FROM suite_runs WHERE id = ?", "l", id);

    if (!suite_run_state_may_become(suite_run_state_parse(from), state))
        db_refuse_step(store, "suite run", id, from, suite_run_state_name(state));
    db_run(store,
           "UPDATE suite_runs SET state = ?, progress = NULL, provisional = NULL WHERE id = ?",
           "sl", suite_run_state_name(state), id);
}

gboolean suite_runs_passed(Store *store, gint64 id)
{
    return db_int(store, "SELECT finished AND failed + error = 0 FROM suite_runs WHERE id = ?", "l",
                  id) != 0;
}
