/* Reads and changes breaks. */
#include "bot/store/breaks.h"

#include "bot/store/db.h"
#include "bot/store/results.h"

#define OF_THIS_JOB                                                                                \
    " EXISTS (SELECT 1 FROM jobs JOIN runs ON runs.id = run_id WHERE jobs.id = breaks.job_id"      \
    " AND repo_id = ?1 AND branch = ?2 AND name = ?3)"

char *breaks_last_good(Store *store, const Run *run, const Job *job, const Finding *failure)
{
    return db_text(
        store,
        "SELECT CASE WHEN max(status = 0) AND commit_id != ?8 THEN commit_id END"
        " FROM (SELECT * FROM results WHERE name_id = ?1 ORDER BY suite_run_id DESC LIMIT 5000)"
        " CROSS JOIN suite_runs ON suite_runs.id = suite_run_id CROSS JOIN builds ON builds.id = "
        "suite_runs.build_id"
        " CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
        " WHERE suite = ?2 AND ranks = ?3 AND NOT alone AND kind = 'watch' AND repo_id = ?4 AND "
        "branch = ?5"
        " AND jobs.name = ?6 AND jobs.id < ?7 GROUP BY jobs.id ORDER BY jobs.id DESC",
        "lsilssls", results_name_id(store, failure->group, failure->name, FALSE), failure->suite,
        failure->ranks, run->repo_id, run->branch, job->name, job->id, run->head);
}

void breaks_add(Store *store, const Job *job, const Finding *failure, const char *good,
                gint64 bisect_run_id)
{
    db_run(store, "UPDATE runs SET base = ? WHERE id = ?", "sl", good, bisect_run_id);
    db_run(
        store,
        "INSERT OR IGNORE INTO breaks (bisect_run_id, job_id, suite, name_id) VALUES (?, ?, ?, ?)",
        "llsl", bisect_run_id, job->id, failure->suite,
        results_name_id(store, failure->group, failure->name, FALSE));
}

gint64 breaks_found_by(Store *store, gint64 bisect_run_id)
{
    return db_int(store, "SELECT job_id FROM breaks WHERE bisect_run_id = ?", "l", bisect_run_id);
}

void breaks_set_since(Store *store, gint64 bisect_run_id, const char *since)
{
    db_run(store, "UPDATE breaks SET since = ? WHERE bisect_run_id = ?", "sl", since,
           bisect_run_id);
}

void breaks_drop_mended(Store *store, const Run *run, const Job *job)
{
    db_run(store,
           "DELETE FROM breaks WHERE job_id < ?4 AND" OF_THIS_JOB
           " AND NOT EXISTS (SELECT 1 FROM findings WHERE job_id = ?4"
           " AND kind = 'failure' AND name_id = breaks.name_id AND suite = breaks.suite AND "
           "failures = tries)",
           "lssl", run->repo_id, run->branch, job->name, job->id);
}

char *breaks_since(Store *store, const Run *run, const Job *job, const char *suite, gint64 name_id)
{
    return db_text(store,
                   "SELECT since FROM breaks WHERE suite = ?4 AND name_id = ?5 AND" OF_THIS_JOB
                   " ORDER BY job_id DESC",
                   "lsssl", run->repo_id, run->branch, job->name, suite, name_id);
}
