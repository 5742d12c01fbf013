/* Copies the database page by page, in one reading transaction that holds up no writer. */
#include "bot/store/backup.h"

#include "bot/store/internal.h"
#include "mpitally/util/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)

static int copy_pages(sqlite3 *from, sqlite3 *to)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");

    if (!backup)
        return sqlite3_errcode(to);
    int code = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

gboolean store_backup(Store *store, const char *path, GError **error)
{
    g_autoptr(sqlite3) original = NULL;
    g_autoptr(sqlite3) copy = NULL;
    /* Not the store's own connection, which may be to an upgraded copy: a backup that is made
     * before an upgrade must open with the version before it. */
    int code = sqlite3_open_v2(store->path, &original, SQLITE_OPEN_READONLY, NULL);

    sqlite3_busy_timeout(original, BUSY_TIMEOUT_MS);
    if (code == SQLITE_OK)
        code = sqlite3_open(path, &copy);
    if (code == SQLITE_OK)
        code = copy_pages(original, copy);
    /* The pages say that there is a write-ahead log, which a reader would have to create. */
    if (code == SQLITE_OK)
        code =
            sqlite3_exec(copy, "SELECT count(*) FROM sqlite_master; PRAGMA journal_mode = DELETE",
                         NULL, NULL, NULL);
    return code == SQLITE_OK || error_service(error, "cannot copy %s to %s: %s", store->path, path,
                                              sqlite3_errstr(code));
}
