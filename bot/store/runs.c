/* Reads and changes runs. */
#include "bot/store/runs.h"

#include "bot/store/published.h"
#include "bot/store/row_reader.h"

#define SELECT_RUNS                                                                                \
    "SELECT runs.id, runs.repo_id, name, clone_url, kind, subject, pr, branch, runs.head, base,"   \
    " merged, resolved, source_dir, requester, comment, cancel, created_ms,"                       \
    " coalesce((SELECT queue_branch FROM queue_entries WHERE run_id = runs.id), head_ref),"        \
    " CASE subject WHEN 'queue_entry' THEN clone_url ELSE head_clone_url END,"                     \
    " url, title, author FROM runs JOIN repos ON repos.id = runs.repo_id"                          \
    " LEFT JOIN pulls ON pulls.repo_id = runs.repo_id AND number = pr"
#define BUSY_RUNS                                                                                  \
    " FROM (SELECT id FROM runs INDEXED BY runs_open WHERE ended_ms IS NULL UNION ALL"             \
    "  SELECT run_id FROM builds JOIN jobs ON jobs.id = job_id WHERE builds.state != 'released')"  \
    " AS busy CROSS JOIN runs USING (id)"

DEFINE_RECORD_READER(read_run, Run, FIELD(id), FIELD(repo_id), FIELD(repo), FIELD(clone_url),
                     NAMED_FIELD(kind, run_kind_parse), NAMED_FIELD(subject, subject_parse),
                     FIELD(pr), FIELD(branch), FIELD(head), FIELD(base), FIELD(merged),
                     FIELD(resolved), FIELD(source_dir), FIELD(requester), FIELD(comment),
                     FIELD(cancel), FIELD(created_ms), FIELD(head_ref), FIELD(head_clone_url),
                     FIELD(url), FIELD(title), FIELD(author))

Run *runs_load(Store *store, gint64 id)
{
    return rows_first(db_query(store, SELECT_RUNS " WHERE runs.id = ?", "l", id), read_run);
}

GPtrArray *runs_due(Store *store)
{
    Rows *rows =
        db_query(store,
                 SELECT_RUNS " WHERE runs.id IN (SELECT id FROM runs INDEXED BY runs_due"
                             " WHERE ended_ms IS NULL AND (cancel IS NOT NULL OR merged IS NULL))"
                             " ORDER BY runs.id",
                 "");
    return rows_all(rows, read_run, (GDestroyNotify)run_free);
}

GArray *runs_open_local(Store *store)
{
    return db_ints(store, "SELECT DISTINCT id" BUSY_RUNS " WHERE kind = 'local'", "");
}

gboolean runs_is_busy(Store *store, gint64 run_id)
{
    return db_int(store, "SELECT 1" BUSY_RUNS " WHERE id = ?1 OR ?1 = 0 AND kind != 'local'", "l",
                  run_id) != 0;
}

void runs_touch(Store *store, gint64 run_id)
{
    g_autoptr(Rows) run =
        db_query(store, "SELECT repo_id, pr, subject FROM runs WHERE id = ?", "l", run_id);

    if (!rows_next(run))
        return;
    Subject subject = subject_parse(rows_text(run, 2));
    if (subject_policy(subject)->has_own_statuses)
        published_touch(store, rows_int(run, 0), subject, run_id);
    if (rows_int(run, 1))
        published_touch(store, rows_int(run, 0), SUBJECT_PULL, rows_int(run, 1));
}

/* Only the front is told, to spare the forge's budget. */
void runs_touch_queue(Store *store)
{
    g_autoptr(GArray) ids = db_ints(
        store,
        "SELECT run_id FROM builds CROSS JOIN jobs ON jobs.id = job_id"
        " CROSS JOIN runs ON runs.id = run_id WHERE builds.state != 'released' AND host IS NULL"
        " AND side = 'head' GROUP BY run_id ORDER BY " DB_RUN_TURN " LIMIT 20",
        "");

    for (guint i = 0; i < ids->len; i++)
        runs_touch(store, g_array_index(ids, gint64, i));
}

void runs_set_commits(Store *store, gint64 run_id, const cJSON *resolved)
{
    g_autofree char *text = json_print(resolved);

    db_run(
        store,
        "UPDATE runs SET head = coalesce(head, ?), base = ?, merged = ?, resolved = ? WHERE id = ?",
        "ssssl", json_string(resolved, "head"), json_string(resolved, "base"),
        json_string(resolved, "commit"), text, run_id);
    runs_touch(store, run_id);
}

void runs_add_message(Store *store, gint64 run_id, const char *line)
{
    db_run(store, "UPDATE runs SET message = coalesce(message || char(10), '') || ? WHERE id = ?",
           "sl", line, run_id);
}

void runs_take_turn(Store *store, gint64 run_id, gint64 now_ms)
{
    db_run(store,
           "UPDATE runs SET turn_ms = ?2 WHERE id IN (SELECT ?1 UNION SELECT other.id"
           " FROM runs AS own CROSS JOIN runs AS other USING (repo_id, pr)"
           " WHERE own.id = ?1 AND other.ended_ms IS NULL)",
           "ll", run_id, now_ms);
}

void runs_set_state(Store *store, gint64 run_id, JobState state, gint64 now_ms)
{
    g_autofree char *from = db_text(store, "SELECT state FROM runs WHERE id = ?", "l", run_id);
    gboolean open = job_state_is_open(state);

    if (g_strcmp0(from, job_state_name(state)) == 0)
        return;
    if (!job_state_may_become(job_state_parse(from), state))
        db_refuse_step(store, "run", run_id, from, job_state_name(state));
    db_run(store,
           "UPDATE runs SET state = ?, started_ms = coalesce(started_ms, ?), ended_ms = ? WHERE id "
           "= ?",
           "snnl", job_state_name(state), open ? now_ms : 0, open ? 0 : now_ms, run_id);
    runs_touch(store, run_id);
}
