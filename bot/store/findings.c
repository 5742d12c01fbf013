/* Findings in and out of the database. */
#include "bot/store/findings.h"

#include "bot/store/db.h"
#include "bot/store/results.h"
#include "bot/store/runs.h"
#include "bot/triage/tries.h"

void findings_save(Store *store, const Job *job, const GPtrArray *findings)
{
    db_run(store, "DELETE FROM findings WHERE job_id = ?", "l", job->id);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        db_run(
            store,
            "INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries,"
            " failures, note, signature, suite_run_id, carried, fails_alone)"
            " VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            "lssilsiiissnii", job->id, finding_kind_name(finding->kind), finding->suite,
            finding->ranks, results_name_id(store, finding->group, finding->name, TRUE),
            verdict_name(finding->verdict), finding->blocking, finding->tries, finding->failures,
            finding->note, finding->signature, finding->suite_run_id, finding->carried,
            finding->fails_alone);
    }
    runs_touch(store, job->run_id);
}

static void read_failure(Rows *rows, GPtrArray *failures)
{
    g_autoptr(Suite) holder = suite_new("unknown");
    const Test *test = results_add_named(holder, rows_text(rows, 3), rows_int(rows, 4),
                                         rows_int(rows, 5), TEST_FAILED);
    Finding *failure = findings_add(failures, FINDING_FAILURE, rows_text(rows, 1),
                                    rows_int(rows, 2), test->group, test->name, rows_dup(rows, 6));
    g_autoptr(cJSON) evidence = rows_json(rows, 14);
    const char *selector = json_string(evidence, "selector");

    failure->verdict = verdict_parse(rows_text(rows, 7));
    failure->blocking = rows_int(rows, 8);
    failure->tries = rows_int(rows, 9);
    failure->failures = rows_int(rows, 10);
    failure->signature = rows_dup(rows, 11);
    failure->suite_run_id = rows_int(rows, 12);
    failure->fails_alone = rows_int(rows, 13);
    failure->selector = g_strdup(selector ? selector : rows_text(rows, 3));
    failure->of_build = rows_int(rows, 15);
}

void findings_load_failures(Store *store, const GPtrArray *jobs, guint count, GPtrArray *failures)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < count; i++) {
        g_autoptr(Rows) rows =
            db_query(store,
                     "SELECT blocking || ' ' || name_id || ' ' || ranks || ' ' || suite, suite,"
                     " ranks, label, name_length, group_length, note, verdict, blocking, tries,"
                     " failures, signature, suite_run_id, fails_alone, json,"
                     " (SELECT purpose = 'build' FROM suite_runs WHERE id = f.suite_run_id)"
                     " FROM findings AS f JOIN names ON names.id = name_id"
                     " LEFT JOIN evidence USING (suite_run_id, name_id)"
                     " WHERE job_id = ? AND kind = 'failure' ORDER BY f.rowid",
                     "l", ((const Job *)jobs->pdata[i])->id);
        while (rows_next(rows)) {
            if (g_hash_table_add(seen, rows_dup(rows, 0)))
                read_failure(rows, failures);
        }
    }
}

void findings_set_undecided(Store *store, gint64 job_id, Verdict verdict)
{
    db_run(
        store,
        "UPDATE findings SET verdict = ? WHERE job_id = ? AND kind = 'failure' AND verdict IS NULL",
        "sl", verdict_name(verdict), job_id);
}

void findings_save_base_flakes(Store *store, gint64 build_id, const GPtrArray *results)
{
    for (guint s = 0; s < results->len; s++) {
        const SuiteTries *tries = results->pdata[s];
        for (guint i = 0; i < tries->records->len; i++) {
            const TestTries *record = tries->records->pdata[i];
            if (record->failures && record->passes)
                db_run(store, "INSERT INTO base_flakes VALUES (?, ?, ?, ?, ?, ?)", "lsilii",
                       build_id, tries->suite, tries->ranks,
                       results_name_id(store, record->test->group, record->test->name, TRUE),
                       test_tries_count(record), record->failures);
        }
    }
}

#define UNUSED_RULES                                                                               \
    " FROM findings WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?1) AND kind = "           \
    "'unused_rule'"
#define OF_RULE UNUSED_RULES " AND name_id = ?2 AND note = ?3"

gboolean findings_have_unused_rules(Store *store, gint64 run_id)
{
    return db_int(store, "SELECT 1" UNUSED_RULES, "l", run_id) != 0;
}

void findings_drop_unused_rule(Store *store, gint64 run_id, const char *pattern, const char *reason,
                               int jobs)
{
    db_run(store, "DELETE" OF_RULE " AND (SELECT count(DISTINCT job_id)" OF_RULE ") < ?4", "llsi",
           run_id, results_name_id(store, "", pattern, FALSE), reason, jobs);
}
