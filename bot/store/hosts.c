/* What has happened to hosts. */
#include "bot/store/hosts.h"

#include "bot/store/db.h"

HostState hosts_state(Store *store, const char *name)
{
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT drained, unhealthy_ms IS NOT NULL, unhealthy_ms, "
                                    "probe_ms FROM hosts WHERE name = ?",
                                    "s", name);

    if (!rows_next(rows))
        return (HostState){0};
    return (HostState){rows_int(rows, 0), rows_int(rows, 1), rows_int(rows, 2), rows_int(rows, 3)};
}

char *hosts_reason(Store *store, const char *name)
{
    return db_text(store, "SELECT reason FROM hosts WHERE name = ?", "s", name);
}

int hosts_slots_in_use(Store *store, const char *name)
{
    return (int)db_int(store, "SELECT count(*) FROM builds WHERE host = ? AND state != 'released'",
                       "s", name);
}

void hosts_set_unhealthy(Store *store, const char *name, const char *reason, gint64 now_ms,
                         gint64 probe_ms)
{
    db_run(store, "INSERT OR IGNORE INTO hosts (name) VALUES (?)", "s", name);
    db_run(store,
           "UPDATE hosts SET unhealthy_ms = coalesce(unhealthy_ms, ?), probe_ms = ?, reason = ?"
           " WHERE name = ?",
           "llss", now_ms, probe_ms, reason, name);
}

void hosts_set_healthy(Store *store, const char *name)
{
    db_run(store,
           "UPDATE hosts SET unhealthy_ms = NULL, probe_ms = NULL, reason = NULL WHERE name = ?",
           "s", name);
}

void hosts_set_drained(Store *store, const char *name, gboolean drained)
{
    db_run(store, "INSERT OR IGNORE INTO hosts (name) VALUES (?)", "s", name);
    db_run(store, "UPDATE hosts SET drained = ? WHERE name = ?", "is", drained, name);
}
