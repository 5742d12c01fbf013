/* The state: one SQLite database and the folders beside it. A Store is one connection, for one
 * thread.
 *
 * Errors are sticky. After a call fails, later ones do nothing and find nothing, until store_commit
 * or store_check reports the failure. So check before acting on anything that was read: an empty
 * answer may be a failure, and must never become a pass. */
#pragma once

#include <glib.h>

typedef struct Store Store;

typedef enum {
    STORE_CREATE, /* makes the folder and the database where they are absent */
    STORE_READ,   /* changes nothing; where there is no state yet, it is empty */
    STORE_VERIFY, /* as STORE_CREATE, after reading every page for damage: slow on a large state */
} StoreMode;

/* Refuses, untouched, a database that is damaged, newer than this program, or on a network file
 * system. */
Store *store_open(const char *state_dir, StoreMode mode, GError **error);
/* Accepts NULL. */
void store_close(Store *store);
/* Borrowed. */
const char *store_dir(const Store *store);
/* The caller frees these. */
char *store_run_dir(const Store *store, gint64 run_id);
char *store_build_dir(const Store *store, gint64 run_id, gint64 build_id);

/* Starts a transaction: for writing or, with store_begin_read, for one consistent view. Never keep
 * a writing one open across a network call. They do not nest. */
void store_begin(Store *store);
void store_begin_read(Store *store);
/* Call this between the transactions of a long task, so that others get their turns. */
void store_let_others_write(void);
/* Commits; or, if anything failed since the last check, rolls back and reports that. */
gboolean store_commit(Store *store, GError **error);
void store_rollback(Store *store);
/* Reports and clears a failure outside a transaction. */
gboolean store_check(Store *store, GError **error);

/* NULL where there is no such key; the caller frees it. Setting NULL removes the key. */
char *store_meta_get(Store *store, const char *key);
void store_meta_set(Store *store, const char *key, const char *value);

/* The id of a configured repository: 0 where it has none yet, unless add is set. */
gint64 store_repo_id(Store *store, const char *name, gboolean add);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)
