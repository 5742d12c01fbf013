/* Diagnoses and last calls: their lifetimes, their JSON and their plain text. */
#include "mpitally/diagnosis.h"

#include <string.h>

#include "mpitally/util/text.h"

#define MAX_RANKS_CHARS 40

static void call_free(gpointer data)
{
    DiagnosisCall *call = data;

    g_array_unref(call->ranks);
    g_free(call->call);
    g_free(call->library_call);
    g_free(call->file);
    g_free(call);
}

Diagnosis *diagnosis_new(const char *kind, const char *text)
{
    Diagnosis *diagnosis = g_new(Diagnosis, 1);

    *diagnosis = (Diagnosis){text_clean(kind, -1), text_clean(text, -1),
                             g_ptr_array_new_with_free_func(call_free)};
    return diagnosis;
}

DiagnosisCall *diagnosis_add_call(Diagnosis *diagnosis, const char *call, const char *file,
                                  int line)
{
    DiagnosisCall *added = g_new(DiagnosisCall, 1);

    *added = (DiagnosisCall){g_array_new(FALSE, FALSE, sizeof(int)), text_clean(call, -1), NULL,
                             file ? text_clean(file, -1) : NULL, line};
    g_ptr_array_add(diagnosis->calls, added);
    return added;
}

void diagnosis_free(Diagnosis *diagnosis)
{
    g_free(diagnosis->kind);
    g_free(diagnosis->text);
    g_ptr_array_unref(diagnosis->calls);
    g_free(diagnosis);
}

static char *name_ranks(const DiagnosisCall *call)
{
    g_autofree char *list = text_ranks(call->ranks);
    g_autofree char *line = text_line(list, -1, MAX_RANKS_CHARS);

    return g_strconcat(call->ranks->len > 1 ? "ranks " : "rank ", line, NULL);
}

static const char *name_call(const DiagnosisCall *call)
{
    return call->library_call ? call->library_call : call->call;
}

/* A line for each call, in columns; each begins with start. */
static void add_calls(GString *text, const Diagnosis *diagnosis, const char *start,
                      gboolean whole_paths)
{
    int ranks_width = 0, call_width = 0;

    for (guint i = 0; i < diagnosis->calls->len; i++) {
        const DiagnosisCall *call = diagnosis->calls->pdata[i];
        g_autofree char *ranks = name_ranks(call);

        ranks_width = MAX(ranks_width, (int)strlen(ranks));
        call_width = MAX(call_width, (int)strlen(name_call(call)));
    }
    for (guint i = 0; i < diagnosis->calls->len; i++) {
        const DiagnosisCall *call = diagnosis->calls->pdata[i];
        g_autofree char *ranks = name_ranks(call);
        const char *slash = call->file && !whole_paths ? strrchr(call->file, '/') : NULL;

        g_string_append_printf(text, "%s%-*s  %-*s", start, ranks_width, ranks,
                               call->file ? call_width : 0, name_call(call));
        if (call->file)
            g_string_append_printf(text, "  %s:%d", slash ? slash + 1 : call->file, call->line);
    }
}

char *diagnosis_describe(const Diagnosis *diagnosis)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s: %s", diagnosis->kind, diagnosis->text);
    add_calls(text, diagnosis, "\n  ", TRUE);
    return g_string_free(text, FALSE);
}

char *diagnosis_as_stacks(const Diagnosis *diagnosis)
{
    g_autoptr(GString) text = g_string_new(NULL);

    add_calls(text, diagnosis, "\n", FALSE);
    return text->len ? g_strdup(text->str + 1) : NULL;
}

char *diagnoses_describe(const GPtrArray *diagnoses)
{
    if (!diagnoses)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < diagnoses->len; i++) {
        g_autofree char *one = diagnosis_describe(diagnoses->pdata[i]);

        g_string_append_printf(text, "%s%s", i ? "\n" : "", one);
    }
    return g_string_free(text, FALSE);
}

LastCalls *last_calls_new(GStrv calls)
{
    LastCalls *last = g_new(LastCalls, 1);

    *last = (LastCalls){g_array_new(FALSE, FALSE, sizeof(int)), calls};
    for (char **call = calls; *call; call++) {
        g_autofree char *raw = *call;

        *call = text_clean(raw, -1);
    }
    return last;
}

void last_calls_free(LastCalls *last)
{
    g_array_unref(last->ranks);
    g_strfreev(last->calls);
    g_free(last);
}

static cJSON *add_object_with_ranks(cJSON *array, const GArray *ranks)
{
    cJSON *object = cJSON_CreateObject();
    cJSON *list = cJSON_AddArrayToObject(object, "ranks");

    for (guint i = 0; i < ranks->len; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber(g_array_index(ranks, int, i)));
    cJSON_AddItemToArray(array, object);
    return object;
}

static void read_ranks(const cJSON *object, GArray *ranks)
{
    const cJSON *rank = NULL;

    cJSON_ArrayForEach (rank, json_get(object, "ranks"))
        g_array_append_val(ranks, rank->valueint);
}

cJSON *diagnoses_to_json(const GPtrArray *diagnoses)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < diagnoses->len; i++) {
        const Diagnosis *diagnosis = diagnoses->pdata[i];
        cJSON *object = cJSON_CreateObject();

        json_add_string(object, "kind", diagnosis->kind);
        json_add_string(object, "text", diagnosis->text);
        cJSON *calls = cJSON_AddArrayToObject(object, "calls");
        for (guint j = 0; j < diagnosis->calls->len; j++) {
            const DiagnosisCall *call = diagnosis->calls->pdata[j];
            cJSON *entry = add_object_with_ranks(calls, call->ranks);

            json_add_string(entry, "call", call->call);
            if (call->library_call)
                json_add_string(entry, "library_call", call->library_call);
            if (!call->file)
                continue;
            json_add_string(entry, "file", call->file);
            json_add_int(entry, "line", call->line);
        }
        cJSON_AddItemToArray(array, object);
    }
    return array;
}

GPtrArray *diagnoses_from_json(const cJSON *array)
{
    const cJSON *object = NULL, *entry = NULL;

    if (!cJSON_GetArraySize(array))
        return NULL;
    GPtrArray *diagnoses = g_ptr_array_new_with_free_func((GDestroyNotify)diagnosis_free);
    cJSON_ArrayForEach (object, array) {
        Diagnosis *diagnosis =
            diagnosis_new(json_string(object, "kind"), json_string(object, "text"));

        cJSON_ArrayForEach (entry, json_get(object, "calls")) {
            DiagnosisCall *call =
                diagnosis_add_call(diagnosis, json_string(entry, "call"),
                                   json_string(entry, "file"), (int)json_int(entry, "line", 0));

            read_ranks(entry, call->ranks);
            if (json_string(entry, "library_call"))
                call->library_call = text_clean(json_string(entry, "library_call"), -1);
        }
        g_ptr_array_add(diagnoses, diagnosis);
    }
    return diagnoses;
}

cJSON *last_calls_to_json(const GPtrArray *all)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < all->len; i++) {
        const LastCalls *last = all->pdata[i];

        json_add_strv(add_object_with_ranks(array, last->ranks), "calls", last->calls);
    }
    return array;
}

GPtrArray *last_calls_from_json(const cJSON *array)
{
    const cJSON *object = NULL;

    if (!cJSON_GetArraySize(array))
        return NULL;
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)last_calls_free);
    cJSON_ArrayForEach (object, array) {
        LastCalls *last = last_calls_new(json_strv(object, "calls"));

        read_ranks(object, last->ranks);
        g_ptr_array_add(all, last);
    }
    return all;
}
