/* Commands that wait to be handled, and the record of those that were. */
#include "bot/store/inbox.h"

#include "bot/store/row_reader.h"

static const char *const outcome_names[] = {[OUTCOME_PENDING] = "pending",
                                            [OUTCOME_DONE] = "done",
                                            [OUTCOME_REFUSED] = "refused",
                                            [OUTCOME_IGNORED] = "ignored"};

static CommentNews compare_comment(Store *store, gint64 repo_id, InboxSource source,
                                   gint64 source_id, const char *digest, gint64 updated_at)
{
    g_autoptr(Rows) row = db_query(store,
                                   "SELECT digest IN ('', ?) OR updated_at > ? FROM handled"
                                   " WHERE repo_id = ? AND source = ? AND source_id = ?",
                                   "sllil", digest, updated_at, repo_id, source, source_id);
    if (!rows_next(row))
        return COMMENT_NEW;
    return rows_int(row, 0) ? COMMENT_KNOWN : COMMENT_EDITED;
}

CommentNews inbox_note_comment(Store *store, gint64 repo_id, InboxSource source, gint64 source_id,
                               const char *body, gint64 updated_at)
{
    g_autofree char *digest =
        body ? g_compute_checksum_for_string(G_CHECKSUM_SHA1, body, -1) : g_strdup("");
    CommentNews news = compare_comment(store, repo_id, source, source_id, digest, updated_at);

    if (news != COMMENT_KNOWN)
        db_run(store, "INSERT OR REPLACE INTO handled VALUES (?, ?, ?, ?, ?)", "lilsl", repo_id,
               source, source_id, digest, updated_at);
    return news;
}

void inbox_withdraw(Store *store, const InboxItem *item)
{
    db_run(store,
           "DELETE FROM inbox WHERE repo_id = ? AND number = ? AND source = ? AND source_id = ?"
           " AND NOT done",
           "llil", item->repo_id, item->number, item->source, item->source_id);
}

void inbox_add(Store *store, const InboxItem *item)
{
    /* What replaces an item is no newer than it: an approval may rest on when it first came. */
    gint64 id = db_insert(
        store,
        "INSERT INTO inbox (repo_id, number, source, source_id, author, by_bot, body, head,"
        " created_at, edited, round, polled_at)"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, coalesce(min(round), ?11),"
        " coalesce(min(polled_at), ?12) FROM inbox"
        " WHERE repo_id = ?1 AND number = ?2 AND source = ?3 AND source_id = ?4",
        "llilsisslill", item->repo_id, item->number, item->source, item->source_id, item->author,
        item->by_bot, item->body, item->head, item->created_at, item->edited, item->round,
        item->polled_at);

    db_run(store,
           "DELETE FROM inbox WHERE repo_id = ? AND number = ? AND source = ? AND source_id = ?"
           " AND NOT done AND id != ?",
           "llill", item->repo_id, item->number, item->source, item->source_id, id);
}

GArray *inbox_waiting(Store *store, gint64 repo_id)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_autoptr(GHashTable) queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT id, number || ' ' || coalesce(author, ' ' || id)"
                                    " FROM inbox WHERE repo_id = ? AND NOT done"
                                    " ORDER BY created_at, id",
                                    "l", repo_id);

    while (rows_next(rows)) {
        gint64 id = rows_int(rows, 0);
        if (g_hash_table_add(queues, rows_dup(rows, 1)))
            g_array_append_val(ids, id);
    }
    return ids;
}

DEFINE_ROW_READER(read_item, InboxItem, FIELD(id), FIELD(repo_id), FIELD(number), FIELD(source),
                  FIELD(source_id), FIELD(author), FIELD(by_bot), FIELD(body), FIELD(head),
                  FIELD(created_at), FIELD(edited), FIELD(round), FIELD(polled_at))

