/* Series, baselines, history and findings. */
#include "bot/store/ledger.h"

#include "bot/store/db.h"
#include "bot/store/results.h"
#include "bot/triage/signature.h"

SuiteTries *ledger_series(Store *store, gint64 attempt_id, const char *suite, int ranks)
{
    SuiteTries *series = NULL;
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT id, alone, duration_ms FROM tries WHERE attempt_id = ?"
                 " AND suite = ? AND ranks = ? AND format IS NOT NULL ORDER BY id",
                 "lsi", attempt_id, suite, ranks);

    while (rows_next(rows)) {
        if (!series)
            series = tries_new(suite, ranks);
        tries_add(series, rows_int(rows, 0), rows_int(rows, 1), rows_int(rows, 2),
                  results_load(store, rows_int(rows, 0)));
    }
    return series;
}

GPtrArray *ledger_all_series(Store *store, gint64 attempt_id)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)tries_free);
    g_autoptr(Rows) rows = db_query(
        store, "SELECT suite, ranks FROM tries WHERE attempt_id = ? AND number = 1 ORDER BY id",
        "l", attempt_id);

    while (rows_next(rows)) {
        SuiteTries *series =
            ledger_series(store, attempt_id, rows_text(rows, 0), rows_int(rows, 1));
        if (series)
            g_ptr_array_add(all, series);
    }
    return all;
}

gboolean ledger_has_failures(Store *store, gint64 attempt_id)
{
    return db_int(store, "SELECT 1 FROM tries WHERE attempt_id = ? AND failed + error > 0", "l",
                  attempt_id) != 0;
}

gint64 ledger_first_try(Store *store, gint64 attempt_id)
{
    return db_int(store, "SELECT min(id) FROM tries WHERE attempt_id = ?", "l", attempt_id);
}

#define BASELINES " FROM attempts WHERE baseline AND commit_id = ?1 AND fingerprint = ?2"

gint64 ledger_baseline(Store *store, const char *commit, const char *fingerprint, const char *suite,
                       int ranks)
{
    return db_int(store,
                  "SELECT max(id)" BASELINES
                  " AND outcome = 'done' AND (SELECT min(host_fault IS NULL)"
                  " FROM tries WHERE attempt_id = attempts.id AND suite = ?3 AND ranks = ?4)",
                  "sssi", commit, fingerprint, suite, ranks);
}

gint64 ledger_baseline_build(Store *store, const char *commit, const char *fingerprint,
                             gint64 since_ms, gboolean *built)
{
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT id, outcome = 'done'" BASELINES " AND (outcome = 'done'"
                 " OR outcome = 'build_failed' AND ended_ms >= ?3) ORDER BY id DESC",
                 "ssl", commit, fingerprint, since_ms);
    if (!rows_next(rows))
        return 0;
    *built = rows_int(rows, 1);
    return rows_int(rows, 0);
}

gint64 ledger_baseline_pending(Store *store, const char *commit, const char *fingerprint)
{
    return db_int(store,
                  "SELECT (SELECT run_id FROM jobs WHERE jobs.id = job_id)" BASELINES
                  " AND outcome IS NULL",
                  "ss", commit, fingerprint);
}

static gboolean failed_like(Store *store, gint64 try_id, gint64 name_id, const TestTries *record)
{
    g_autoptr(Suite) holder = suite_new("unknown");
    const Test *test = results_load_test(store, try_id, name_id, holder);
    g_autofree char *signature = test ? signature_of(test, NULL) : NULL;

    for (guint i = 0; i < record->signatures->len; i++) {
        if (g_strcmp0(signature, record->signatures->pdata[i]) != 0)
            return FALSE;
    }
    return TRUE;
}

/* A pull request that is stacked on this one, or under it, is not without its change. */
static const char *first_commit(const RunRow *run)
{
    const char *id = json_string(cJSON_GetArrayItem(json_get(run->pin, "commits"), 0), "id");
    return id ? id : run->head;
}

