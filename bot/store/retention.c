/* Ages for gc. */
#include "bot/store/retention.h"

#include "bot/store/db.h"

gint64 retention_run_over_ms(Store *store, gint64 run_id)
{
    return db_int(
        store,
        "SELECT coalesce((SELECT coalesce(ended_ms, 0) * (NOT EXISTS (SELECT 1 FROM jobs"
        "  JOIN builds ON job_id = jobs.id WHERE run_id = ?1 AND +builds.state != 'released'))"
        " FROM runs WHERE id = ?1), -1)",
        "l", run_id);
}

gint64 retention_oldest_open_ms(Store *store)
{
    return db_int(store, "SELECT coalesce(min(created_ms), ?) FROM runs WHERE ended_ms IS NULL",
                  "l", G_MAXINT64);
}

gint64 retention_host_used_ms(Store *store, const char *host)
{
    return db_int(store,
                  "SELECT coalesce((SELECT ?1 FROM builds WHERE host = ?2 AND state != 'released'),"
                  " (SELECT ended_ms FROM builds WHERE host = ?2 ORDER BY id DESC LIMIT 1))",
                  "ls", G_MAXINT64, host);
}
