/* What the poller has seen of repositories and pull requests. */
#include "bot/store/poll_state.h"

#include "bot/store/row_reader.h"
#include "mpitally/util/text.h"

Cursor *cursor_load(Store *store, gint64 repo_id)
{
    Cursor *cursor = g_new0(Cursor, 1);
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT start_at, round, polled_at, feed, since_at, tag"
                                    " FROM cursors JOIN feeds USING (repo_id)"
                                    " WHERE repo_id = ? AND feed BETWEEN 0 AND ?",
                                    "li", repo_id, FEED_COUNT - 1);

    while (rows_next(rows)) {
        cursor->start_at = rows_int(rows, 0);
        cursor->round = rows_int(rows, 1);
        cursor->polled_at = rows_int(rows, 2);
        cursor->since_at[rows_int(rows, 3)] = rows_int(rows, 4);
        cursor->tag[rows_int(rows, 3)] = rows_dup(rows, 5);
    }
    return cursor;
}

void cursor_save(Store *store, gint64 repo_id, const Cursor *cursor)
{
    db_run(store, "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?)", "llll", repo_id,
           cursor->start_at, cursor->round, cursor->polled_at);
    for (int feed = 0; feed < FEED_COUNT; feed++)
        db_run(store, "INSERT OR REPLACE INTO feeds VALUES (?, ?, ?, ?)", "lils", repo_id, feed,
               cursor->since_at[feed], cursor->tag[feed]);
}

void cursor_free(Cursor *cursor)
{
    for (int feed = 0; feed < FEED_COUNT; feed++)
        g_free(cursor->tag[feed]);
    g_free(cursor);
}

void poll_state_set_repo(Store *store, gint64 repo_id, gint64 forge_id, const char *clone_url)
{
    if (db_int(store, "SELECT forge_id != ? FROM repos WHERE id = ?", "ll", forge_id, repo_id)) {
        db_run(store, "DELETE FROM cursors WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM pull_snapshots WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM review_tags WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM handled WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM overrides WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM said WHERE repo_id = ?", "l", repo_id);
        db_run(store, "DELETE FROM inbox WHERE repo_id = ? AND NOT done", "l", repo_id);
        db_run(store,
               "UPDATE outbox SET done = 1"
               " WHERE inbox_id IN (SELECT id FROM inbox WHERE repo_id = ?)",
               "l", repo_id);
        db_run(store, "UPDATE pulls SET open = 0 WHERE repo_id = ?", "l", repo_id);
    }
    db_run(store, "UPDATE repos SET forge_id = ?, clone_url = ? WHERE id = ?", "lsl", forge_id,
           clone_url, repo_id);
}

DEFINE_ROW_READER(read_snapshot, PullSnapshot, FIELD(open), FIELD(head), FIELD(base_ref),
                  FIELD(seen_at), FIELD(seen_round), FIELD(updated_at), FIELD(reviewed_at),
                  FIELD(hold))

PullSnapshot *pull_snapshot_load(Store *store, gint64 repo_id, gint64 number)
{
    Rows *rows =
        db_query(store,
                 "SELECT open, head, base_ref, seen_at, seen_round, updated_at, reviewed_at, hold"
                 " FROM pull_snapshots JOIN pulls USING (repo_id, number)"
                 " WHERE repo_id = ? AND number = ?",
                 "ll", repo_id, number);
    return rows_first(rows, read_snapshot);
}

void pull_snapshot_save(Store *store, gint64 repo_id, const ForgePull *pull,
                        const PullSnapshot *snapshot)
{
    db_run(store, "INSERT OR IGNORE INTO pulls (repo_id, number) VALUES (?, ?)", "ll", repo_id,
           pull->number);
    db_run(store,
           "UPDATE pulls SET open = ?, title = ?, author = ?, url = ?, milestone = ?,"
           " head = ?, head_ref = ?, head_clone_url = ?, base_ref = ?"
           " WHERE repo_id = ? AND number = ?",
           "issssssssll", pull->open, pull->title, pull->author.login, pull->url, pull->milestone,
           pull->head, pull->head_ref, pull->head_clone_url, pull->base_ref, repo_id, pull->number);
    db_run(store, "INSERT OR IGNORE INTO heads VALUES (?, ?, ?)", "lls", repo_id, pull->number,
           pull->head);
    db_run(store, "INSERT OR REPLACE INTO pull_snapshots VALUES (?, ?, ?, ?, ?, ?, ?)", "llnllls",
           repo_id, pull->number, snapshot->seen_at, snapshot->seen_round, snapshot->updated_at,
           snapshot->reviewed_at, snapshot->hold);
}

int poll_state_count_heads(Store *store, gint64 repo_id, gint64 number, const char *prefix)
{
    return (int)db_int(store,
                       "SELECT count(*) FROM heads"
                       " WHERE repo_id = ? AND number = ? AND instr(head, ?) = 1",
                       "lls", repo_id, number, prefix);
}

void poll_state_date(Store *store, gint64 repo_id, gint64 now_at, gint64 round)
{
    db_run(store,
           "UPDATE pull_snapshots INDEXED BY pull_snapshots_undated"
           " SET seen_at = max(? - 1000, updated_at), seen_round = ?"
           " WHERE repo_id = ? AND seen_at IS NULL",
           "lll", now_at, round, repo_id);
}

GArray *poll_state_changed_since(Store *store, gint64 repo_id, gint64 since_at, int limit)
{
    return db_ints(store,
                   "SELECT number FROM pull_snapshots WHERE repo_id = ? AND updated_at >= ?"
                   " ORDER BY updated_at DESC, number DESC LIMIT ?",
                   "lli", repo_id, since_at - since_at % 1000, limit);
}

char *poll_state_review_tag(Store *store, gint64 repo_id, gint64 number)
{
    return db_text(store, "SELECT tag FROM review_tags WHERE repo_id = ? AND number = ?", "ll",
                   repo_id, number);
}

void poll_state_set_review_tag(Store *store, gint64 repo_id, gint64 number, const char *tag)
{
    db_run(store, "INSERT OR REPLACE INTO review_tags VALUES (?, ?, ?)", "lls", repo_id, number,
           tag);
}

gboolean poll_state_has_new_failure(Store *store, gint64 repo_id, gint64 number, const char *head,
                                    const char *job, const char *pattern)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT label, length(CAST(label AS BLOB)) - name_length"
        " FROM findings JOIN names ON names.id = name_id WHERE verdict = 'new' AND job_id ="
        " (SELECT max(+jobs.id) FROM runs CROSS JOIN jobs ON run_id = runs.id"
        "  WHERE repo_id = ? AND pr = ? AND head = ? AND kind = 'pull' AND variant = ''"
        "  AND +name = ? AND jobs.state = 'failed')",
        "llss", repo_id, number, head, job);

    while (rows_next(rows)) {
        const char *label = rows_text(rows, 0);
        if (text_glob(pattern, label) || text_glob(pattern, label + rows_int(rows, 1)))
            return TRUE;
    }
    return FALSE;
}
