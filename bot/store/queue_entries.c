/* Reads and changes the table queue_entries. */
#include "bot/store/queue_entries.h"

#include <string.h>

#include "bot/store/results.h"
#include "bot/store/row_reader.h"

/* GitHub builds no more at once. */
#define MAX_STACKED 100

DEFINE_ROW_READER(read_entry, QueueEntry, FIELD(run_id), FIELD(branch), FIELD(head))

GPtrArray *queue_entries_present(Store *store, gint64 repo_id)
{
    Rows *rows = db_query(
        store,
        "SELECT run_id, queue_branch, head FROM queue_entries INDEXED BY queue_entries_present"
        " CROSS JOIN runs ON runs.id = run_id WHERE present AND repo_id = ?",
        "l", repo_id);
    return rows_all(rows, read_entry, g_free);
}

void queue_entries_add(Store *store, gint64 run_id, const char *branch)
{
    db_run(store,
           "INSERT OR REPLACE INTO queue_entries (run_id, queue_branch, pull_head)"
           " SELECT id, ?, pulls.head FROM runs"
           " LEFT JOIN pulls ON pulls.repo_id = runs.repo_id AND number = pr WHERE id = ?",
           "sl", branch, run_id);
}

void queue_entries_mark_gone(Store *store, gint64 run_id)
{
    db_run(store, "UPDATE queue_entries SET present = 0 WHERE run_id = ?", "l", run_id);
}

gboolean queue_entries_is_present(Store *store, gint64 run_id)
{
    return db_int(store, "SELECT present FROM queue_entries WHERE run_id = ?", "l", run_id) != 0;
}

gint64 queue_entries_latest(Store *store, gint64 repo_id, gint64 pr, const char *pull_head)
{
    return db_int(
        store,
        "SELECT run_id * (pull_head IS ?) FROM runs CROSS JOIN queue_entries ON run_id = id"
        " WHERE repo_id = ? AND pr = ? ORDER BY id DESC LIMIT 1",
        "sll", pull_head, repo_id, pr);
}

GArray *queue_entries_stack(Store *store, gint64 repo_id, const char *top, const char *bottom)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_autofree char *commit = g_strdup(top);

    while (commit && g_strcmp0(commit, bottom) != 0 && ids->len < MAX_STACKED) {
        g_autoptr(Rows) rows = db_query(store,
                                        "SELECT id, queue_branch FROM runs INDEXED BY runs_by_head"
                                        " CROSS JOIN queue_entries ON run_id = id"
                                        " WHERE repo_id = ? AND head = ? ORDER BY id DESC LIMIT 1",
                                        "ls", repo_id, commit);
        if (!rows_next(rows))
            break;
        gint64 id = rows_int(rows, 0);
        /* A branch's name ends with the commit that it is stacked on. */
        const char *dash = strrchr(rows_text(rows, 1), '-');
        g_array_append_val(ids, id);
        g_free(commit);
        commit = dash ? g_strdup(dash + 1) : NULL;
    }
    return ids;
}

gint64 queue_entries_job(Store *store, gint64 run_id, const char *name)
{
    return db_int(store, "SELECT id FROM jobs INDEXED BY jobs_by_run WHERE run_id = ? AND name = ?",
                  "ls", run_id, name);
}

gboolean queue_entries_job_passed(Store *store, gint64 job_id, const Finding *failure)
{
    return db_int(store,
                  "SELECT min(status = 0) FROM jobs CROSS JOIN suite_runs USING (build_id)"
                  " CROSS JOIN results ON suite_run_id = suite_runs.id AND name_id = ?"
                  " WHERE jobs.id = ? AND suite = ? AND ranks = ?",
                  "llsi", results_name_id(store, failure->group, failure->name, FALSE), job_id,
                  failure->suite, failure->ranks) != 0;
}

void queue_entries_touch_jobs(Store *store, gint64 run_id, const char *name)
{
    if (!db_int(store, "SELECT 1 FROM queue_entries WHERE run_id = ?", "l", run_id))
        return;
    db_run(store,
           "UPDATE jobs INDEXED BY jobs_by_run SET revision = revision + 1"
           " WHERE name = ? AND ended_ms IS NULL AND run_id IN (SELECT id FROM runs"
           "  INDEXED BY runs_open WHERE ended_ms IS NULL AND subject = 'queue_entry')",
           "s", name);
}
