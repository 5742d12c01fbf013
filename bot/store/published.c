/* The publisher's records. */
#include "bot/store/published.h"

#include "bot/store/db.h"

static void dirty_pull_free(gpointer data)
{
    DirtyPull *pull = data;

    g_free(pull->repo);
    g_free(pull->head);
    g_free(pull);
}

GPtrArray *published_dirty(Store *store, gboolean dry)
{
    GPtrArray *pulls = g_ptr_array_new_with_free_func(dirty_pull_free);
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT p.repo_id, r.name, p.number, p.revision, p.head, p.open, u.id"
        " FROM unsent u CROSS JOIN pulls p ON p.repo_id = u.repo_id AND p.number = u.number"
        " JOIN repos r ON r.id = p.repo_id WHERE u.dry = ? ORDER BY u.id",
        "i", dry);

    while (rows_next(rows)) {
        DirtyPull *pull = g_new(DirtyPull, 1);
        *pull = (DirtyPull){.repo_id = rows_int(rows, 0),
                            .repo = rows_dup(rows, 1),
                            .number = rows_int(rows, 2),
                            .revision = rows_int(rows, 3),
                            .head = rows_dup(rows, 4),
                            .open = rows_int(rows, 5) != 0,
                            .turn = rows_int(rows, 6)};
        g_ptr_array_add(pulls, pull);
    }
    return pulls;
}

void published_mark_clean(Store *store, gboolean dry, const DirtyPull *pull)
{
    /* What is really sent is no longer anything that a dry run would send. */
    db_run(store,
           "DELETE FROM unsent WHERE dry IN (?1, 1) AND repo_id = ?2 AND number = ?3"
           " AND ?4 = (SELECT revision FROM pulls WHERE repo_id = ?2 AND number = ?3)",
           "illl", dry, pull->repo_id, pull->number, pull->revision);
}

Published *published_get(Store *store, gboolean dry, gint64 repo_id, const char *place,
                         PublishedKind kind, const char *name)
{
    Published *sent = g_new(Published, 1);
    g_autoptr(Rows) rows = db_query(
        store,
        "SELECT state, digest, doubt, was_green, writes, sent_ms, forge_id, job_id, external_id,"
        " annotations FROM sent"
        " WHERE dry = ? AND repo_id = ? AND place = ? AND kind = ? AND name = ?",
        "ilsis", dry, repo_id, place, (int)kind, name);

    if (rows_next(rows))
        *sent = (Published){.state = status_state_parse(rows_text(rows, 0)),
                            .digest = rows_dup(rows, 1),
                            .unconfirmed = rows_int(rows, 2) != 0,
                            .was_green = rows_int(rows, 3) != 0,
                            .writes = (int)rows_int(rows, 4),
                            .sent_ms = rows_int(rows, 5),
                            .forge_id = rows_int(rows, 6),
                            .job_id = rows_int(rows, 7),
                            .external_id = rows_dup(rows, 8),
                            .annotations = (guint)rows_int(rows, 9)};
    else
        *sent = (Published){.digest = g_strdup("")};
    sent->place = g_strdup(place);
    sent->kind = kind;
    sent->name = g_strdup(name);
    return sent;
}

void published_put(Store *store, gboolean dry, const DirtyPull *pull, const Published *sent)
{
    db_run(store,
           "INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           "ilsislssiiilllsi", dry, pull->repo_id, sent->place, (int)sent->kind, sent->name,
           pull->number, status_state_name(sent->state), sent->digest, sent->unconfirmed,
           sent->was_green, sent->writes, sent->sent_ms, sent->forge_id, sent->job_id,
           sent->external_id, (int)sent->annotations);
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

GStrv published_pending_heads(Store *store, gboolean dry, const DirtyPull *pull)
{
    return db_strv(
        store,
        "SELECT DISTINCT place FROM sent INDEXED BY sent_unsettled"
        " WHERE dry = ?1 AND repo_id = ?2 AND (state = 'pending' OR doubt)"
        " AND kind != ?5 AND place IS NOT ?4"
        " AND (pr = ?3 OR place IN (SELECT head FROM runs WHERE repo_id = ?2 AND pr = ?3))",
        "illsi", dry, pull->repo_id, pull->number, pull->head, (int)PUBLISHED_COMMENT);
}

GStrv published_pending_contexts(Store *store, gboolean dry, gint64 repo_id, const char *sha)
{
    return db_strv(store,
                   "SELECT DISTINCT name FROM sent WHERE dry = ? AND repo_id = ? AND place = ?"
                   " AND (state = 'pending' OR doubt)",
                   "ils", dry, repo_id, sha);
}

gboolean published_commit_is_shared(Store *store, const DirtyPull *pull, const char *sha)
{
    return db_int(store,
                  "SELECT 1 FROM runs INDEXED BY runs_by_head"
                  " WHERE repo_id = ? AND head = ? AND pr != ?",
                  "lsl", pull->repo_id, sha, pull->number) != 0;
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
