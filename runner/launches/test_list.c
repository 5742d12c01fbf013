/* Asks ctest or meson for its tests, and finds a process among them. */
#include "runner/launches/test_list.h"

#include <string.h>

#include "mpitally/util/json.h"
#include "mpitally/util/text.h"
#include "runner/recorder/ancestor.h"

#define MAX_LISTS 32
#define TITLE "\n@tests "
/* In a pattern that a test must print, these show that it is about a crash or an error of MPI's. */
#define FAILURE_WORDS                                                                              \
    "(?i)segv|segmentation|segfault|signal|sigfpe|sigbus|sigill|floating|crash|trace|"             \
    "termination|MPI_ERR|invalid|fatal"

typedef struct {
    gboolean is_exact; /* it has no test that the run left out */
    cJSON *json;
} TestList;

struct TestLists {
    GHashTable *by_key; /* of TestList *, by key_of() */
};

/* clang-format off */
static const char *const choosing_options[] = {
    "-C", "--build-config", "-R", "--tests-regex", "-E", "--exclude-regex", "-L", "--label-regex",
    "-LE", "--label-exclude", "-I", "--tests-information", "-FA", "--fixture-exclude-any",
    "-FS", "--fixture-exclude-setup", "-FC", "--fixture-exclude-cleanup", NULL,
};

/* They choose tests too, in ways that a list cannot repeat. */
static const char *const other_choices[] = {
    "--preset", "--rerun-failed", "-S", "--script", "-U", "--union", "--tests-from-file",
    "--exclude-from-file", "--stop-on-failure", NULL,
};
/* clang-format on */

static void list_free(gpointer data)
{
    cJSON_Delete(((TestList *)data)->json);
    g_free(data);
}

TestLists *test_lists_new(void)
{
    TestLists *lists = g_new(TestLists, 1);

    lists->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, list_free);
    return lists;
}

static void add_word(GString *script, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);

    g_string_append_printf(script, " %s", quoted);
}

/* Returns whether the list will have just the tests of the run. */
static gboolean add_choices(const Ancestor *ctest, GString *script)
{
    gboolean is_exact = TRUE;

    for (guint i = 1; i < ctest->args->len; i++) {
        const char *word = ctest->args->pdata[i];
        g_autofree char *option = g_strndup(word, strcspn(word, "="));

        if (g_strv_contains(other_choices, option))
            is_exact = FALSE;
        if (!g_strv_contains(choosing_options, option))
            continue;
        add_word(script, word);
        if (!strchr(word, '=') && i + 1 < ctest->args->len)
            add_word(script, ctest->args->pdata[++i]);
    }
    return is_exact;
}

/* The id of ctest's own note; meson leaves none. The caller frees it. */
static char *key_of(const Ancestor *test)
{
    if (test->kind == ANCESTOR_CTEST_TEST)
        return g_strdup(test->parent_id);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, test->log, -1);
}

/* Borrowed; NULL where the script has that list already, or too many. */
static TestList *begin_list(TestLists *lists, const Ancestor *test, GString *script)
{
    g_autofree char *key = key_of(test);

    if (g_hash_table_contains(lists->by_key, key) || g_hash_table_size(lists->by_key) == MAX_LISTS)
        return NULL;
    TestList *list = g_new0(TestList, 1);
    g_string_append(script, "printf '\\n@tests %s\\n'");
    add_word(script, key);
    g_string_append_c(script, '\n');
    g_hash_table_insert(lists->by_key, g_steal_pointer(&key), list);
    return list;
}

/* From a folder of its own, since even a listing overwrites ctest's log of the last run. */
void test_lists_ask_ctest(TestLists *lists, const Ancestor *ctest, const Ancestor *test,
                          GString *script)
{
    const char *end = g_strrstr(test->log, ANCESTOR_CTEST_LOG);
    TestList *list = end ? begin_list(lists, test, script) : NULL;

    if (!list)
        return;
    g_autofree char *top =
        g_strdup_printf("subdirs([==[%.*s]==])", (int)(end - test->log), test->log);
    g_string_append(script, "if list=$(mktemp -d); then\n  (cd \"$list\" && printf '%s\\n'");
    add_word(script, top);
    g_string_append(script, " >CTestTestfile.cmake &&");
    add_word(script, test->program);
    g_string_append(script, " --show-only=json-v1");
    list->is_exact = add_choices(ctest, script);
    g_string_append(script, ") 2>/dev/null || :\n  rm -rf \"$list\"\nfi\n");
}

void test_lists_ask_meson(TestLists *lists, const Ancestor *test, GString *script)
{
    const char *end = g_strrstr(test->log, ANCESTOR_MESON_LOG);

    if (!end || !begin_list(lists, test, script))
        return;
    g_autofree char *path =
        g_strdup_printf("%.*s/meson-info/intro-tests.json", (int)(end - test->log), test->log);
    g_string_append(script, "printf '{\"meson\": '; cat");
    add_word(script, path);
    g_string_append(script, " 2>/dev/null || :; printf '\\n}\\n'\n");
}

