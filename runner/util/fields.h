/* A table of a struct's plain fields, which ends in {0}. A field's name is its key in JSON. */
#pragma once

#include "mpitally/util/json.h"

typedef enum { FIELD_STRING, FIELD_STRV, FIELD_INT, FIELD_INT64, FIELD_BOOL } FieldKind;

typedef struct {
    const char *key;
    gsize offset;
    FieldKind kind;
} Field;

/* clang-format off */
#define FIELD(type, member, kind) {#member, offsetof(type, member), FIELD_##kind}
/* clang-format on */

/* Zeroed, but for empty vectors. */
gpointer fields_new(const Field *field, gsize size);
void fields_clear(const Field *field, gpointer object);
/* Accepts NULL. */
void fields_free(const Field *fields, gpointer object);
cJSON *fields_to_json(const Field *field, gconstpointer object);
/* What the JSON lacks keeps its value, so that an older version's build folder can be read. */
void fields_from_json(const Field *field, gpointer object, const cJSON *json);