InboxItem *inbox_load(Store *store, gint64 id)
{
    Rows *rows =
        db_query(store,
                 "SELECT id, repo_id, number, source, source_id, author, by_bot, body, head,"
                 " created_at, edited, round, polled_at FROM inbox WHERE id = ? AND NOT done",
                 "l", id);
    return rows_first(rows, read_item);
}

void inbox_set_error(Store *store, gint64 id, const char *error, gint64 now_ms)
{
    db_run(store, "UPDATE inbox SET error = ?, error_ms = ? WHERE id = ?", "sll", error, now_ms,
           id);
}

void inbox_finish(Store *store, gint64 id)
{
    db_run(store, "UPDATE inbox SET done = 1, body = '', error = NULL WHERE id = ?", "l", id);
    db_run(store,
           "DELETE FROM inbox WHERE id = ?1"
           " AND NOT EXISTS (SELECT 1 FROM commands WHERE inbox_id = ?1)",
           "l", id);
}

gint64 inbox_record(Store *store, const InboxItem *item, const char *text, const char *meaning,
                    CommandOutcome outcome, const char *detail, gint64 now_ms)
{
    return db_insert(store,
                     "INSERT INTO commands (inbox_id, text, meaning, outcome, detail, at_ms)"
                     " VALUES (?, ?, ?, ?, ?, ?)",
                     "lssssl", item->id, text, meaning, outcome_names[outcome], detail, now_ms);
}

void inbox_set_run(Store *store, gint64 command_id, gint64 run_id)
{
    db_run(store, "UPDATE commands SET run_id = ? WHERE id = ?", "nl", run_id, command_id);
}

void inbox_settle(Store *store, gint64 command_id, CommandOutcome outcome, const char *detail)
{
    db_run(store,
           "UPDATE commands SET outcome = ?, detail = coalesce(?, detail)"
           " WHERE id = ? AND outcome = 'pending'",
           "ssl", outcome_names[outcome], detail, command_id);
}

gboolean inbox_has_meaning(Store *store, const InboxItem *item, const char *meaning)
{
    return db_int(store,
                  "SELECT 1 FROM inbox JOIN commands ON inbox_id = inbox.id WHERE repo_id = ?"
                  " AND number = ? AND source = ? AND source_id = ? AND meaning = ?",
                  "llils", item->repo_id, item->number, item->source, item->source_id,
                  meaning) != 0;
}

gboolean inbox_was_said(Store *store, const InboxItem *item, const char *what)
{
    return db_int(store,
                  "SELECT 1 FROM said WHERE repo_id = ? AND number = ? AND what = ? AND dry <= ?",
                  "llsi", item->repo_id, item->number, what, item->dry) != 0;
}

void inbox_set_said(Store *store, const InboxItem *item, const char *what)
{
    db_run(store, "INSERT OR IGNORE INTO said VALUES (?, ?, ?, ?)", "llsi", item->repo_id,
           item->number, what, item->dry);
}

DEFINE_ROW_READER(read_record, CommandRecord, FIELD(at_ms), FIELD(who), FIELD(text), FIELD(outcome),
                  FIELD(detail), FIELD(run_id))

GPtrArray *inbox_records(Store *store, gint64 repo_id, gint64 number)
{
    Rows *rows = db_query(
        store,
        "SELECT at_ms, author, text, outcome, detail, run_id, 0 AS waits, commands.id AS place"
        " FROM inbox JOIN commands ON inbox_id = inbox.id WHERE repo_id = ?1 AND number = ?2"
        " UNION ALL SELECT error_ms, author,"
        " CASE source WHEN ?3 THEN '(' || body || ')' ELSE substr(body, 1, 100) END,"
        " 'pending', error, NULL, 1, id FROM inbox"
        " WHERE repo_id = ?1 AND number = ?2 AND error IS NOT NULL AND source <= ?3"
        " ORDER BY waits, place",
        "lli", repo_id, number, INBOX_HEAD);
    return rows_all(rows, read_record, g_free);
}
