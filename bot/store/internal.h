/* The inside of a Store, for store.c, db.c, filesystem_check.c and schema.c. */
#pragma once

#include <sqlite3.h>

#include "bot/store/store.h"

#define BUSY_TIMEOUT_MS 60000

struct Store {
    sqlite3 *db;
    char *dir;
    char *path;
    GHashTable *statements; /* by the address of their text */
    GError *error;
    gboolean writing;
};

/* Keeps SQLite's latest error, unless an earlier one is kept. */
void store_fail(Store *store);
/* Runs statements that take no parameters. */
void store_script(Store *store, const char *sql);

/* Fails where dir is on a file system that is known to be a network's. */
gboolean filesystem_check_local(const char *dir, GError **error);

/* Makes the tables in an empty database, and brings an older one up to date. */
gboolean schema_prepare(Store *store, GError **error);
/* Whether that version needs a migration. */
gboolean schema_is_old(int version);
/* The database's version, 0 where it is empty; or -1, with error set, where it is not one for us.
 */
int schema_version(Store *store, GError **error);
