/* The local forge's tables. */
#include "bot/store/local_forge.h"

#include "bot/store/row_reader.h"

gint64 local_forge_last_ms(Store *store)
{
    return db_int(store, "SELECT value FROM meta WHERE key = 'embedded.last_ms'", "");
}

gint64 local_forge_tick(Store *store, gint64 now_ms)
{
    gint64 next_ms = local_forge_last_ms(store) + 1;

    next_ms = MAX(next_ms, now_ms);
    db_run(store, "INSERT OR REPLACE INTO meta VALUES ('embedded.last_ms', ?)", "l", next_ms);
    return next_ms;
}

DEFINE_ROW_READER(read_pull, LocalPull, FIELD(number), FIELD(branch), FIELD(base), FIELD(head),
                  FIELD(open), FIELD(author), FIELD(created_ms), FIELD(updated_ms))

GPtrArray *local_forge_pulls(Store *store, gint64 repo_id, gint64 number, const char *branch)
{
    Rows *rows = db_query(store,
                          "SELECT number, branch, base, head, open, author, created_ms, updated_ms"
                          " FROM local_pulls WHERE repo_id = ?1 AND number BETWEEN ?2 AND ?3"
                          " AND (?4 IS NULL OR branch = ?4) ORDER BY updated_ms DESC",
                          "llls", repo_id, number, number ? number : G_MAXINT64, branch);
    return rows_all(rows, read_pull, g_free);
}

gint64 local_forge_put_pull(Store *store, gint64 repo_id, const LocalPull *pull)
{
    if (!db_run(store,
                "UPDATE local_pulls SET base = ?, head = ?, open = ?, updated_ms = ?"
                " WHERE repo_id = ? AND branch = ?",
                "ssills", pull->base, pull->head, pull->open, pull->updated_ms, repo_id,
                pull->branch))
        /* Past the numbers that `import` has used, too. */
        db_run(store,
               "INSERT INTO local_pulls SELECT ?1, 1 + max("
               " (SELECT coalesce(max(number), 0) FROM local_pulls WHERE repo_id = ?1),"
               " (SELECT coalesce(max(number), 0) FROM pulls WHERE repo_id = ?1)),"
               " ?2, ?3, ?4, ?5, ?6, ?7, ?7",
               "lsssisl", repo_id, pull->branch, pull->base, pull->head, pull->open, pull->author,
               pull->updated_ms);
    return db_int(store, "SELECT number FROM local_pulls WHERE repo_id = ? AND branch = ?", "ls",
                  repo_id, pull->branch);
}

#define COMMENTS "SELECT id, number, author, body, head, created_ms, updated_ms FROM local_comments"

DEFINE_ROW_READER(read_comment, LocalComment, FIELD(id), FIELD(number), FIELD(author), FIELD(body),
                  FIELD(head), FIELD(created_ms), FIELD(updated_ms))

GPtrArray *local_forge_comments(Store *store, gint64 repo_id, gint64 number, gint64 since_ms)
{
    Rows *rows = db_query(store,
                          number ? COMMENTS " WHERE repo_id = ? AND number = ? ORDER BY id"
                                 : COMMENTS " WHERE repo_id = ? AND updated_ms >= ? ORDER BY id",
                          "ll", repo_id, number ? number : since_ms);
    return rows_all(rows, read_comment, g_free);
}

gint64 local_forge_add_comment(Store *store, gint64 repo_id, const LocalComment *comment)
{
    return db_insert(store, "INSERT INTO local_comments VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?6)",
                     "llsssl", repo_id, comment->number, comment->author, comment->body,
                     comment->head, comment->created_ms);
}

gboolean local_forge_edit_comment(Store *store, gint64 id, const char *body, gint64 now_ms)
{
    return db_run(store, "UPDATE local_comments SET body = ?, updated_ms = ? WHERE id = ?", "sll",
                  body, now_ms, id) > 0;
}

GStrv local_forge_marks(Store *store, gint64 repo_id, gint64 number, const char *kind)
{
    return db_strv(store,
                   "SELECT value FROM local_marks WHERE repo_id = ? AND number = ? AND kind = ?"
                   " ORDER BY value",
                   "lls", repo_id, number, kind);
}

void local_forge_set_mark(Store *store, gint64 repo_id, gint64 number, const char *kind,
                          const char *value, gboolean present)
{
    db_run(store,
           present ? "INSERT OR IGNORE INTO local_marks VALUES (?, ?, ?, ?)"
                   : "DELETE FROM local_marks WHERE repo_id = ? AND number = ? AND kind = ?"
                     " AND value = coalesce(?, value)",
           "llss", repo_id, number, kind, value);
}

DEFINE_ROW_READER(read_status, LocalStatus, FIELD(context), FIELD(state), FIELD(description),
                  FIELD(url))

GPtrArray *local_forge_statuses(Store *store, gint64 repo_id, const char *sha)
{
    Rows *rows = db_query(store,
                          "SELECT context, state, description, url FROM local_statuses"
                          " WHERE repo_id = ? AND sha = ? ORDER BY context",
                          "ls", repo_id, sha);
    return rows_all(rows, read_status, g_free);
}

void local_forge_put_status(Store *store, gint64 repo_id, const char *sha,
                            const LocalStatus *status)
{
    db_run(store, "INSERT OR REPLACE INTO local_statuses VALUES (?, ?, ?, ?, ?, ?)", "lsssss",
           repo_id, sha, status->context, status->state, status->description, status->url);
}
