/* Opening the state, and the few rows that every part uses. */
#include "bot/store/store.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bot/store/db.h"
#include "bot/store/internal.h"
#include "bot/util/wake.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

static void statement_free(gpointer statement)
{
    sqlite3_finalize(statement);
}

/* SQLite's own pauses grow to 100 ms, and would miss the gaps that a long task leaves. */
static int wait_for_lock(G_GNUC_UNUSED void *data, int tries)
{
    g_usleep(1000);
    return tries < BUSY_TIMEOUT_MS;
}

void store_let_others_write(void)
{
    g_usleep(5000);
}

static gboolean connect_to(Store *store, const char *path, int flags, GError **error)
{
    g_hash_table_remove_all(store->statements);
    sqlite3_close(store->db);
    if (sqlite3_open_v2(path, &store->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        store_fail(store);
    sqlite3_busy_handler(store->db, wait_for_lock, NULL);
    /* Until it is known to be ours and whole, not even closing it may write to it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* In KiB. SQLite's own 2 MiB for each of the daemon's connections would fill, and stay. */
    store_script(store, "PRAGMA cache_size = -192");
    return store_check(store, error);
}

static gboolean verify(Store *store, GError **error)
{
    g_autofree char *answer = db_text(store, "PRAGMA quick_check(1)", "");

    if (!store_check(store, error))
        return FALSE;
    return g_strcmp0(answer, "ok") == 0 ||
           error_service(error, "%s is damaged (%s); restore it from a backup, or move it away",
                         store->path, g_strdelimit(answer, "\n", ' '));
}

/* Changing the journal mode does not wait for a lock as other statements do, so first starts take
 * turns. */
static gboolean prepare_alone(Store *store, GError **error)
{
    g_autofree char *path = g_build_filename(store->dir, "schema.lock", NULL);
    int lock = files_lock(path, TRUE, error);

    if (lock < 0)
        return FALSE;
    store_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                        "PRAGMA journal_size_limit = 8388608");
    gboolean ready = schema_prepare(store, error);
    close(lock);
    return ready;
}

static gboolean open_for_writing(Store *store, StoreMode mode, GError **error)
{
    /* Someone who may only read the folder cannot make the log's files, so they stay. */
    int persist = 1;

    if (!files_make_dir(store->dir, error) || !filesystem_check_local(store->dir, error) ||
        !connect_to(store, store->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, error))
        return FALSE;
    sqlite3_file_control(store->db, NULL, SQLITE_FCNTL_PERSIST_WAL, &persist);
    int version = schema_version(store, error);
    if (version < 0)
        return FALSE;
    if (mode == STORE_CREATE && schema_is_old(version) && wake_daemon_runs(store->dir))
        return error_service(
            error, "the daemon on %s is an older mpitally: restart it, which upgrades the state",
            store->dir);
    if (mode == STORE_VERIFY && !verify(store, error))
        return FALSE;
    if (!prepare_alone(store, error))
        return FALSE;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return TRUE;
}

/* A reader may not write, and an older daemon may still serve, so it upgrades a temporary copy. */
static gboolean switch_to_copy(Store *store, GError **error)
{
    g_hash_table_remove_all(store->statements);
    sqlite3 *original = g_steal_pointer(&store->db);

    gboolean connected = connect_to(store, "", SQLITE_OPEN_READWRITE, error);
    if (connected) {
        sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", original, "main");
        sqlite3_backup_step(backup, -1);
        if (sqlite3_backup_finish(backup) != SQLITE_OK)
            store_fail(store);
    }
    sqlite3_close(original);
    return connected && store_check(store, error);
}

static gboolean open_for_reading(Store *store, GError **error)
{
    struct stat info;
    int version = 0;

    if (stat(store->path, &info) == 0) {
        if (!filesystem_check_local(store->dir, error) ||
            !connect_to(store, store->path, SQLITE_OPEN_READONLY, error))
            return FALSE;
        version = schema_version(store, error);
    } else if (errno != ENOENT) {
        return error_errno(error, "cannot read %s", store->path);
    }
    if (schema_is_old(version) && !switch_to_copy(store, error))
        return FALSE;
    if (version != 0)
        return version > 0 && schema_prepare(store, error);
    return connect_to(store, ":memory:", SQLITE_OPEN_READWRITE, error) &&
           schema_prepare(store, error);
}

Store *store_open(const char *state_dir, StoreMode mode, GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);

    store->dir = g_strdup(state_dir);
    store->path = g_build_filename(state_dir, "mpitally.db", NULL);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, statement_free);
    if (mode == STORE_READ ? open_for_reading(store, error) : open_for_writing(store, mode, error))
        return g_steal_pointer(&store);
    return NULL;
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    g_clear_error(&store->error);
    g_free(store->path);
    g_free(store->dir);
    g_free(store);
}

const char *store_dir(const Store *store)
{
    return store->dir;
}

char *store_run_dir(const Store *store, gint64 run_id)
{
    return g_strdup_printf("%s/runs/%" G_GINT64_FORMAT, store->dir, run_id);
}

char *store_build_dir(const Store *store, gint64 run_id, gint64 build_id)
{
    g_autofree char *run = store_run_dir(store, run_id);
    return g_strdup_printf("%s/%" G_GINT64_FORMAT, run, build_id);
}

char *store_meta_get(Store *store, const char *key)
{
    return db_text(store, "SELECT value FROM meta WHERE key = ?", "s", key);
}

void store_meta_set(Store *store, const char *key, const char *value)
{
    if (value)
        db_run(store, "INSERT OR REPLACE INTO meta VALUES (?, ?)", "ss", key, value);
    else
        db_run(store, "DELETE FROM meta WHERE key = ?", "s", key);
}

gint64 store_repo_id(Store *store, const char *name, gboolean add)
{
    gint64 id = db_int(store, "SELECT id FROM repos WHERE name = ?", "s", name);

    if (id || !add)
        return id;
    db_run(store, "INSERT OR IGNORE INTO repos (name) VALUES (?)", "s", name);
    return store_repo_id(store, name, FALSE);
}
