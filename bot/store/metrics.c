/* Each query gives a number and then its labels. None reads the table of results. */
#include "bot/store/metrics.h"

#include "bot/store/db.h"

#define META(value, key) "SELECT " value " FROM meta WHERE key = '" key "'"

const Metric metrics_table[] = {
    {"start_time_seconds",
     "When the daemon started",
     {NULL},
     META("value / 1000.0", "daemon.started_ms")},
    {"scheduler_failing",
     "Whether the scheduler's last step failed",
     {NULL},
     META("count(*)", "daemon.error")},
    {"poll_failing",
     "Whether the last poll of the forge failed",
     {NULL},
     META("count(*)", "poll.error")},
    {"last_poll_time_seconds",
     "When the forge was last polled",
     {NULL},
     META("value / 1000.0", "poll.last_ms")},
    {"api_requests_remaining",
     "What is left of the forge's budget",
     {NULL},
     META("value + 0", "api.remaining")},
    {"api_requests_limit", "The forge's whole budget", {NULL}, META("value + 0", "api.limit")},
    {"notify_failing",
     "Whether a Jenkins job cannot be triggered",
     {NULL},
     META("count(*)", "notify.error")},
    {"notify_waiting",
     "Ended runs that Jenkins has yet to hear of",
     {NULL},
     "SELECT count(*) FROM jenkins_triggers"},
    {"jobs_queued",
     "Jobs that wait for a host",
     {NULL},
     "SELECT count(*) FROM jobs INDEXED BY jobs_open WHERE ended_ms IS NULL AND state = 'queued'"},
    {"jobs_running",
     "Jobs that have started and not ended",
     {NULL},
     "SELECT count(*) FROM jobs INDEXED BY jobs_open WHERE ended_ms IS NULL AND state = 'running'"},
    {"queue_wait_seconds",
     "How long the oldest queued job has waited",
     {NULL},
     "SELECT coalesce(max(0, strftime('%s', 'now') - min(created_ms) / 1000), 0)"
     " FROM jobs INDEXED BY jobs_open CROSS JOIN runs ON runs.id = run_id"
     " WHERE jobs.ended_ms IS NULL AND jobs.state = 'queued'"},
    {"runs",
     "Stored runs",
     {"repo", "state", NULL},
     "SELECT count(*), (SELECT name FROM repos WHERE id = repo_id), state"
     " FROM runs INDEXED BY runs_by_state GROUP BY repo_id, state"},
    {"job_duration_seconds",
     "How long a job took when it last passed",
     {"repo", "name", NULL},
     "SELECT (jobs.ended_ms - jobs.started_ms) / 1000.0, repos.name, jobs.name, max(jobs.id)"
     " FROM jobs CROSS JOIN runs ON runs.id = run_id CROSS JOIN repos ON repos.id = repo_id"
     " WHERE jobs.id > (SELECT max(id) FROM jobs) - 5000 AND jobs.state = 'passed' AND whole"
     " AND only IS NULL AND NOT failed_only AND kind IN ('pull', 'watch')"
     " AND jobs.started_ms IS NOT NULL GROUP BY repo_id, jobs.name"},
    {"recent_failures",
     "Failed tests in the latest 100 jobs",
     {"verdict", NULL},
     "SELECT count(*), verdict FROM findings INDEXED BY findings_by_job"
     " WHERE job_id > (SELECT max(id) FROM jobs) - 100 AND kind = 'failure'"
     " AND verdict IS NOT NULL GROUP BY verdict"},
    {.name = NULL},
};

void metric_read(Store *store, const Metric *metric, MetricFunc func, gpointer data)
{
    g_autoptr(Rows) rows = db_query(store, metric->sql, "");

    while (rows_next(rows)) {
        const char *values[G_N_ELEMENTS(metric->labels)] = {NULL};
        for (int i = 0; metric->labels[i]; i++)
            values[i] = rows_text(rows, i + 1);
        func(metric, values, rows_double(rows, 0), data);
    }
}
