/* Frees structs and carries them through JSON, by a table of their fields. */
#include "runner/util/fields.h"

void fields_clear(const Field *field, gpointer object)
{
    for (; field->key; field++) {
        gpointer *at = G_STRUCT_MEMBER_P(object, field->offset);

        if (field->kind == FIELD_STRING)
            g_free(g_steal_pointer(at));
        else if (field->kind == FIELD_STRV)
            g_strfreev(g_steal_pointer(at));
    }
}

cJSON *fields_to_json(const Field *field, gconstpointer object)
{
    cJSON *json = cJSON_CreateObject();

    for (; field->key; field++) {
        gconstpointer at = (const char *)object + field->offset;

        if (field->kind == FIELD_STRV && !*(const GStrv *)at)
            continue;
        if (field->kind == FIELD_STRING)
            json_add_string(json, field->key, *(char *const *)at);
        else if (field->kind == FIELD_STRV)
            json_add_strv(json, field->key, *(const GStrv *)at);
        else if (field->kind == FIELD_BOOL)
            cJSON_AddBoolToObject(json, field->key, *(const gboolean *)at);
        else if (field->kind == FIELD_INT)
            json_add_int(json, field->key, *(const int *)at);
        else
            json_add_int(json, field->key, *(const gint64 *)at);
    }
    return json;
}

void fields_from_json(const Field *field, gpointer object, const cJSON *json)
{
    for (; field->key; field++) {
        gpointer at = G_STRUCT_MEMBER_P(object, field->offset);

        if (!json_get(json, field->key))
            continue;
        if (field->kind == FIELD_STRING) {
            g_free(*(char **)at);
            *(char **)at = g_strdup(json_string(json, field->key));
        } else if (field->kind == FIELD_STRV) {
            g_strfreev(*(GStrv *)at);
            *(GStrv *)at = json_strv(json, field->key);
        } else if (field->kind == FIELD_BOOL) {
            *(gboolean *)at = json_bool(json, field->key);
        } else if (field->kind == FIELD_INT) {
            *(int *)at = (int)json_int(json, field->key, 0);
        } else {
            *(gint64 *)at = json_int(json, field->key, 0);
        }
    }
}

gpointer fields_new(const Field *field, gsize size)
{
    gpointer object = g_malloc0(size);

    for (; field->key; field++) {
        if (field->kind == FIELD_STRV)
            G_STRUCT_MEMBER(GStrv, object, field->offset) = g_new0(char *, 1);
    }
    return object;
}

void fields_free(const Field *fields, gpointer object)
{
    if (object)
        fields_clear(fields, object);
    g_free(object);
}
