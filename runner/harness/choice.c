/* Holds a harness to its list: every test that was chosen must give a result. */
#include "runner/harness/choice.h"

#include <string.h>

#include "mpitally/util/text.h"
#include "runner/harness/shards.h"

#define NAMES_IN_MESSAGE 5

struct TestChoice {
    const TestList *list;
    const SuiteRequest *request;
    GHashTable *chosen;  /* of ListedTest * */
    GHashTable *hangs;   /* those of them that are not run */
    GHashTable *results; /* ListedTest * to how many it gave */
};

/* A failure of a module's or a class's set-up is named for all the tests in it. */
static gboolean is_within(const ListedTest *test, const char *name)
{
    if (!g_str_has_prefix(test->id, name) || strlen(name) > strlen(test->group))
        return FALSE;
    const char *rest = test->id + strlen(name);
    return *rest == '.' || g_str_has_prefix(rest, "::");
}

static gboolean choose_within(TestChoice *choice, const char *name)
{
    gboolean found = FALSE;

    for (guint i = 0; i < choice->list->tests->len; i++) {
        if (is_within(choice->list->tests->pdata[i], name)) {
            g_hash_table_add(choice->chosen, choice->list->tests->pdata[i]);
            found = TRUE;
        }
    }
    return found;
}

static void choose_named(TestChoice *choice, const char *name)
{
    ListedTest *test = test_list_find(choice->list, name);
    const char *dot = strrchr(name, '.');

    if (test) {
        g_hash_table_add(choice->chosen, test);
    } else if (!choose_within(choice, name) && dot &&
               g_regex_match_simple("^\\.(setUp|tearDown)(Class|Module)$", dot, 0, 0)) {
        g_autofree char *owner = g_strndup(name, dot - name);

        choose_within(choice, owner);
    }
}

static void choose_matching(TestChoice *choice, const char *pattern)
{
    for (guint i = 0; i < choice->list->tests->len; i++) {
        ListedTest *test = choice->list->tests->pdata[i];

        if (text_glob(pattern, test->id) || text_glob(pattern, test->name))
            g_hash_table_add(choice->chosen, test);
    }
    choose_named(choice, pattern);
}

static gboolean is_not_in(gpointer test, gpointer unused G_GNUC_UNUSED, gpointer set)
{
    return !g_hash_table_contains(set, test);
}

TestChoice *test_choice_new(const TestList *list, const SuiteRequest *request)
{
    TestChoice *choice = g_new(TestChoice, 1);

    *choice = (TestChoice){list, request, g_hash_table_new(NULL, NULL),
                           g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    for (char **name = request->tests; name && *name; name++)
        choose_named(choice, *name);
    if (!request->tests)
        choose_matching(choice, request->pattern ? request->pattern : "*");
    if (request->shard_count > 1) {
        g_autoptr(GHashTable) share = shard_tests(list, request->shard, request->shard_count);

        g_hash_table_foreach_remove(choice->chosen, is_not_in, share);
    }
    for (char **id = request->known_hangs; id && *id; id++) {
        ListedTest *test = g_hash_table_lookup(list->by_id, *id);

        if (g_hash_table_contains(choice->chosen, test))
            g_hash_table_add(choice->hangs, test);
    }
    return choice;
}

gboolean test_choice_is_empty(const TestChoice *choice)
{
    return g_hash_table_size(choice->chosen) == 0;
}

static guint count_results(const TestChoice *choice, const ListedTest *test)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(choice->results, test));
}

static gboolean lacks_result(const TestChoice *choice, const ListedTest *test)
{
    if (!g_hash_table_contains(choice->chosen, test) || g_hash_table_contains(choice->hangs, test))
        return FALSE;
    return count_results(choice, test) < (choice->list->has_points ? 1 : test->handles->len);
}

/* A clean-up needs every test that it follows, which in a shard would be those of all the others.
 */
static void add_needs(const TestChoice *choice, GHashTable *wanted)
{
    GList *waiting = g_hash_table_get_keys(wanted);

    while (waiting) {
        const ListedTest *test = waiting->data;

        waiting = g_list_delete_link(waiting, waiting);
        if (test->is_cleanup && choice->request->shard_count > 1)
            continue;
        for (guint i = 0; i < test->needs->len; i++) {
            ListedTest *needed = g_hash_table_lookup(choice->list->by_id, test->needs->pdata[i]);

            if (!needed || g_hash_table_contains(choice->hangs, needed))
                continue;
            if (g_hash_table_add(wanted, needed))
                waiting = g_list_prepend(waiting, needed);
        }
    }
}

/* A test that was never timed may be the longest of all. */
static int compare_longest_first(gconstpointer a, gconstpointer b)
{
    guint64 x = (*(ListedTest *const *)a)->ms, y = (*(ListedTest *const *)b)->ms;

    return (x < y) - (x > y);
}

GPtrArray *test_choice_remaining(const TestChoice *choice, gboolean longest_first)
{
    const GPtrArray *all = choice->list->tests;
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    GPtrArray *tests = g_ptr_array_new();

    for (guint i = 0; i < all->len; i++) {
        if (lacks_result(choice, all->pdata[i]) && !count_results(choice, all->pdata[i]))
            g_hash_table_add(wanted, all->pdata[i]);
    }
    add_needs(choice, wanted);
    for (guint i = 0; i < all->len; i++) {
        if (g_hash_table_contains(wanted, all->pdata[i]))
            g_ptr_array_add(tests, all->pdata[i]);
    }
    if (longest_first)
        g_ptr_array_sort(tests, compare_longest_first);
    return tests;
}

