/* The publisher's records. */
#include "bot/store/published.h"

#include "bot/store/row_reader.h"

void published_touch(Store *store, gint64 repo_id, Subject subject, gint64 id)
{
    db_run(store,
           "INSERT INTO unpublished (dry, repo_id, subject, subject_id) VALUES (0, ?1, ?2, ?3), "
           "(1, ?1, ?2, ?3)"
           " ON CONFLICT (dry, repo_id, subject, subject_id) DO UPDATE SET revision = revision + 1",
           "lsl", repo_id, subject_name(subject), id);
}

void published_touch_all(Store *store)
{
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT repo_id, number FROM pulls WHERE open"
        " AND EXISTS (SELECT 1 FROM runs WHERE runs.repo_id = pulls.repo_id AND pr = number)",
        "");

    while (rows_next(rows))
        published_touch(store, rows_int(rows, 0), SUBJECT_PULL, rows_int(rows, 1));
}

DEFINE_ROW_READER(read_dirty, DirtySubject, FIELD(turn), FIELD(revision), FIELD(repo_id),
                  FIELD(repo), FIELD(kind), FIELD(id), FIELD(pr), FIELD(head), FIELD(open))

GPtrArray *published_dirty(Store *store, gboolean dry)
{
    Rows *rows = db_query(
        store,
        "SELECT u.id, revision, u.repo_id, name, u.subject, subject_id, coalesce(number, pr),"
        " coalesce(p.head, r.head), coalesce(open, cancel IS NULL)"
        " FROM unpublished u CROSS JOIN repos ON repos.id = u.repo_id"
        " LEFT JOIN pulls p ON u.subject = 'pull' AND p.repo_id = u.repo_id AND number = subject_id"
        " LEFT JOIN runs r ON u.subject != 'pull' AND r.id = subject_id WHERE dry = ? ORDER BY "
        "u.id",
        "i", dry);
    return rows_all(rows, read_dirty, g_free);
}

void published_mark_clean(Store *store, const DirtySubject *subject)
{
    /* What is really sent is no longer anything that a dry run would send. */
    db_run(store,
           "DELETE FROM unpublished WHERE dry >= (SELECT dry FROM unpublished WHERE id = ? AND "
           "revision = ?)"
           " AND repo_id = ? AND subject = ? AND subject_id = ?",
           "lllsl", subject->turn, subject->revision, subject->repo_id, subject->kind, subject->id);
}

DEFINE_RECORD_READER(read_published, Published, NAMED_FIELD(state, status_state_parse),
                     FIELD(digest), FIELD(unconfirmed), FIELD(was_green), FIELD(writes),
                     FIELD(sent_ms), FIELD(forge_id), FIELD(job_id), FIELD(external_id),
                     FIELD(annotations))

Published *published_get(Store *store, gboolean dry, gint64 repo_id, const char *place,
                         PublishedKind kind, const char *name)
{
    Rows *rows = db_query(store,
                          "SELECT state, digest, unconfirmed, was_green, writes, sent_ms, forge_id,"
                          " job_id, external_id, annotations FROM published"
                          " WHERE dry = ? AND repo_id = ? AND place = ? AND kind = ? AND name = ?",
                          "ilsis", dry, repo_id, place, (int)kind, name);
    Published *sent = rows_first(rows, read_published);

    if (!sent) {
        sent = g_new0(Published, 1);
        sent->digest = g_strdup("");
    }
    sent->place = g_strdup(place);
    sent->kind = kind;
    sent->name = g_strdup(name);
    return sent;
}

void published_put(Store *store, gboolean dry, const DirtySubject *subject, const Published *sent)
{
    db_run(store,
           "INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
           "?, ?)",
           "ilsisslssiiilllsi", dry, subject->repo_id, sent->place, (int)sent->kind, sent->name,
           subject->kind, subject->id, status_state_name(sent->state), sent->digest,
           sent->unconfirmed, sent->was_green, sent->writes, sent->sent_ms, sent->forge_id,
           sent->job_id, sent->external_id, (int)sent->annotations);
}

void published_free(Published *sent)
{
    if (!sent)
        return;
    g_free(sent->place);
    g_free(sent->name);
    g_free(sent->digest);
    g_free(sent->external_id);
    g_free(sent);
}

GStrv published_pending_heads(Store *store, gboolean dry, const DirtySubject *subject)
{
    return db_strv(store,
                   "SELECT DISTINCT place FROM published INDEXED BY published_pending"
                   " WHERE dry = ?1 AND repo_id = ?2 AND (state = 'pending' OR unconfirmed)"
                   " AND kind != ?5 AND place IS NOT ?4 AND (subject = ?6 AND subject_id = ?3"
                   " OR ?6 = 'pull' AND place IN (SELECT head FROM heads"
                   " WHERE repo_id = ?2 AND number = ?3))",
                   "illsis", dry, subject->repo_id, subject->id, subject->head,
                   (int)PUBLISHED_COMMENT, subject->kind);
}

GStrv published_pending_contexts(Store *store, gboolean dry, gint64 repo_id, const char *sha)
{
    return db_strv(store,
                   "SELECT DISTINCT name FROM published WHERE dry = ? AND repo_id = ? AND place = ?"
                   " AND (state = 'pending' OR unconfirmed)",
                   "ils", dry, repo_id, sha);
}

gboolean published_commit_is_shared(Store *store, const DirtySubject *subject, const char *sha)
{
    return db_int(
               store,
               "SELECT 1 FROM runs INDEXED BY runs_by_head"
               " WHERE repo_id = ?1 AND head = ?2 AND pr NOT NULL AND (pr != ?3 OR subject != ?4)"
               " UNION ALL SELECT 1 FROM pulls INDEXED BY pulls_open_by_head"
               " WHERE repo_id = ?1 AND head = ?2 AND open AND number != ?3",
               "lsls", subject->repo_id, sha, subject->pr, subject->kind) != 0;
}

GArray *published_write_times(Store *store, gint64 from_ms, gint64 to_ms)
{
    return db_ints(store, "SELECT ms FROM write_times WHERE ms BETWEEN ? AND ? ORDER BY ms", "ll",
                   from_ms, to_ms);
}

void published_add_write_time(Store *store, gint64 now_ms, gint64 keep_ms)
{
    db_run(store, "DELETE FROM write_times WHERE abs(ms - ?) > ?", "ll", now_ms, keep_ms);
    db_run(store, "INSERT INTO write_times VALUES (?)", "l", now_ms);
}
