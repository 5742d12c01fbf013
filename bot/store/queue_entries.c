/* Reads and changes the table queue_entries. */
#include "bot/store/queue_entries.h"

#include "bot/store/row_reader.h"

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

gint64 queue_entries_latest(Store *store, gint64 repo_id, gint64 pr, const char *pull_head)
{
    return db_int(
        store,
        "SELECT run_id * (pull_head IS ?) FROM runs CROSS JOIN queue_entries ON run_id = id"
        " WHERE repo_id = ? AND pr = ? ORDER BY id DESC LIMIT 1",
        "sll", pull_head, repo_id, pr);
}