/* runtests 4.0 names a test that it cannot build by its program alone. */
static ListedTest *find_unbuilt(const TestChoice *choice, const Test *test)
{
    gsize len = strcspn(test->name, " ");

    if (!test_status_is_bad(test->status) || (test->name[len] && test->name[len + 1] != '#'))
        return NULL;
    for (guint i = 0; i < choice->list->tests->len; i++) {
        ListedTest *listed = choice->list->tests->pdata[i];

        if (strncmp(listed->name, test->name, len) != 0 || listed->name[len] != ' ')
            continue;
        if (*listed->group && !strcmp(listed->group, test->group) && lacks_result(choice, listed))
            return listed;
    }
    return NULL;
}

static ListedTest *find_listed(const TestChoice *choice, Suite *results, Test *test)
{
    g_autofree char *id = test_id(test->group, test->name);
    ListedTest *listed = test_list_find(choice->list, id);

    if (listed)
        return listed;
    if (*test->group) {
        listed = find_unbuilt(choice, test);
        if (listed)
            suite_rename(results, test, listed->group, listed->name);
        return listed;
    }
    /* A make that does not say which folder it is in leaves a result without its group. */
    g_autofree char *name = g_strdup(test->name);
    id[choice->list->has_points ? strcspn(id, " ") : strlen(id)] = '\0';
    listed = g_hash_table_lookup(choice->list->by_name, id);
    if (listed)
        suite_rename(results, test, listed->group, name);
    return listed;
}

static void add_listed_facts(Test *test, const ListedTest *listed)
{
    g_autofree char *id = test_id(test->group, test->name);

    if (test->evidence)
        g_clear_pointer(&test->evidence->selector, g_free);
    if (!test_status_is_bad(test->status))
        return;
    if (strcmp(id, listed->id) != 0)
        test_evidence(test)->selector = g_strdup(listed->id);
    if (listed->file) {
        g_free(test_evidence(test)->list);
        test->evidence->list = g_strdup(listed->file);
    }
}

/* What is not in the list, such as a fixture outside the suite's filter, is the first shard's. */
static gboolean is_unasked(const TestChoice *choice, const Test *test, const ListedTest *listed)
{
    if (listed && g_hash_table_contains(choice->chosen, listed))
        return FALSE;
    if (listed && listed->is_load_error)
        return TRUE;
    if (choice->request->shard_count <= 1 || test_status_is_bad(test->status))
        return FALSE;
    return listed || choice->request->shard > 1;
}

gboolean test_choice_take(TestChoice *choice, Suite *results)
{
    guint known = g_hash_table_size(choice->results);

    for (guint i = results->tests->len; i-- > 0;) {
        Test *test = results->tests->pdata[i];

        if (test_is_synthetic(test))
            continue;
        ListedTest *listed = find_listed(choice, results, test);
        if (listed) {
            add_listed_facts(test, listed);
            g_hash_table_insert(choice->results, listed,
                                GUINT_TO_POINTER(count_results(choice, listed) + 1));
        }
        if (is_unasked(choice, test, listed))
            g_ptr_array_remove_index(results->tests, i);
    }
    suite_number_repeats(results);
    return g_hash_table_size(choice->results) > known;
}

static void add_missing(const TestChoice *choice, const GPtrArray *missing, Suite *suite)
{
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);

    g_string_printf(message, "%u of %u listed tests gave no result:", missing->len,
                    g_hash_table_size(choice->chosen));
    for (guint i = 0; i < missing->len; i++) {
        const ListedTest *test = missing->pdata[i];

        if (i < NAMES_IN_MESSAGE)
            g_string_append_printf(message, "%s %.200s", i ? "," : "", test->id);
        g_string_append_printf(names, "%s\n", test->id);
    }
    if (missing->len > NAMES_IN_MESSAGE)
        g_string_append(message, " and others");
    Test *problem = suite_add_problem(suite, "(no result)", "unfinished", message->str);
    test_evidence(problem)->output = text_clip(names->str, -1, RESULT_MAX_OUTPUT_BYTES);
    suite->finished = FALSE;
}

void test_choice_finish(const TestChoice *choice, Suite *suite)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();

    for (guint i = 0; i < choice->list->tests->len; i++) {
        ListedTest *test = choice->list->tests->pdata[i];

        if (lacks_result(choice, test))
            g_ptr_array_add(missing, test);
        if (g_hash_table_contains(choice->hangs, test) && !count_results(choice, test))
            test_evidence(suite_add(suite, test->group, test->name, TEST_SKIPPED))->message =
                g_strdup("not run: it is expected to fail, and hung when it last ran");
    }
    if (missing->len)
        add_missing(choice, missing, suite);
}

void test_choice_free(TestChoice *choice)
{
    g_hash_table_unref(choice->chosen);
    g_hash_table_unref(choice->hangs);
    g_hash_table_unref(choice->results);
    g_free(choice);
}
