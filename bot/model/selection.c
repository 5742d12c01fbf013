/* Selections and plans, in memory and as JSON. */
#include "bot/model/selection.h"

#include <string.h>

SuiteSelection *selection_new(const char *suite, int ranks)
{
    SuiteSelection *selection = g_new(SuiteSelection, 1);

    *selection =
        (SuiteSelection){.suite = g_strdup(suite), .ranks = ranks, .tests = g_new0(char *, 1)};
    return selection;
}

cJSON *selection_to_json(const SuiteSelection *selection)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "suite", selection->suite);
    json_add_int(json, "ranks", selection->ranks);
    cJSON_AddBoolToObject(json, "singles", selection->can_run_alone);
    json_add_strv(json, "tests", selection->tests);
    json_add_string(json, "pattern", selection->pattern);
    if (selection->shake_seed)
        json_add_int(json, "shake_seed", selection->shake_seed);
    cJSON_AddBoolToObject(json, "may_be_absent", selection->may_be_absent);
    json_add_int(json, "shard", selection->shard);
    json_add_int(json, "shard_count", selection->shard_count);
    return json;
}

SuiteSelection *selection_from_json(const cJSON *json)
{
    SuiteSelection *selection =
        selection_new(json_string(json, "suite"), (int)json_int(json, "ranks", 0));

    selection->can_run_alone = json_bool(json, "singles");
    selection->pattern = g_strdup(json_string(json, "pattern"));
    selection->shake_seed = json_int(json, "shake_seed", 0);
    selection->may_be_absent = json_bool(json, "may_be_absent");
    selection->shard = (int)json_int(json, "shard", 0);
    selection->shard_count = (int)json_int(json, "shard_count", 0);
    selection_set_tests(selection, json_strv(json, "tests"));
    return selection;
}

SuiteSelection *selection_copy(const SuiteSelection *selection)
{
    g_autoptr(cJSON) json = selection_to_json(selection);
    return selection_from_json(json);
}

void selection_free(SuiteSelection *selection)
{
    g_free(selection->suite);
    g_strfreev(selection->tests);
    g_free(selection->pattern);
    g_free(selection);
}

void selection_set_tests(SuiteSelection *selection, GStrv tests)
{
    g_strfreev(selection->tests);
    selection->tests = tests;
}

gboolean selection_is_subset(const SuiteSelection *selection)
{
    return selection->tests[0] || selection->pattern;
}

GPtrArray *plan_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)selection_free);
}

const SuiteSelection *plan_find(const GPtrArray *plan, const char *suite, int ranks)
{
    for (guint i = 0; i < plan->len; i++) {
        const SuiteSelection *selection = plan->pdata[i];
        if (selection->ranks == ranks && strcmp(selection->suite, suite) == 0)
            return selection;
    }
    return NULL;
}

char *plan_print(const GPtrArray *plan)
{
    g_autoptr(cJSON) json = cJSON_CreateArray();

    for (guint i = 0; i < plan->len; i++)
        cJSON_AddItemToArray(json, selection_to_json(plan->pdata[i]));
    return json_print(json);
}

GPtrArray *plan_parse(const char *text)
{
    g_autoptr(cJSON) json = text ? json_parse(text, strlen(text), NULL) : NULL;
    GPtrArray *plan = plan_new();
    const cJSON *item = NULL;

    cJSON_ArrayForEach (item, json)
        g_ptr_array_add(plan, selection_from_json(item));
    return plan;
}
