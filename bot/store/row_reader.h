/* Reads a row into a struct whose fields are named once, in the order of the columns. The compiler
 * picks each field's conversion. The struct and its strings are one block, for g_free. */
#pragma once

#include "bot/store/db.h"

typedef enum { ROW_TEXT, ROW_INT64, ROW_INT } RowType;

typedef struct {
    gsize offset;
    RowType type;
} RowField;

gpointer row_read(Rows *rows, gsize size, const RowField *fields, int count);

/* A field of the struct RowStruct. Booleans and enums are ints. */
#define FIELD(name)                                                                                                                       \
    {                                                                                                                                     \
        offsetof(RowStruct, name), _Generic(((RowStruct *)0)->name, char *: ROW_TEXT, gint64: ROW_INT64, int: ROW_INT, unsigned: ROW_INT) \
    }

/* Defines a function for rows_first and rows_all. */
#define DEFINE_ROW_READER(function, Type, ...)                                                     \
    static gpointer function(Rows *rows)                                                           \
    {                                                                                              \
        typedef Type RowStruct;                                                                    \
        static const RowField fields[] = {__VA_ARGS__};                                            \
        return row_read(rows, sizeof(Type), fields, G_N_ELEMENTS(fields));                         \
    }
