/* Each query stops at a limit, however much is stored. A test without a history has less to excuse
 * it, so a limit never turns anything green. */
#include "bot/store/past_builds.h"

#include "bot/store/breaks.h"
#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/findings.h"
#include "bot/store/jobs.h"
#include "bot/store/results.h"

#define MAX_TESTS_WITH_HISTORY 100

static GPtrArray *load_failures(Store *store, gint64 build_id, const SuiteTries *tries,
                                gint64 name_id, Suite *holder)
{
    GPtrArray *failing = g_ptr_array_new();
    g_autoptr(GArray) ids =
        db_ints(store,
                "SELECT id FROM suite_runs CROSS JOIN results ON suite_run_id = id AND name_id = ?"
                " WHERE build_id = ? AND suite = ? AND ranks = ? AND " DB_IS_BAD " LIMIT 5",
                "llsi", name_id, build_id, tries->suite, tries->ranks);

    for (guint i = 0; i < ids->len; i++) {
        Test *test = results_load_test(store, g_array_index(ids, gint64, i), name_id, holder);
        if (test)
            g_ptr_array_add(failing, test);
    }
    return failing;
}

/* A build in which it passed only apart from its suite is left out. */
static void load_history(Store *store, const JobSnapshot *snapshot, const SuiteTries *tries,
                         TestTries *record)
{
    const Run *run = snapshot->run;
    const char *first =
        json_string(cJSON_GetArrayItem(json_get(run->resolved, "commits"), 0), "id");
    gint64 name_id = results_name_id(store, record->test->group, record->test->name, FALSE);
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT builds.id, baseline AND branch IS ?10, pr,"
        " commit_id = ?7 OR NOT baseline AND (head = ?6 OR instr(resolved, ?8)), count(*), "
        "sum(" DB_IS_BAD ")"
        " FROM (SELECT suite_run_id, status FROM results WHERE name_id = ?1"
        "  ORDER BY suite_run_id DESC LIMIT 2000)"
        " CROSS JOIN suite_runs ON suite_runs.id = suite_run_id"
        " CROSS JOIN builds ON builds.id = suite_runs.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
        " WHERE (status = 0 OR " DB_IS_BAD ") AND suite = ?2 AND ranks = ?3 AND host_fault IS NULL"
        " AND purpose NOT IN ('shard', 'timing')"
        " AND jobs.name = ?4 AND variant = ?11 AND repo_id = ?5"
        " AND (baseline OR kind = 'pull' AND jobs.id != ?9 AND NOT ?12)"
        " GROUP BY builds.id HAVING max(status = 0 AND NOT alone) OR min(alone)"
        " ORDER BY builds.id DESC LIMIT 60",
        "lsislssslssi", name_id, tries->suite, tries->ranks, snapshot->job->name, run->repo_id,
        run->head, run->merged, first ? first : run->head, snapshot->job->id, run->branch,
        snapshot->job->variant, subject_policy(run->subject)->holds_other_pulls);

    record->history = test_history_new();
    record->history->broken_since = breaks_since(store, run, snapshot->job, tries->suite, name_id);
    while (rows_next(rows)) {
        PastBuild past = {.id = rows_int(rows, 0),
                          .baseline = rows_int(rows, 1),
                          .same_pull = run->pr && rows_int(rows, 2) == run->pr,
                          .has_change = rows_int(rows, 3),
                          .tries = rows_int(rows, 4),
                          .failures = rows_int(rows, 5)};
        past.failing =
            past.failures ? load_failures(store, past.id, tries, name_id, record->history->failures)
                          : g_ptr_array_new();
        g_array_append_val(record->history->builds, past);
    }
}

void past_builds_load(Store *store, const JobSnapshot *snapshot, const Build *head)
{
    int left = MAX_TESTS_WITH_HISTORY;

    /* Those that also passed need theirs most. */
    for (int passed = 1; passed >= 0; passed--) {
        for (guint s = 0; s < head->results->len; s++) {
            const SuiteTries *tries = head->results->pdata[s];
            for (guint i = 0; i < tries->records->len; i++) {
                TestTries *record = tries->records->pdata[i];
                if (record->failures && (record->passes > 0) == passed && left-- > 0)
                    load_history(store, snapshot, tries, record);
            }
        }
    }
}

void past_builds_recent_failures(Store *store, const Run *run, const Job *job, GPtrArray *failures)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    g_autoptr(GArray) ids =
        db_ints(store,
                "SELECT jobs.id FROM (SELECT * FROM jobs WHERE name = ?1 AND id < ?2 ORDER BY id "
                "DESC LIMIT 20) AS jobs"
                " CROSS JOIN runs ON runs.id = run_id WHERE repo_id = ?3 AND variant = ?4 AND "
                "jobs.state = 'failed'"
                " ORDER BY pr IS ?5 DESC, jobs.id DESC LIMIT 5",
                "sllsn", job->name, job->id, run->repo_id, job->variant, run->pr);

    for (guint i = 0; i < ids->len; i++) {
        Job *failed = jobs_load(store, g_array_index(ids, gint64, i));
        if (failed)
            g_ptr_array_add(jobs, failed);
    }
    findings_load_failures(store, jobs, jobs->len, failures);
}

void past_builds_races(Store *store, const Run *run, const Job *job, GPtrArray *races)
{
    g_autoptr(GPtrArray) jobs = jobs_since_whole_result(store, run, job);
    g_autoptr(GPtrArray) failures = findings_new();

    findings_load_failures(store, jobs, jobs->len, failures);
    for (guint i = 0; i < failures->len; i++) {
        if (finding_is_race(failures->pdata[i]))
            findings_add_copy(races, failures->pdata[i]);
    }
}

GPtrArray *past_builds_of_branch(Store *store, const Run *run, const Job *job)
{
    GPtrArray *builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_free);
    g_autoptr(GArray) ids = db_ints(
        store,
        "SELECT builds.id FROM (SELECT * FROM jobs WHERE name = ?1 ORDER BY id DESC LIMIT 2000) AS "
        "jobs"
        " CROSS JOIN runs ON runs.id = run_id CROSS JOIN builds ON job_id = jobs.id"
        " WHERE variant = ?2 AND NOT shake AND repo_id = ?3 AND outcome = 'done' AND side != "
        "'bisect'"
        " AND (commit_id = ?4 OR baseline AND branch = ?5) AND (baseline OR jobs.id != ?6)"
        " AND EXISTS (SELECT 1 FROM suite_runs WHERE build_id = builds.id AND passed AND NOT alone)"
        " ORDER BY commit_id = ?4 DESC, builds.id DESC LIMIT 20",
        "sslssl", job->name, job->variant, run->repo_id, run->base, run->branch, job->id);

    for (guint i = 0; i < ids->len; i++) {
        Build *build = builds_load(store, g_array_index(ids, gint64, i));
        if (build)
            g_ptr_array_add(builds, build);
    }
    return builds;
}
