/* The queue of triggers for Jenkins. */
#include "bot/store/jenkins_triggers.h"

#include "bot/store/row_reader.h"

DEFINE_ROW_READER(read_trigger, JenkinsTrigger, FIELD(run_id), FIELD(repo), FIELD(ended_ms),
                  FIELD(dry), FIELD(tried), FIELD(repo_id))

GPtrArray *jenkins_triggers_next(Store *store, gboolean dry_only)
{
    /* Beside min(), SQLite takes the other columns from the row that has the minimum. */
    Rows *rows =
        db_query(store,
                 "SELECT min(run_id), name, ended_ms, dry, tried, repo_id FROM jenkins_triggers"
                 " CROSS JOIN runs ON runs.id = run_id CROSS JOIN repos ON repos.id = repo_id"
                 " WHERE dry >= ? GROUP BY repo_id",
                 "i", dry_only);
    return rows_all(rows, read_trigger, g_free);
}

void jenkins_triggers_mark_tried(Store *store, gint64 run_id)
{
    db_run(store, "UPDATE jenkins_triggers SET tried = 1 WHERE run_id = ? AND NOT tried", "l",
           run_id);
}

void jenkins_triggers_remove(Store *store, gint64 run_id)
{
    db_run(store, "DELETE FROM jenkins_triggers WHERE run_id = ?", "l", run_id);
}

void jenkins_triggers_set_dry(Store *store, gboolean dry)
{
    store_meta_set(store, "notify.dry_run", dry ? "1" : NULL);
}