void test_lists_read(TestLists *lists, const char *output)
{
    for (const char *at = output; (at = strstr(at, TITLE));) {
        at += strlen(TITLE);
        g_autofree char *id = g_strndup(at, strcspn(at, "\n"));
        TestList *list = g_hash_table_lookup(lists->by_key, id);
        /* A project's own CMake code may print before the list. */
        const char *start = list && !list->json ? strstr(at, "\n{") : NULL;
        const char *end = start ? strstr(start, "\n}") : NULL;

        if (end)
            list->json = json_parse(start, end + strlen("\n}") - start, NULL);
    }
}

static const cJSON *property(const cJSON *test, const char *name)
{
    const cJSON *each = NULL;

    cJSON_ArrayForEach (each, json_get(test, "properties")) {
        if (g_strcmp0(json_string(each, "name"), name) == 0)
            return json_get(each, "value");
    }
    return NULL;
}

static gboolean has_variable(const Ancestor *ancestor, const char *entry)
{
    guint32 hash = ancestor_hash(entry);

    for (guint i = 0; i < ancestor->env->len; i++) {
        if (g_array_index(ancestor->env, guint32, i) == hash)
            return TRUE;
    }
    return FALSE;
}

/* An interpreter or a memory checker may stand before the command. */
static gboolean ends_in_command(const Ancestor *ancestor, const cJSON *command)
{
    guint count = (guint)cJSON_GetArraySize(command);
    const cJSON *word = NULL;

    if (!count || count > ancestor->args->len)
        return FALSE;
    guint at = ancestor->args->len - count;
    cJSON_ArrayForEach (word, command) {
        if (g_strcmp0(word->valuestring, ancestor->args->pdata[at++]) != 0)
            return FALSE;
    }
    return TRUE;
}

/* 0 where it is another test. A longer command counts most, then the folder, then variables. */
static gint64 rate_fit(const cJSON *test, const Ancestor *ancestor)
{
    const cJSON *command =
        json_get(test, ancestor->kind == ANCESTOR_MESON_TEST ? "cmd" : "command");
    const cJSON *entry = NULL;

    if (!ends_in_command(ancestor, command))
        return 0;
    const cJSON *folder = property(test, "WORKING_DIRECTORY");
    gint64 fit = (gint64)cJSON_GetArraySize(command) << 32;
    if (folder && g_strcmp0(folder->valuestring, ancestor->cwd) == 0)
        fit += 1 << 24;
    cJSON_ArrayForEach (entry, property(test, "ENVIRONMENT"))
        fit += entry->valuestring && has_variable(ancestor, entry->valuestring) ? 1 : -1024;
    cJSON_ArrayForEach (entry, json_get(test, "env")) {
        g_autofree char *variable =
            g_strconcat(entry->string ? entry->string : "", "=", entry->valuestring, NULL);

        fit += has_variable(ancestor, variable);
    }
    return fit;
}

/* The caller frees the array, whose entries are borrowed. */
static GPtrArray *best_fits(const TestLists *lists, const Ancestor *test)
{
    g_autofree char *key = key_of(test);
    const TestList *list = g_hash_table_lookup(lists->by_key, key);
    const char *member = test->kind == ANCESTOR_MESON_TEST ? "meson" : "tests";
    GPtrArray *fits = g_ptr_array_new();
    const cJSON *each = NULL;
    gint64 best = 1;

    cJSON_ArrayForEach (each, json_get(list ? list->json : NULL, member)) {
        gint64 fit = rate_fit(each, test);

        if (fit < best || !json_string(each, "name"))
            continue;
        if (fit > best)
            g_ptr_array_set_size(fits, 0);
        best = fit;
        g_ptr_array_add(fits, (gpointer)each);
    }
    return fits;
}

GPtrArray *test_lists_match(const TestLists *lists, const Ancestor *test)
{
    GPtrArray *names = best_fits(lists, test);

    for (guint i = 0; i < names->len; i++)
        names->pdata[i] = (char *)json_string(names->pdata[i], "name");
    return names;
}

gboolean test_lists_may_expect_failure(const TestLists *lists, const Ancestor *test)
{
    g_autoptr(GPtrArray) fits = best_fits(lists, test);

    for (guint i = 0; i < fits->len; i++) {
        const cJSON *pattern = NULL;

        if (cJSON_IsTrue(property(fits->pdata[i], "WILL_FAIL")))
            return TRUE;
        cJSON_ArrayForEach (pattern, property(fits->pdata[i], "PASS_REGULAR_EXPRESSION")) {
            if (pattern->valuestring &&
                g_regex_match_simple(FAILURE_WORDS, pattern->valuestring, G_REGEX_RAW, 0))
                return TRUE;
        }
    }
    return fits->len == 0;
}

GPtrArray *test_lists_planned(const TestLists *lists, const Ancestor *ctest)
{
    const TestList *list = g_hash_table_lookup(lists->by_key, ctest->id);
    GPtrArray *names = g_ptr_array_new();
    const cJSON *each = NULL;

    cJSON_ArrayForEach (each, json_get(list && list->is_exact ? list->json : NULL, "tests")) {
        if (json_string(each, "name") && !cJSON_IsTrue(property(each, "DISABLED")))
            g_ptr_array_add(names, (char *)json_string(each, "name"));
    }
    return names;
}

void test_lists_free(TestLists *lists)
{
    g_hash_table_unref(lists->by_key);
    g_free(lists);
}
