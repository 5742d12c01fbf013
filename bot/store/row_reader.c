/* Copies a row into a struct. */
#include "bot/store/row_reader.h"

#include <string.h>

gpointer row_read(Rows *rows, RowMemory memory, gsize size, const RowField *fields, int count)
{
    gsize total = size;

    for (int i = 0; memory == ROW_ONE_BLOCK && i < count; i++)
        if (fields[i].type == ROW_TEXT && rows_text(rows, i))
            total += strlen(rows_text(rows, i)) + 1;
    char *row = g_malloc0(total), *text = row + size;
    for (int i = 0; i < count; i++) {
        if (fields[i].type == ROW_INT64) {
            G_STRUCT_MEMBER(gint64, row, fields[i].offset) = rows_int(rows, i);
        } else if (fields[i].type == ROW_INT) {
            G_STRUCT_MEMBER(int, row, fields[i].offset) = (int)rows_int(rows, i);
        } else if (fields[i].type == ROW_NAME) {
            G_STRUCT_MEMBER(unsigned, row, fields[i].offset) = fields[i].parse(rows_text(rows, i));
        } else if (fields[i].type == ROW_JSON) {
            G_STRUCT_MEMBER(cJSON *, row, fields[i].offset) = rows_json(rows, i);
        } else if (memory == ROW_OWN_STRINGS) {
            G_STRUCT_MEMBER(char *, row, fields[i].offset) = rows_dup(rows, i);
        } else if (rows_text(rows, i)) {
            G_STRUCT_MEMBER(char *, row, fields[i].offset) = text;
            text = g_stpcpy(text, rows_text(rows, i)) + 1;
        }
    }
    return row;
}
