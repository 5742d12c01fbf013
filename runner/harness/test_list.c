/* Keeps a harness's tests in order and by name. */
#include "runner/harness/test_list.h"

#include <string.h>

#include "mpitally/util/text.h"
#include "parsers/builder/suite_builder.h"
#include "runner/journal/reader.h"

static void listed_test_free(gpointer data)
{
    ListedTest *test = data;

    g_free(test->group);
    g_free(test->name);
    g_free(test->id);
    g_free(test->file);
    g_ptr_array_unref(test->handles);
    g_ptr_array_unref(test->needs);
    g_free(test);
}

TestList *test_list_new(const char *folder, gboolean has_points)
{
    TestList *list = g_new0(TestList, 1);

    list->tests = g_ptr_array_new_with_free_func(listed_test_free);
    list->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    list->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    list->folder = g_strdup(folder);
    list->has_points = has_points;
    return list;
}

static char *name_as_in_results(const TestList *list, const char *text)
{
    char *clean = text_clean(text, -1);

    journal_scrub_name(&clean, list->folder);
    return clean;
}

ListedTest *test_list_add(TestList *list, const char *group, const char *name, const char *handle)
{
    ListedTest *test = g_new(ListedTest, 1);

    *test = (ListedTest){.group = name_as_in_results(list, group),
                         .name = name_as_in_results(list, name),
                         .handles = g_ptr_array_new_with_free_func(g_free),
                         .needs = g_ptr_array_new_with_free_func(g_free),
                         .ms = -1};
    test->id = test_id(test->group, test->name);
    ListedTest *earlier = g_hash_table_lookup(list->by_id, test->id);
    if (earlier) {
        listed_test_free(test);
        test = earlier;
    } else {
        gboolean is_shared = g_hash_table_contains(list->by_name, test->name);

        g_ptr_array_add(list->tests, test);
        g_hash_table_insert(list->by_id, test->id, test);
        g_hash_table_insert(list->by_name, test->name, is_shared ? NULL : test);
    }
    g_ptr_array_add(test->handles, g_strdup(handle));
    return test;
}

ListedTest *test_list_add_in(TestList *list, const char *folder, const char *name,
                             const char *handle)
{
    g_autofree char *group = builder_folder_group(span_of(folder));

    return test_list_add(list, group, name, handle);
}

/* Where the " #2" of a repeated name begins, or NULL. */
static const char *find_repeat(const char *id)
{
    const char *hash = g_strrstr(id, " #");

    if (!hash || !hash[2] || hash[2 + strspn(hash + 2, G_CSET_DIGITS)])
        return NULL;
    return hash;
}

ListedTest *test_list_find(const TestList *list, const char *id)
{
    ListedTest *test = g_hash_table_lookup(list->by_id, id);

    if (test)
        return test;
    const char *end = list->has_points ? strchr(id, ' ') : find_repeat(id);
    if (!end)
        return NULL;
    g_autofree char *stem = g_strndup(id, end - id);
    return g_hash_table_lookup(list->by_id, stem);
}

void test_list_set_times(TestList *list, GHashTable *times)
{
    GHashTableIter iter;
    gpointer id, ms;

    if (!times)
        return;
    for (g_hash_table_iter_init(&iter, times); g_hash_table_iter_next(&iter, &id, &ms);) {
        ListedTest *test = test_list_find(list, id);

        if (test && GPOINTER_TO_INT(ms) >= 0)
            test->ms = MAX(test->ms, 0) + GPOINTER_TO_INT(ms);
    }
}

static int compare_strings(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *test_list_digest(const TestList *list)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    for (guint i = 0; i < list->tests->len; i++) {
        const ListedTest *test = list->tests->pdata[i];

        g_ptr_array_add(
            facts, g_strdup_printf("%u %d %s", test->handles->len, test->is_fixture, test->id));
        for (guint n = 0; n < test->needs->len; n++)
            g_ptr_array_add(facts, g_strconcat(test->id, "\n", test->needs->pdata[n], NULL));
    }
    g_ptr_array_sort(facts, compare_strings);
    for (guint i = 0; i < facts->len; i++)
        g_checksum_update(sum, facts->pdata[i], (gssize)strlen(facts->pdata[i]) + 1);
    return g_strdup(g_checksum_get_string(sum));
}

void test_list_free(TestList *list)
{
    g_hash_table_unref(list->by_id);
    g_hash_table_unref(list->by_name);
    g_ptr_array_unref(list->tests);
    g_free(list->folder);
    g_free(list->variant);
    g_free(list);
}
