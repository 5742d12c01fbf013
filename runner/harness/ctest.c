/* CTest, from CMake 3.14 on. Tests are chosen by their places in the list: a regular expression
 * would replace the suite's own -R, and cannot hold more than a few hundred names. */
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "runner/harness/harness.h"

/* Without the fixtures that the filters leave out, which -I does not count. */
static void ctest_list(HarnessCall *call)
{
    harness_call_add(call, "exec ctest");
    harness_call_add_args(call);
    harness_call_add(call, " -FA '.*' --show-only=json-v1 >\"$MPITALLY_HARNESS/notes\"");
}

static void read_property(const cJSON *property, ListedTest *test)
{
    const char *name = json_string(property, "name");
    const cJSON *item;

    if (g_strcmp0(name, "FIXTURES_SETUP") == 0)
        test->is_fixture = TRUE;
    if (g_strcmp0(name, "FIXTURES_CLEANUP") == 0)
        test->is_fixture = test->is_cleanup = TRUE;
    if (g_strcmp0(name, "DEPENDS") != 0)
        return;
    cJSON_ArrayForEach (item, json_get(property, "value"))
        g_ptr_array_add(test->needs, text_clean(cJSON_GetStringValue(item), -1));
}

static gboolean ctest_read_list(const GString *notes, TestList *list, GError **error)
{
    /* A CTestTestfile.cmake may print before it. */
    const char *start = *notes->str == '{' ? notes->str : strstr(notes->str, "\n{");
    g_autoptr(cJSON) json = start ? cJSON_Parse(start) : NULL;
    const cJSON *item, *property;
    int place = 0;

    if (!cJSON_IsArray(json_get(json, "tests")))
        return error_input(error, "ctest printed no list in JSON, which needs CMake 3.14 or later");
    cJSON_ArrayForEach (item, json_get(json, "tests")) {
        g_autofree char *handle = g_strdup_printf("%d", ++place);
        ListedTest *test = test_list_add(list, "", json_string(item, "name"), handle);

        cJSON_ArrayForEach (property, json_get(item, "properties"))
            read_property(property, test);
    }
    return TRUE;
}

/* ctest starts the costliest first, by what it noted in this build folder. It cannot read back a
 * name that has a space. */
static void add_costs(HarnessCall *call)
{
    g_autoptr(GString) costs = g_string_new(NULL);

    for (guint i = 0; i < call->tests->len; i++) {
        const ListedTest *test = call->tests->pdata[i];

        if (test->ms >= 0 && !strpbrk(test->name, " \t\n"))
            g_string_append_printf(costs, "%s 1 %d.%03d\n", test->name, (int)(test->ms / 1000),
                                   (int)(test->ms % 1000));
    }
    if (!costs->len)
        return;
    harness_call_add_file(call, "costs", g_string_append(costs, "---\n")->str);
    harness_call_add(call, "mkdir -p Testing/Temporary\n"
                           "cp \"$MPITALLY_HARNESS/costs\" Testing/Temporary/CTestCostData.txt\n");
}

static void add_places(HarnessCall *call)
{
    g_autoptr(GString) places = g_string_new("0,0,0");

    for (guint i = 0; i < call->tests->len; i++) {
        const ListedTest *test = call->tests->pdata[i];

        for (guint h = 0; h < test->handles->len; h++)
            g_string_append_printf(places, ",%s", (const char *)test->handles->pdata[h]);
    }
    harness_call_add_file(call, "chosen", g_string_append_c(places, '\n')->str);
    harness_call_add(call, " -I \"$MPITALLY_HARNESS/chosen\"");
}

static void ctest_run(HarnessCall *call)
{
    if (call->suite->parallel)
        add_costs(call);
    harness_call_add(call, "exec ctest --output-on-failure");
    if (call->suite->parallel) {
        harness_call_add(call, " -j");
        harness_call_add_cores(call);
    }
    harness_call_add_args(call);
    if (!harness_call_is_whole(call))
        add_places(call);
}

void ctest_add_name(HarnessCall *call, const char *name)
{
    g_autoptr(GString) pattern = g_string_new("^");

    for (const char *at = name; *at; at++)
        g_string_append_printf(pattern, strchr("^$.[]|()*+?\\", *at) ? "\\%c" : "%c", *at);
    harness_call_add(call, " -R");
    harness_call_add_word(call, g_string_append_c(pattern, '$')->str);
}

static void ctest_by_hand(HarnessCall *call, const WantedTest *test)
{
    harness_call_add(call, "ctest --output-on-failure");
    harness_call_add_args(call);
    if (test)
        ctest_add_name(call, test->name);
}

const Harness harness_ctest = {
    .name = "ctest",
    .format = "ctest",
    .ranks = RANKS_OWN,
    .can_be_parallel = TRUE,
    .refused_args = (const char *const[]){"-I", "--tests-information", "-U", "--union",
                                          "--rerun-failed", "--stop-on-failure", NULL},
    .list = ctest_list,
    .read_list = ctest_read_list,
    .run = ctest_run,
    .by_hand = ctest_by_hand,
};
