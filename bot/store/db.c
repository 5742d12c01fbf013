/* Transactions, and prepared statements with bound values and sticky errors. */
#include "bot/store/db.h"

#include <string.h>

#include "bot/store/internal.h"
#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"

struct Rows {
    Store *store;
    const char *sql;
    sqlite3_stmt *statement; /* NULL after a failure */
    gboolean ended;
};

void store_fail(Store *store)
{
    if (store->error)
        return;
    int code = sqlite3_errcode(store->db) & 0xff;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        error_service(&store->error,
                      "%s is damaged (%s); restore it from a backup, or move it away", store->path,
                      sqlite3_errmsg(store->db));
    else
        error_service(&store->error, "%s: %s", store->path, sqlite3_errmsg(store->db));
}

void store_script(Store *store, const char *sql)
{
    if (!store->error && sqlite3_exec(store->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        store_fail(store);
}

static int bind_next(sqlite3_stmt *statement, int place, char type, va_list *args)
{
    switch (type) {
    case 's':
        return sqlite3_bind_text(statement, place, va_arg(*args, const char *), -1,
                                 SQLITE_TRANSIENT); /* NOLINT(performance-no-int-to-ptr) */
    case 'i':
        return sqlite3_bind_int(statement, place, va_arg(*args, int));
    default: {
        g_assert(type == 'l' || type == 'n');
        gint64 value = va_arg(*args, gint64);
        return type == 'n' && value == 0 ? sqlite3_bind_null(statement, place)
                                         : sqlite3_bind_int64(statement, place, value);
    }
    }
}

/* A statement leaves the cache while it is in use, so the same query can run inside its own loop.
 */
static Rows rows_start(Store *store, const char *sql, const char *types, va_list *args)
{
    Rows rows = {.store = store, .sql = sql};

    if (store->error)
        return rows;
    rows.statement = g_hash_table_lookup(store->statements, sql);
    g_hash_table_steal(store->statements, sql);
    if (!rows.statement && sqlite3_prepare_v2(store->db, sql, -1, &rows.statement, NULL)) {
        store_fail(store);
        return rows;
    }
    for (int i = 0; types && types[i]; i++) {
        if (bind_next(rows.statement, i + 1, types[i], args) != SQLITE_OK)
            store_fail(store);
    }
    return rows;
}

static void rows_end(Rows *rows)
{
    if (!rows->statement)
        return;
    sqlite3_reset(rows->statement);
    sqlite3_clear_bindings(rows->statement);
    g_hash_table_insert(rows->store->statements, (gpointer)rows->sql, rows->statement);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_end)

/* Declares rows, started with the calling function's own arguments. */
#define START_ROWS                                                                                 \
    va_list args;                                                                                  \
    va_start(args, types);                                                                         \
    g_auto(Rows) rows = rows_start(store, sql, types, &args);                                      \
    va_end(args)

gboolean rows_next(Rows *rows)
{
    if (rows->store->error || !rows->statement || rows->ended)
        return FALSE;
    int code = sqlite3_step(rows->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        store_fail(rows->store);
    rows->ended = code != SQLITE_ROW;
    return !rows->ended;
}

int db_run(Store *store, const char *sql, const char *types, ...)
{
    START_ROWS;
    rows_next(&rows);
    return store->error ? 0 : sqlite3_changes(store->db);
}

gint64 db_insert(Store *store, const char *sql, const char *types, ...)
{
    START_ROWS;
    rows_next(&rows);
    return store->error || !sqlite3_changes(store->db) ? 0 : sqlite3_last_insert_rowid(store->db);
}

gint64 db_int(Store *store, const char *sql, const char *types, ...)
{
    START_ROWS;
    return rows_next(&rows) ? rows_int(&rows, 0) : 0;
}

char *db_text(Store *store, const char *sql, const char *types, ...)
{
    START_ROWS;
    return rows_next(&rows) ? rows_dup(&rows, 0) : NULL;
}

GStrv db_strv(Store *store, const char *sql, const char *types, ...)
{
    GPtrArray *values = g_ptr_array_new();

    START_ROWS;
    while (rows_next(&rows)) {
        if (!rows_is_null(&rows, 0))
            g_ptr_array_add(values, rows_dup(&rows, 0));
    }
    g_ptr_array_add(values, NULL);
    return (GStrv)g_ptr_array_free(values, FALSE);
}

GArray *db_ints(Store *store, const char *sql, const char *types, ...)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(gint64));

    START_ROWS;
    while (rows_next(&rows)) {
        gint64 value = rows_int(&rows, 0);
        g_array_append_val(values, value);
    }
    return values;
}

Rows *db_query(Store *store, const char *sql, const char *types, ...)
{
    Rows *rows = g_new(Rows, 1);
    va_list args;

    va_start(args, types);
    *rows = rows_start(store, sql, types, &args);
    va_end(args);
    return rows;
}

gint64 rows_int(Rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

double rows_double(Rows *rows, int column)
{
    return sqlite3_column_double(rows->statement, column);
}

gboolean rows_is_null(Rows *rows, int column)
{
    return sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
}

const char *rows_text(Rows *rows, int column)
{
    return (const char *)sqlite3_column_text(rows->statement, column);
}

char *rows_dup(Rows *rows, int column)
{
    return g_strdup(rows_text(rows, column));
}

cJSON *rows_json(Rows *rows, int column)
{
    const char *text = rows_text(rows, column);
    return text ? json_parse(text, strlen(text), NULL) : NULL;
}

void rows_free(Rows *rows)
{
    if (rows)
        rows_end(rows);
    g_free(rows);
}

void store_begin(Store *store)
{
    db_run(store, "BEGIN IMMEDIATE", "");
    store->writing = TRUE;
}

void store_begin_read(Store *store)
{
    db_run(store, "BEGIN", "");
    store->writing = FALSE;
}

gboolean store_commit(Store *store, GError **error)
{
    if (store->writing)
        crash_point();
    db_run(store, "COMMIT", "");
    if (store->error) {
        g_propagate_error(error, g_steal_pointer(&store->error));
        store_rollback(store);
        return FALSE;
    }
    if (store->writing)
        crash_point();
    return TRUE;
}

void store_rollback(Store *store)
{
    g_clear_error(&store->error);
    /* A full disk has rolled it back already. */
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
}

gboolean store_check(Store *store, GError **error)
{
    if (!store->error)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&store->error));
    return FALSE;
}

gpointer rows_first(Rows *rows, gpointer (*read)(Rows *))
{
    gpointer first = rows_next(rows) ? read(rows) : NULL;

    rows_free(rows);
    return first;
}

GPtrArray *rows_all(Rows *rows, gpointer (*read)(Rows *), GDestroyNotify free_row)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(free_row);

    while (rows_next(rows))
        g_ptr_array_add(all, read(rows));
    rows_free(rows);
    return all;
}

void db_refuse_step(Store *store, const char *record, gint64 id, const char *from, const char *to)
{
    if (!store->error)
        error_service(&store->error, "%s %" G_GINT64_FORMAT " cannot go from %s to %s", record, id,
                      from, to);
}
