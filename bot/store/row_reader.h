/* Reads a row into a struct whose fields are named once, in the order of the columns. The compiler
 * picks each field's conversion. */
#pragma once

#include "bot/store/db.h"

typedef enum { ROW_TEXT, ROW_INT64, ROW_INT, ROW_JSON, ROW_NAME } RowType;

typedef struct {
    gsize offset;
    RowType type;
    unsigned (*parse)(const char *name); /* for ROW_NAME */
} RowField;

typedef enum {
    ROW_ONE_BLOCK,   /* the struct and its strings, for g_free; it can hold no JSON */
    ROW_OWN_STRINGS, /* for a struct that is also made elsewhere, and has its own free function */
} RowMemory;

gpointer row_read(Rows *rows, RowMemory memory, gsize size, const RowField *fields, int count);

/* clang-format off */
/* A field of the struct RowStruct. Booleans and enums are ints. */
#define FIELD(name)                                                                                \
    {offsetof(RowStruct, name),                                                                    \
     _Generic(((RowStruct *)0)->name, char *: ROW_TEXT, gint64: ROW_INT64, int: ROW_INT,           \
              unsigned: ROW_INT, cJSON *: ROW_JSON), NULL}
/* An enum that is stored by its name. */
#define NAMED_FIELD(name, parse) {offsetof(RowStruct, name), ROW_NAME, parse}
/* clang-format on */

/* Each defines a function for rows_first and rows_all. */
#define DEFINE_ROW_READER(function, ...) DEFINE_READER(function, ROW_ONE_BLOCK, __VA_ARGS__)
#define DEFINE_RECORD_READER(function, ...) DEFINE_READER(function, ROW_OWN_STRINGS, __VA_ARGS__)
#define DEFINE_READER(function, memory, Type, ...)                                                 \
    static gpointer function(Rows *rows)                                                           \
    {                                                                                              \
        typedef Type RowStruct;                                                                    \
        static const RowField fields[] = {__VA_ARGS__};                                            \
        return row_read(rows, memory, sizeof(Type), fields, G_N_ELEMENTS(fields));                 \
    }
