/* Loads what the planner needs of a job, and asks the planner which of the large parts those are.
 */
#include "bot/store/snapshot.h"

#include "bot/planner/baseline.h"
#include "bot/planner/earlier.h"
#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/findings.h"
#include "bot/store/hosts.h"
#include "bot/store/jobs.h"
#include "bot/store/results.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"

static void add_results(Store *store, const GPtrArray *suite_runs, GPtrArray *results)
{
    for (guint i = 0; i < suite_runs->len; i++) {
        const SuiteRun *suite_run = suite_runs->pdata[i];
        if (suite_run->has_tests)
            tries_add(results, suite_run, results_load(store, suite_run->id));
    }
}

GPtrArray *snapshot_load_results(Store *store, gint64 build_id)
{
    g_autoptr(GPtrArray) suite_runs = suite_runs_of(store, build_id);
    GPtrArray *results = tries_array_new();

    add_results(store, suite_runs, results);
    return results;
}

/* Takes builds, and puts it in place. */
static void set_builds(Store *store, GPtrArray **place, GPtrArray *builds)
{
    g_ptr_array_unref(*place);
    *place = builds;
    for (guint i = 0; i < builds->len; i++) {
        Build *build = builds->pdata[i];
        build->suite_runs = suite_runs_of(store, build->id);
        build->results = tries_array_new();
    }
}

static void add_history(Store *store, const JobSnapshot *snapshot, const SuiteTries *tries,
                        TestTries *record)
{
    const Run *run = snapshot->run;
    const char *first =
        json_string(cJSON_GetArrayItem(json_get(run->resolved, "commits"), 0), "id");
    gint64 name_id = results_name_id(store, record->test->group, record->test->name, FALSE);
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT baseline, pr, head = ?6 OR commit_id = ?7 OR instr(resolved, ?8), count(*),"
        " sum(" DB_IS_BAD "), min(CASE WHEN " DB_IS_BAD " THEN suite_run_id END)"
        " FROM (SELECT suite_run_id, status FROM results WHERE name_id = ?1"
        "  ORDER BY suite_run_id DESC LIMIT 5000)"
        " CROSS JOIN suite_runs ON suite_runs.id = suite_run_id"
        " CROSS JOIN builds ON builds.id = suite_runs.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
        " WHERE (status = 0 OR " DB_IS_BAD ") AND suite = ?2 AND ranks = ?3 AND NOT alone"
        " AND jobs.name = ?4 AND repo_id = ?5 AND (baseline OR kind = 'pull') AND jobs.id != ?9"
        " GROUP BY builds.id ORDER BY builds.id DESC LIMIT 200",
        "lsislsssl", name_id, tries->suite, tries->ranks, snapshot->job->name, run->repo_id,
        run->head, run->merged, first ? first : run->head, snapshot->job->id);

    record->history = test_history_new();
    while (rows_next(rows)) {
        const PastBuild past = {.baseline = rows_int(rows, 0),
                                .same_pull = run->pr && rows_int(rows, 1) == run->pr,
                                .has_change = rows_int(rows, 2),
                                .tries = rows_int(rows, 3),
                                .failures = rows_int(rows, 4),
                                .failure = results_load_test(store, rows_int(rows, 5), name_id,
                                                             record->history->failures)};
        g_array_append_val(record->history->builds, past);
    }
}

static void add_histories(Store *store, const JobSnapshot *snapshot, const Build *head)
{
    for (guint s = 0; s < head->results->len; s++) {
        const SuiteTries *tries = head->results->pdata[s];
        for (guint i = 0; i < tries->records->len; i++) {
            TestTries *record = tries->records->pdata[i];
            if (record->failures && record->passes)
                add_history(store, snapshot, tries, record);
        }
    }
}

static void add_baselines(Store *store, JobSnapshot *snapshot, const Build *head)
{
    set_builds(store, &snapshot->baselines,
               builds_baselines(store, snapshot->run->base, head->fingerprint));
    for (guint i = 0; i < head->results->len; i++) {
        const SuiteTries *tries = head->results->pdata[i];
        Build *base = baseline_find(snapshot, tries->suite, tries->ranks);
        if (base && base->results->len == 0)
            add_results(store, base->suite_runs, base->results);
    }
}

static void add_earlier(Store *store, JobSnapshot *snapshot)
{
    g_ptr_array_unref(snapshot->earlier);
    snapshot->earlier = jobs_earlier(store, snapshot->run, snapshot->job);
    findings_load_failures(store, snapshot->earlier, earlier_count(snapshot),
                           snapshot->earlier_failures);
    if (snapshot->job->only) {
        g_autoptr(GPtrArray) suite_runs = suite_runs_of(store, earlier_full_build(snapshot));
        add_results(store, suite_runs, snapshot->earlier_results);
    }
}

JobSnapshot *snapshot_load(Store *store, const Config *config, gint64 job_id)
{
    g_autoptr(Job) job = jobs_load(store, job_id);
    Run *run = job ? runs_load(store, job->run_id) : NULL;

    if (!run)
        return NULL;
    JobSnapshot *snapshot = snapshot_new(run, g_steal_pointer(&job));
    snapshot->repo = config_find_repo(config, run->repo);
    snapshot->config = snapshot->repo ? repo_find_job(snapshot->repo, snapshot->job->name) : NULL;
    if (!snapshot->config)
        return snapshot;

    for (guint i = 0; i < snapshot->config->hosts->len; i++) {
        HostState state =
            hosts_state(store, ((const HostSpec *)snapshot->config->hosts->pdata[i])->name);
        g_array_append_val(snapshot->hosts, state);
    }
    if (!snapshot->job->whole)
        add_earlier(store, snapshot);
    set_builds(store, &snapshot->builds, builds_of_job(store, job_id));
    if (!snapshot_needs_results(snapshot))
        return snapshot;

    for (guint i = 0; i < snapshot->builds->len; i++) {
        Build *build = snapshot->builds->pdata[i];
        add_results(store, build->suite_runs, build->results);
    }
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);
    if (head)
        add_histories(store, snapshot, head);
    if (head && baseline_is_wanted(snapshot))
        add_baselines(store, snapshot, head);
    return snapshot;
}
