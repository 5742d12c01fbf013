/* Statements, for the files of bot/store alone. Errors stick to the store (see store.h).
 *
 * sql must be a string literal: its statement is prepared once and kept. types has a letter for
 * each parameter: s a string or NULL, i an int or gboolean, l a gint64, n a gint64 with 0 bound as
 * NULL. */
#pragma once

#include "bot/store/store.h"
#include "mpitally/util/json.h"

typedef struct Rows Rows;

/* Returns how many rows it changed. */
int db_run(Store *store, const char *sql, const char *types, ...);
/* Returns the new row's id, or 0 where none was inserted. */
gint64 db_insert(Store *store, const char *sql, const char *types, ...);
/* The first column of the first row: 0 or NULL where there is none. The caller frees the text. */
gint64 db_int(Store *store, const char *sql, const char *types, ...);
char *db_text(Store *store, const char *sql, const char *types, ...);
/* The first column of every row, without NULLs. The caller frees the vector. */
GStrv db_strv(Store *store, const char *sql, const char *types, ...);
/* Likewise as an array of gint64. */
GArray *db_ints(Store *store, const char *sql, const char *types, ...);

/* Never NULL. Free it before the transaction ends. */
Rows *db_query(Store *store, const char *sql, const char *types, ...);
gboolean rows_next(Rows *rows);
gint64 rows_int(Rows *rows, int column);
double rows_double(Rows *rows, int column);
gboolean rows_is_null(Rows *rows, int column);
/* Borrowed until the next row, or NULL; rows_dup is the caller's. */
const char *rows_text(Rows *rows, int column);
char *rows_dup(Rows *rows, int column);
/* The caller's; NULL where the column is NULL or no JSON. */
cJSON *rows_json(Rows *rows, int column);
void rows_free(Rows *rows);
/* These take rows, and make something of the first row (or NULL), or of each. */
gpointer rows_first(Rows *rows, gpointer (*read)(Rows *));
GPtrArray *rows_all(Rows *rows, gpointer (*read)(Rows *), GDestroyNotify free_row);

/* Fails the transaction: this record may not go from the one state to the other. */
void db_refuse_step(Store *store, const char *record, gint64 id, const char *from, const char *to);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Of a row of results: test_status_is_bad(). */
#define DB_IS_BAD "status IN (1, 2)"
/* Runs get their next slot in this order. */
#define DB_RUN_TURN "coalesce(runs.turn_ms, runs.created_ms)"
/* Whether the text has that part, in any ASCII case. */
#define DB_CONTAINS(text, part)                                                                    \
    text " LIKE '%' || replace(replace(replace(" part ", '!', '!!'), '%', '!%'), '_', '!_')"       \
         " || '%' ESCAPE '!'"
