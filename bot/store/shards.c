/* Everything that reads a first try finds one suite run, however many shards made it. The shards
 * keep their own results, for their logs. */
#include "bot/store/shards.h"

#include "bot/store/db.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "bot/triage/tries.h"

#define ITS_SHARDS                                                                                 \
    " FROM suite_runs WHERE build_id IN (SELECT id FROM builds WHERE job_id = (SELECT job_id "     \
    "FROM builds WHERE id = ?2)) AND joined_into = ?1"
#define OF_ITS_SHARDS " WHERE suite_run_id IN (SELECT id" ITS_SHARDS ")"
/* A test that others need may be in several shards, and counts once. */
#define COUNT(column, status)                                                                      \
    " sum(" column ") - (SELECT count(*) FROM results" OF_ITS_SHARDS " AND status = " status ")"   \
    " + (SELECT count(*) FROM results WHERE suite_run_id = ?1 AND status = " status ")"

void shards_join(Store *store, gint64 build_id, const SuiteRun *joined,
                 const SuiteSelection *selection, const GArray *ids)
{
    gint64 id = suite_runs_add(store, build_id, joined, selection);

    for (guint i = 0; i < ids->len; i++)
        db_run(store, "UPDATE suite_runs SET joined_into = ? WHERE id = ?", "ll", id,
               g_array_index(ids, gint64, i));
    db_run(store,
           "INSERT OR REPLACE INTO results SELECT ?1, name_id, status, ms, synthetic FROM "
           "results" OF_ITS_SHARDS " ORDER BY " DB_IS_BAD ", suite_run_id",
           "ll", id, build_id);
    db_run(store,
           "INSERT OR REPLACE INTO evidence SELECT ?1, name_id, json FROM results JOIN evidence "
           "USING (suite_run_id, name_id)" OF_ITS_SHARDS " ORDER BY " DB_IS_BAD ", suite_run_id",
           "ll", id, build_id);
    db_run(
        store,
        "UPDATE suite_runs SET (is_joined, format, finished, host_fault, cut_short, exit_code, "
        "started_ms,"
        " duration_ms, passed, failed, error, skipped, xfail, xpass) = (SELECT 1,"
        " coalesce(max(CASE WHEN passed + failed + error > 0 THEN format END), max(format)), "
        "min(finished),"
        " max(host_fault), max(cut_short), max(exit_code), min(started_ms), "
        "sum(duration_ms)," COUNT("passed", "0") "," COUNT("failed", "1") "," COUNT(
            "error", "2") "," COUNT("skipped", "3") "," COUNT("xfail", "4") "," COUNT("xpass", "5")
            ITS_SHARDS ") WHERE id = ?1",
        "ll", id, build_id);
    suite_runs_set_state(store, id, SUITE_RUN_DONE);
}

static void trace_failure(Store *store, const Build *build, TestTries *record)
{
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT suite_run_id, (SELECT host FROM suite_runs JOIN builds ON builds.id = "
                 "build_id WHERE suite_runs.id = suite_run_id)"
                 " FROM results" OF_ITS_SHARDS " AND name_id = ?3 AND " DB_IS_BAD
                 " ORDER BY suite_run_id DESC",
                 "lll", record->suite_run_id, build->id,
                 results_name_id(store, record->test->group, record->test->name, FALSE));

    if (!rows_next(rows))
        return;
    record->suite_run_id = rows_int(rows, 0);
    record->failed_on_other_host = g_strcmp0(rows_text(rows, 1), build->host) != 0;
}

void shards_trace_failures(Store *store, const Build *build)
{
    for (guint r = 0; r < build->suite_runs->len; r++) {
        const SuiteRun *joined = build->suite_runs->pdata[r];
        const SuiteTries *tries =
            joined->is_joined ? tries_pick(build->results, joined->suite, joined->ranks) : NULL;
        for (guint i = 0; tries && i < tries->records->len; i++) {
            TestTries *record = tries->records->pdata[i];
            if (record->failures && record->suite_run_id == joined->id)
                trace_failure(store, build, record);
        }
    }
}
