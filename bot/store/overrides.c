/* Reads and changes the table overrides. */
#include "bot/store/overrides.h"

#include "bot/store/row_reader.h"
#include "bot/triage/override.h"

void overrides_add(Store *store, gint64 job_id, const char *who, const char *reason)
{
    db_run(
        store,
        "INSERT OR IGNORE INTO overrides"
        " SELECT NULL, repo_id, pr, head, name, variant, findings.kind, suite, ranks, name_id, ?, ?"
        " FROM findings JOIN jobs ON jobs.id = job_id JOIN runs ON runs.id = run_id"
        " WHERE job_id = ? AND blocking",
        "ssl", who, reason, job_id);
}

void overrides_end(Store *store, gint64 repo_id, gint64 pr)
{
    db_run(store, "DELETE FROM overrides WHERE repo_id = ? AND pr = ?", "ll", repo_id, pr);
}

DEFINE_ROW_READER(read_override, Override, FIELD(id), FIELD(kind), FIELD(suite), FIELD(ranks),
                  FIELD(name_id), FIELD(who), FIELD(reason))

void overrides_apply(Store *store, ReportJob *job)
{
    if (!job->pr || !override_may_cover(job))
        return;
    Rows *rows = db_query(
        store,
        "SELECT o.id, o.kind, suite, ranks, name_id, who, reason"
        " FROM jobs CROSS JOIN runs ON runs.id = jobs.run_id"
        " LEFT JOIN queue_entries e ON e.run_id = runs.id"
        " CROSS JOIN overrides o ON o.repo_id = runs.repo_id AND o.pr = runs.pr"
        " AND o.head = coalesce(pull_head, runs.head) AND job = name AND o.variant = jobs.variant"
        " WHERE jobs.id = ? AND runs.kind != 'bisect'",
        "l", job->id);
    g_autoptr(GPtrArray) overrides = rows_all(rows, read_override, g_free);
    override_apply(job, overrides);
}
