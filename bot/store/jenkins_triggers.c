/* The queue of triggers for Jenkins. */
#include "bot/store/jenkins_triggers.h"

#include "bot/store/db.h"

static void trigger_free(gpointer data)
{
    JenkinsTrigger *trigger = data;

    g_free(trigger->repo);
    g_free(trigger);
}

GPtrArray *jenkins_triggers_next(Store *store, gboolean dry_only)
{
    GPtrArray *triggers = g_ptr_array_new_with_free_func(trigger_free);
    /* Beside min(), SQLite takes the other columns from the row that has the minimum. */
    g_autoptr(Rows) rows =
        db_query(store,
                 "SELECT min(run_id), name, ended_ms, dry, tried, repo_id FROM notices"
                 " CROSS JOIN runs ON runs.id = run_id CROSS JOIN repos ON repos.id = repo_id"
                 " WHERE dry >= ? GROUP BY repo_id",
                 "i", dry_only);

    while (rows_next(rows)) {
        JenkinsTrigger *trigger = g_new(JenkinsTrigger, 1);
        *trigger = (JenkinsTrigger){.run_id = rows_int(rows, 0),
                                    .repo = rows_dup(rows, 1),
                                    .ended_ms = rows_int(rows, 2),
                                    .dry = rows_int(rows, 3),
                                    .tried = rows_int(rows, 4),
                                    .repo_id = rows_int(rows, 5)};
        g_ptr_array_add(triggers, trigger);
    }
    return triggers;
}

void jenkins_triggers_mark_tried(Store *store, gint64 run_id)
{
    db_run(store, "UPDATE notices SET tried = 1 WHERE run_id = ? AND NOT tried", "l", run_id);
}

void jenkins_triggers_remove(Store *store, gint64 run_id)
{
    db_run(store, "DELETE FROM notices WHERE run_id = ?", "l", run_id);
}

void jenkins_triggers_set_dry(Store *store, gboolean dry)
{
    store_meta_set(store, "notify.dry_run", dry ? "1" : NULL);
}
