/* Helpers over cJSON. */
#include "mpitally/util/json.h"

#include "mpitally/util/error.h"

cJSON *json_parse(const char *text, gsize len, GError **error)
{
    const char *end = text;
    g_autoptr(cJSON) json = cJSON_ParseWithLengthOpts(text, len, &end, FALSE);

    while (json && end < text + len && g_ascii_isspace(*end))
        end++;
    if (!json || end != text + len) {
        error_input(error, "not valid JSON at byte %td of %zu", end - text, len);
        return NULL;
    }
    return g_steal_pointer(&json);
}

char *json_print(const cJSON *json)
{
    /* GLib and cJSON both allocate with malloc. */
    char *text = cJSON_PrintUnformatted(json);
    if (!text)
        g_error("out of memory");
    return text;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

double json_double(const cJSON *object, const char *key, double fallback)
{
    const cJSON *item = json_get(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

gint64 json_int(const cJSON *object, const char *key, gint64 fallback)
{
    const cJSON *item = json_get(object, key);

    if (cJSON_IsRaw(item))
        return g_ascii_strtoll(item->valuestring, NULL, 10);
    /* valueint saturates at 2^31, which GitHub's ids have passed. */
    if (cJSON_IsNumber(item) && ABS(item->valuedouble) < 9e18)
        return (gint64)item->valuedouble;
    return fallback;
}

gboolean json_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

GStrv json_strv(const cJSON *object, const char *key)
{
    GPtrArray *values = g_ptr_array_new();
    const cJSON *item = NULL;

    cJSON_ArrayForEach (item, json_get(object, key)) {
        if (cJSON_IsString(item))
            g_ptr_array_add(values, g_strdup(item->valuestring));
    }
    g_ptr_array_add(values, NULL);
    return (GStrv)g_ptr_array_free(values, FALSE);
}

static cJSON *string_new(const char *value)
{
    if (!value)
        return cJSON_CreateNull();
    if (g_utf8_validate(value, -1, NULL))
        return cJSON_CreateString(value);
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    return cJSON_CreateString(valid);
}

void json_add_string(cJSON *object, const char *key, const char *value)
{
    cJSON_AddItemToObject(object, key, string_new(value));
}

void json_add_strv(cJSON *object, const char *key, char *const *values)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (; values && *values; values++)
        cJSON_AddItemToArray(array, string_new(*values));
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

void json_add_int(cJSON *object, const char *key, gint64 value)
{
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" G_GINT64_FORMAT, value);
    cJSON_AddRawToObject(object, key, digits);
}

void json_add_positive(cJSON *object, const char *key, gint64 value)
{
    if (value > 0)
        json_add_int(object, key, value);
    else
        cJSON_AddNullToObject(object, key);
}
