/* Commands that wait to be handled, and the record of those that were. */
#include "bot/store/inbox.h"

#include "bot/store/db.h"

static void record_free(gpointer data)
{
    CommandRecord *record = data;

    g_free(record->who);
    g_free(record->text);
    g_free(record->outcome);
    g_free(record->detail);
    g_free(record);
}

GPtrArray *inbox_records(Store *store, gint64 repo_id, gint64 number)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(record_free);
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT at_ms, author, text, outcome, detail, run_id"
                                    " FROM inbox JOIN commands ON inbox_id = inbox.id"
                                    " WHERE repo_id = ? AND number = ? ORDER BY commands.id",
                                    "ll", repo_id, number);

    while (rows_next(rows)) {
        CommandRecord *record = g_new0(CommandRecord, 1);
        *record = (CommandRecord){rows_int(rows, 0), rows_dup(rows, 1), rows_dup(rows, 2),
                                  rows_dup(rows, 3), rows_dup(rows, 4), rows_int(rows, 5)};
        g_ptr_array_add(records, record);
    }
    return records;
}
