/* The database's version. bot/store/schema/ is always the newest schema; migrations/ has two
 * scripts for each version that was released before it. All of a migration is one transaction. */
#include "bot/store/db.h"
#include "bot/store/internal.h"
#include "mpitally/util/embed.h"
#include "mpitally/util/error.h"

#define APPLICATION_ID 0x6d707479 /* "mpty" */

EMBED(schema_sql, "schema.sql");
EMBED(before_1, "bot/store/migrations/1-before.sql");
EMBED(after_1, "bot/store/migrations/1-after.sql");

/* Row N runs before and after the schema, and takes version N to the newest. */
static const struct {
    const char *before;
    const char *after;
} migrations[] = {{"", "INSERT INTO meta VALUES ('id', lower(hex(randomblob(5))))"},
                  {before_1, after_1}};

#define NEWEST ((int)G_N_ELEMENTS(migrations))

gboolean schema_is_old(int version)
{
    return version > 0 && version < NEWEST;
}

int schema_version(Store *store, GError **error)
{
    gint64 application = 0, version = 0, tables = 0;
    {
        g_autoptr(Rows) rows = db_query(store,
                                        "SELECT application_id, user_version,"
                                        " (SELECT count(*) FROM sqlite_master)"
                                        " FROM pragma_application_id, pragma_user_version",
                                        "");
        if (rows_next(rows)) {
            application = rows_int(rows, 0);
            version = rows_int(rows, 1);
            tables = rows_int(rows, 2);
        }
    }
    if (!store_check(store, error))
        return -1;
    if (tables == 0 && version == 0)
        return 0;
    if (application != APPLICATION_ID || version < 1)
        error_input(error, "%s is not mpitally's database", store->path);
    else if (version > NEWEST)
        error_input(error,
                    "%s has schema version %d, from a newer mpitally; this one knows version %d",
                    store->path, (int)version, NEWEST);
    else
        return (int)version;
    return -1;
}

gboolean schema_prepare(Store *store, GError **error)
{
    int version = schema_version(store, error);
    if (version < 0 || version == NEWEST)
        return version == NEWEST;

    /* Another process may have done it while this one waited for the lock. */
    store_begin(store);
    version = schema_version(store, error);
    if (version < 0) {
        store_rollback(store);
        return FALSE;
    }
    if (version < NEWEST) {
        store_script(store, migrations[version].before);
        store_script(store, schema_sql);
        store_script(store, migrations[version].after);
    }
    g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                             APPLICATION_ID, NEWEST);
    store_script(store, stamp);
    return store_commit(store, error);
}
