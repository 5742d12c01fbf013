/* The outbox's table: writes to the forge that happen once. */
#include "bot/store/outbox.h"

#include "bot/store/row_reader.h"

#define HOUR_MS ((gint64)3600 * 1000)

void queued_write_add(Store *store, const InboxItem *item, const Write *write, gint64 command_id,
                      gboolean trusted, gint64 now_ms)
{
    db_run(store, "DELETE FROM outbox WHERE done AND abs(created_ms - ?) > ?", "ll", now_ms,
           HOUR_MS);
    db_run(store,
           "INSERT INTO outbox (inbox_id, kind, command_id, text, present, trusted, dry,"
           " created_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
           "linsiiil", item->id, write->kind, command_id, write->text, write->present, trusted,
           item->dry, now_ms);
}

RecentWrites queued_writes_recent(Store *store, const InboxItem *item, gboolean trusted,
                                  const char *reply, gint64 now_ms)
{
    g_autoptr(Rows) row =
        db_query(store,
                 "SELECT sum(own AND trusted = ?2), sum(NOT trusted), sum(own AND here),"
                 " sum(own AND here AND text = ?3) FROM (SELECT trusted, text, author IS ?1 AS own,"
                 "  kind = ?4 AND repo_id = ?5 AND number = ?6 AS here"
                 "  FROM outbox JOIN inbox ON inbox.id = inbox_id WHERE abs(created_ms - ?7) <= ?8"
                 "  AND dry = ?9)",
                 "sisilllli", item->author, trusted, reply, WRITE_REPLY, item->repo_id,
                 item->number, now_ms, HOUR_MS, item->dry);

    if (!rows_next(row))
        return (RecentWrites){0};
    return (RecentWrites){(int)rows_int(row, 0), (int)rows_int(row, 1), (int)rows_int(row, 2),
                          (int)rows_int(row, 3)};
}

DEFINE_ROW_READER(read_write, QueuedWrite, FIELD(write.kind), FIELD(write.text),
                  FIELD(write.present), FIELD(id), FIELD(repo), FIELD(number), FIELD(inbox_id),
                  FIELD(source), FIELD(source_id), FIELD(command_id), FIELD(command_text),
                  FIELD(attempted), FIELD(created_ms))

GPtrArray *queued_writes_ready(Store *store, gboolean dry)
{
    Rows *rows = db_query(
        store,
        "SELECT w.kind, w.text, w.present, w.id, repos.name, i.number, i.id, i.source, i.source_id,"
        " w.command_id, commands.text, w.attempted, w.created_ms"
        " FROM outbox w JOIN inbox i ON i.id = w.inbox_id JOIN repos ON repos.id = i.repo_id"
        " LEFT JOIN commands ON commands.id = w.command_id"
        " WHERE NOT w.done AND w.dry = ?1"
        " AND NOT EXISTS (SELECT 1 FROM outbox e JOIN inbox j ON j.id = e.inbox_id"
        "  WHERE NOT e.done AND e.dry = ?1 AND e.id < w.id AND e.command_id IS NOT NULL"
        "  AND j.repo_id = i.repo_id AND j.number = i.number"
        "  AND (e.kind = w.kind OR w.command_id IS NULL AND j.id = i.id))"
        " ORDER BY w.id",
        "i", dry);
    return rows_all(rows, read_write, g_free);
}

void queued_write_set_attempted(Store *store, gint64 id, gboolean attempted)
{
    db_run(store, "UPDATE outbox SET attempted = ? WHERE id = ?", "il", attempted, id);
}

void queued_write_finish(Store *store, const QueuedWrite *queued)
{
    db_run(store, "UPDATE outbox SET done = 1 WHERE id = ?", "l", queued->id);
    if (queued->command_id &&
        !db_int(store, "SELECT 1 FROM outbox WHERE NOT done AND command_id = ?", "l",
                queued->command_id))
        inbox_settle(store, queued->command_id, OUTCOME_DONE, NULL);
}

void queued_write_add_to_reply(Store *store, const QueuedWrite *change, const char *line)
{
    if (db_run(store, "UPDATE outbox SET text = ? || text WHERE inbox_id = ? AND kind = ?", "sli",
               line, change->inbox_id, WRITE_REPLY) > 0)
        return;
    db_run(store,
           "INSERT INTO outbox (inbox_id, kind, text, present, trusted, created_ms)"
           " SELECT id, ?, ?, 1, 1, ? FROM inbox WHERE id = ? AND NOT by_bot",
           "isll", WRITE_REPLY, line, change->created_ms, change->inbox_id);
}

gboolean queued_write_had_success(Store *store, const QueuedWrite *queued)
{
    return db_int(store, "SELECT 1 FROM commands WHERE inbox_id = ? AND outcome = 'done'", "l",
                  queued->inbox_id) != 0;
}

void queued_write_note_milestone(Store *store, const QueuedWrite *queued)
{
    db_run(store,
           "UPDATE pulls SET milestone = ?"
           " WHERE (repo_id, number) = (SELECT repo_id, number FROM inbox WHERE id = ?)",
           "sl", queued->write.text, queued->inbox_id);
}
