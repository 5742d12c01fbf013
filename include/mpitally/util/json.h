/* cJSON with scoped cleanup, case-sensitive keys and 64-bit integers. */
#pragma once

#include <cjson/cJSON.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Returns a document that the caller frees, or NULL with error set. */
cJSON *json_parse(const char *text, gsize len, GError **error);
/* One line of JSON; free it with g_free. */
char *json_print(const cJSON *json);

/* The getters accept a NULL object. What is absent or of another type gives NULL, FALSE or the
 * fallback. Strings and items are borrowed; the vector is the caller's, and never NULL. */
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
gint64 json_int(const cJSON *object, const char *key, gint64 fallback);
double json_double(const cJSON *object, const char *key, double fallback);
gboolean json_bool(const cJSON *object, const char *key);
GStrv json_strv(const cJSON *object, const char *key);

/* Invalid UTF-8 is replaced. A NULL string is written as null, a NULL vector as []. */
void json_add_string(cJSON *object, const char *key, const char *value);
void json_add_strv(cJSON *object, const char *key, char *const *values);
/* Borrowed: a new, empty object at the end of the array. */
cJSON *json_append_object(cJSON *array);
/* Written digit for digit, never with an exponent. Exact when read back up to 2^53. */
void json_add_int(cJSON *object, const char *key, gint64 value);
/* The same, but null unless the value is above 0. */
void json_add_positive(cJSON *object, const char *key, gint64 value);
