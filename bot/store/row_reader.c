/* Copies a row into one block: a struct, and then its strings. */
#include "bot/store/row_reader.h"

#include <string.h>

gpointer row_read(Rows *rows, gsize size, const RowField *fields, int count)
{
    gsize total = size;

    for (int i = 0; i < count; i++)
        if (fields[i].type == ROW_TEXT && rows_text(rows, i))
            total += strlen(rows_text(rows, i)) + 1;
    char *row = g_malloc0(total), *text = row + size;
    for (int i = 0; i < count; i++) {
        if (fields[i].type == ROW_INT64) {
            G_STRUCT_MEMBER(gint64, row, fields[i].offset) = rows_int(rows, i);
        } else if (fields[i].type == ROW_INT) {
            G_STRUCT_MEMBER(int, row, fields[i].offset) = (int)rows_int(rows, i);
        } else if (rows_text(rows, i)) {
            G_STRUCT_MEMBER(char *, row, fields[i].offset) = text;
            text = g_stpcpy(text, rows_text(rows, i)) + 1;
        }
    }
    return row;
}