TestHistory ledger_past(Store *store, const RunRow *run, const char *job, const SuiteTries *series,
                        const TestTries *record)
{
    TestHistory past = {0};
    gint64 name_id = results_name_id(store, record->test->group, record->test->name, FALSE);
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT min(tries.id), baseline, EXISTS (SELECT 1 FROM tries AS other"
        "  JOIN results ON try_id = other.id AND name_id = ?1 AND status = 0"
        "  WHERE other.attempt_id = attempts.id AND suite = ?2 AND ranks = ?3 AND NOT alone)"
        " FROM (SELECT try_id, status FROM results WHERE name_id = ?1 ORDER BY try_id DESC"
        "  LIMIT 5000)"
        " CROSS JOIN tries ON tries.id = try_id JOIN attempts ON attempts.id = tries.attempt_id"
        " JOIN jobs ON jobs.id = job_id JOIN runs ON runs.id = run_id"
        " WHERE status IN (1, 2) AND suite = ?2 AND ranks = ?3 AND NOT alone AND jobs.name = ?4"
        " AND repo_id = ?5 AND commit_id != ?6 AND (baseline OR kind = 'pull' AND pr != ?7"
        "  AND head != ?8 AND NOT instr(pin, ?9))"
        " GROUP BY attempts.id ORDER BY attempts.id DESC LIMIT 100",
        "lsislslss", name_id, series->suite, series->ranks, job, run->repo_id, run->merged, run->pr,
        run->head, first_commit(run));

    while (rows_next(rows)) {
        gboolean baseline = rows_int(rows, 1), flaked = rows_int(rows, 2);
        past.flakes += flaked;
        if (record->violent && !past.same_way && (baseline || flaked))
            past.same_way = failed_like(store, rows_int(rows, 0), name_id, record);
    }
    return past;
}

void ledger_save(Store *store, const JobRow *job, const GPtrArray *findings)
{
    db_run(store, "DELETE FROM findings WHERE job_id = ?", "l", job->id);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        db_run(
            store,
            "INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries,"
            " failures, note, signature, try_id, carried, separable)"
            " VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            "lssilsiiissnii", job->id, finding->kind, finding->suite, finding->ranks,
            results_name_id(store, finding->group, finding->name, TRUE), finding->verdict,
            finding->blocking, finding->tries, finding->failures, finding->note, finding->signature,
            finding->try_id, finding->carried, finding->separable);
    }
    requests_touch_run(store, job->run_id);
}

void ledger_save_base_flakes(Store *store, gint64 attempt_id)
{
    g_autoptr(GPtrArray) all = ledger_all_series(store, attempt_id);

    for (guint s = 0; s < all->len; s++) {
        const SuiteTries *series = all->pdata[s];
        for (guint i = 0; i < series->records->len; i++) {
            const TestTries *record = series->records->pdata[i];
            if (record->failures && record->passes)
                db_run(store, "INSERT INTO base_flakes VALUES (?, ?, ?, ?, ?, ?)", "lsilii",
                       attempt_id, series->suite, series->ranks,
                       results_name_id(store, record->test->group, record->test->name, TRUE),
                       record_tries(record), record->failures);
        }
    }
}

static void read_failure(Rows *rows, GPtrArray *failures)
{
    g_autoptr(Suite) holder = suite_new("unknown");
    const Test *test = results_add_named(holder, rows_text(rows, 3), rows_int(rows, 4),
                                         rows_int(rows, 5), TEST_FAILED);
    Finding *failure = findings_add(failures, "failure", rows_text(rows, 1), rows_int(rows, 2),
                                    test->group, test->name, rows_dup(rows, 6));
    g_autoptr(cJSON) evidence = rows_json(rows, 14);
    const char *selector = json_string(evidence, "selector");

    failure->verdict = rows_dup(rows, 7);
    failure->blocking = rows_int(rows, 8);
    failure->tries = rows_int(rows, 9);
    failure->failures = rows_int(rows, 10);
    failure->signature = rows_dup(rows, 11);
    failure->try_id = rows_int(rows, 12);
    failure->separable = rows_int(rows, 13);
    failure->selector = g_strdup(selector ? selector : rows_text(rows, 3));
}

GPtrArray *ledger_failures(Store *store, const GPtrArray *jobs)
{
    GPtrArray *failures = findings_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(Rows) rows =
            db_query(store,
                     "SELECT blocking || ' ' || name_id || ' ' || ranks || ' ' || suite, suite,"
                     " ranks, label, name_length, group_length, note, verdict, blocking, tries,"
                     " failures, signature, try_id, separable, json FROM findings AS f"
                     " JOIN names ON names.id = name_id"
                     " LEFT JOIN evidence USING (try_id, name_id)"
                     " WHERE job_id = ? AND kind = 'failure' ORDER BY f.rowid",
                     "l", ((const JobRow *)jobs->pdata[i])->id);
        while (rows_next(rows)) {
            if (g_hash_table_add(seen, rows_dup(rows, 0)))
                read_failure(rows, failures);
        }
    }
    return failures;
}

#define OF_RULE                                                                                    \
    " FROM findings WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?1)"                       \
    " AND kind = 'unused_rule' AND name_id = ?2 AND note = ?3"

void ledger_settle_rule(Store *store, gint64 run_id, const KnownFailure *rule, int jobs)
{
    db_run(store, "DELETE" OF_RULE " AND (SELECT count(DISTINCT job_id)" OF_RULE ") < ?4", "llsi",
           run_id, results_name_id(store, "", rule->test, FALSE), rule->reason, jobs);
}
