/* Finds the test that a launch belongs to. What a harness itself said comes first: a note of ctest,
 * meson or automake, or a variable. Then the program's name, which is all that MPICH's runtests
 * gives. Last, for a launch that went wrong, the failure that nothing else explains. */
#include <string.h>

#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

struct TestFinder {
    const Recording *recording;
    Suite *suite;
    GHashTable *by_key; /* a GPtrArray of Test * by id, selector, name and first word */
    GHashTable *taken;  /* the tests that have a launch */
};

/* What helps to choose among tests of one name. Each may be NULL. */
typedef struct {
    const char *cwd;
    char **argv;
    int size;
    gboolean failed;
} Clues;

static void index_test(TestFinder *finder, char *key, Test *test)
{
    GPtrArray *tests = g_hash_table_lookup(finder->by_key, key);

    if (tests) {
        g_free(key);
    } else {
        tests = g_ptr_array_new();
        g_hash_table_insert(finder->by_key, key, tests);
    }
    if (!tests->len || tests->pdata[tests->len - 1] != test)
        g_ptr_array_add(tests, test);
}

TestFinder *test_finder_new(const Recording *recording, Suite *suite)
{
    TestFinder *finder = g_new(TestFinder, 1);

    *finder = (TestFinder){
        recording, suite,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        index_test(finder, test_id(test->group, test->name), test);
        index_test(finder, g_strdup(test->name), test);
        index_test(finder, g_strndup(test->name, strcspn(test->name, " ")), test);
        if (test->evidence && test->evidence->selector)
            index_test(finder, g_strdup(test->evidence->selector), test);
    }
    return finder;
}

gboolean test_finder_has(const TestFinder *finder, const char *name)
{
    return g_hash_table_contains(finder->by_key, name);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static gboolean ran_in(const Test *test, const char *cwd)
{
    g_autofree char *group = g_build_filename("/", test->group, "/", NULL);
    g_autofree char *folder = g_strconcat(cwd, "/", NULL);

    return *test->group && g_str_has_suffix(folder, group);
}

/* runtests calls a test "PROGRAM RANKS ARGUMENTS". */
static int count_shared_words(const Test *test, const Clues *clues)
{
    g_auto(GStrv) words = g_strsplit(test->name, " ", 64);
    int shared = 0;

    if (!words[0] || !words[1] || !clues->argv)
        return 0;
    for (char **word = words + 1; *word; word++) {
        if (g_ascii_strtoll(*word, NULL, 10) == clues->size && word == words + 1)
            shared += 8;
        else if (g_strv_contains((const char *const *)clues->argv, *word))
            shared++;
    }
    return MIN(shared, 63);
}

static int rate_name(const Test *test, const char *key, const Clues *clues)
{
    g_autofree char *id = test_id(test->group, test->name);
    int rate = 0;

    if (clues->cwd && ran_in(test, clues->cwd))
        rate += 2048 + 1024 * (int)MIN(strlen(test->group), 1000);
    if (!clues->argv && strcmp(id, key) == 0)
        rate += 512;
    rate += 4 * count_shared_words(test, clues);
    return rate;
}

/* What is left to go by among tests that fit alike. */
static int rate_outcome(const TestFinder *finder, const Test *test, const Clues *clues)
{
    if (test->status == TEST_SKIPPED)
        return 0;
    return 2 * (test_status_is_bad(test->status) == clues->failed) +
           !g_hash_table_contains(finder->taken, test);
}

/* Replaces best where a test of that key rates higher. */
static void consider(const TestFinder *finder, const char *key, const Clues *clues, Test **best,
                     int *best_rate)
{
    const GPtrArray *tests = key ? g_hash_table_lookup(finder->by_key, key) : NULL;

    for (guint i = 0; tests && i < tests->len; i++) {
        int rate =
            rate_name(tests->pdata[i], key, clues) + rate_outcome(finder, tests->pdata[i], clues);

        if (*best && rate <= *best_rate)
            continue;
        *best = tests->pdata[i];
        *best_rate = rate;
    }
}

static Test *find(const TestFinder *finder, const char *key, const Clues *clues)
{
    Test *best = NULL;
    int rate = 0;

    consider(finder, key, clues, &best, &rate);
    return best;
}

static Test *find_listed(const TestFinder *finder, const Ancestor *ancestor, gboolean failed)
{
    g_autoptr(GPtrArray) names = test_lists_match(finder->recording->test_lists, ancestor);
    Test *best = NULL;
    int rate = 0;

    for (guint i = 0; i < names->len; i++)
        consider(finder, names->pdata[i], &(Clues){.failed = failed}, &best, &rate);
    return best;
}

static Test *find_by_note(const TestFinder *finder, const Ancestor *ancestor, gboolean failed)
{
    if (ancestor->kind == ANCESTOR_CTEST_TEST || ancestor->kind == ANCESTOR_MESON_TEST)
        return find_listed(finder, ancestor, failed);
    if (ancestor->kind != ANCESTOR_AUTOMAKE_TEST)
        return NULL;
    return find(finder, ancestor_option(ancestor, "--test-name"),
                &(Clues){.cwd = ancestor->cwd, .failed = failed});
}

/* The variable is "NODE (call)". A node is counted from pytest's root, which a report's need not.
 */
static Test *find_pytest(const TestFinder *finder, const char *variable, gboolean failed)
{
    const char *phase = variable ? g_strrstr(variable, " (") : NULL;

    if (!phase)
        return NULL;
    g_autofree char *node = g_strndup(variable, phase - variable);
    const Clues clues = {.failed = failed};
    for (const char *at = node; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL) {
        if (test_finder_has(finder, at))
            return find(finder, at, &clues);
    }
    const char *name = g_strrstr_len(node, (gssize)strcspn(node, "["), "::");
    return name ? find(finder, name + strlen("::"), &clues) : NULL;
}

static Test *find_by_chain(const TestFinder *finder, const GPtrArray *chain, gboolean failed)
{
    Test *test = NULL;

    for (guint i = 0; !test && i < chain->len; i++)
        test = find_by_note(finder, chain->pdata[i], failed);
    return test;
}

/* A suite that is one command's exit status has one test, whatever happens in it. */
static Test *find_by_invocation(const TestFinder *finder, const char *test_variable,
                                gboolean failed)
{
    const Suite *suite = finder->suite;

    if (strcmp(suite->format, "exit") == 0 && suite->tests->len == 1)
        return suite->tests->pdata[0];
    return find(finder, test_variable, &(Clues){.failed = failed});
}

Test *test_finder_by_ancestor(TestFinder *finder, const char *ancestor_id, gboolean failed)
{
    g_autoptr(GPtrArray) chain = ancestors_chain(&finder->recording->ancestors, ancestor_id);
    const Ancestor *last = chain->len ? chain->pdata[chain->len - 1] : NULL;
    Test *test = find_by_chain(finder, chain, failed);

    if (!test && last)
        test = find_by_invocation(finder, last->test, failed);
    return test || !last ? test : find(finder, last->running_test, &(Clues){.failed = failed});
}

/* pytest's variable is then only that of the test which first needed MPI. */
static gboolean runs_pytest(char **argv)
{
    for (; *argv; argv++) {
        if (g_str_has_prefix(base_name(*argv), "pytest") || !strcmp(base_name(*argv), "py.test"))
            return TRUE;
    }
    return FALSE;
}

/* A list may run one program many times under one name. Where each of those tests has had its
 * launch, their order tells. */
static Test *find_by_order(const TestFinder *finder, const KeptLaunch *kept, const char *key,
                           const Clues *clues, const Test *best)
{
    const GPtrArray *tests = g_hash_table_lookup(finder->by_key, key);
    g_autoptr(GPtrArray) alike = g_ptr_array_new();
    guint launches = 0;
    guint ordinal = kept_launch_ordinal(kept, finder->recording, &launches);

    for (guint i = 0; i < tests->len; i++) {
        Test *test = tests->pdata[i];

        if (test->status != TEST_SKIPPED &&
            rate_name(test, key, clues) == rate_name(best, key, clues))
            g_ptr_array_add(alike, test);
    }
    return alike->len == launches && ordinal < launches ? alike->pdata[ordinal] : NULL;
}

static Test *find_by_program(const TestFinder *finder, const KeptLaunch *kept)
{
    const LaunchProcess *process = kept_launch_process(kept);
    const Clues clues = {process->cwd, process->argv, kept->launch->size, !kept->ended_well};
    const char *key = base_name(process->argv[0] ? process->argv[0] : "");

    /* A script comes after its interpreter. */
    if (*key && !test_finder_has(finder, key) && process->argv[1] && strchr(process->argv[1], '.'))
        key = base_name(process->argv[1]);
    Test *best = find(finder, key, &clues);
    Test *in_order = best ? find_by_order(finder, kept, key, &clues, best) : NULL;
    if (!best || in_order)
        return in_order;
    /* Its own test is then likely one of the passes that the log does not name. */
    gboolean may_be_unnamed = kept->ended_well && finder->suite->unnamed[TEST_PASSED] > 0;
    return may_be_unnamed && test_status_is_bad(best->status) ? NULL : best;
}

Test *test_finder_by_launch(TestFinder *finder, const KeptLaunch *kept)
{
    g_autoptr(GPtrArray) chain = ancestors_chain(&finder->recording->ancestors,
                                                 kept_launch_variable(kept, ANCESTOR_VARIABLE));
    const Ancestor *last = chain->len ? chain->pdata[chain->len - 1] : NULL;
    gboolean failed = !kept->ended_well;
    Test *test = find_by_chain(finder, chain, failed);

    if (!test && !runs_pytest(kept_launch_process(kept)->argv))
        test = find_pytest(finder, kept_launch_variable(kept, "PYTEST_CURRENT_TEST"), failed);
    if (!test)
        test = find_by_invocation(finder, kept_launch_variable(kept, "MPITALLY_TEST"), failed);
    if (!test)
        test = find_by_program(finder, kept);
    if (!test && last)
        test = find(finder, last->running_test, &(Clues){.failed = failed});
    if (test)
        g_hash_table_add(finder->taken, test);
    return test;
}

/* GoogleTest makes a class SUITE_NAME_Test of each test. */
static Test *find_gtest(const TestFinder *finder, const char *function)
{
    const char *end = strstr(function, "_Test::TestBody");
    const char *scope = end ? g_strrstr_len(function, end - function, "::") : NULL;
    const char *start = scope ? scope + strlen("::") : function;

    for (const char *gap = start; end && gap < end; gap++) {
        if (*gap != '_')
            continue;
        g_autofree char *id =
            g_strdup_printf("%.*s.%.*s", (int)(gap - start), start, (int)(end - gap - 1), gap + 1);
        if (test_finder_has(finder, id))
            return find(finder, id, &(Clues){0});
    }
    return NULL;
}

Test *test_finder_by_call(TestFinder *finder, const char *pytest_test, const char *function)
{
    Test *test = find_pytest(finder, pytest_test, FALSE);
    const GPtrArray *named = function ? g_hash_table_lookup(finder->by_key, function) : NULL;

    if (test || !function)
        return test;
    return named && named->len == 1 ? named->pdata[0] : find_gtest(finder, function);
}

static gboolean was_interrupted(const Test *test)
{
    static const char *const causes[] = {"timeout", "crash",      "abort", "killed",
                                         "exit",    "unfinished", NULL};
    const char *cause = test->evidence ? test->evidence->cause : NULL;

    return test->status == TEST_ERROR && cause && g_strv_contains(causes, cause);
}

Test *test_finder_first_interrupted(const TestFinder *finder)
{
    for (guint i = 0; i < finder->suite->tests->len; i++) {
        if (was_interrupted(finder->suite->tests->pdata[i]))
            return finder->suite->tests->pdata[i];
    }
    return NULL;
}

static gboolean names_program(const Test *test, const KeptLaunch *kept)
{
    const char *program = kept_launch_process(kept)->argv[0];
    const Evidence *evidence = test->evidence;

    if (!program || !evidence || !strchr(program, '/'))
        return FALSE;
    return strstr(evidence->message ? evidence->message : "", program) ||
           strstr(evidence->output ? evidence->output : "", program);
}

GPtrArray *test_finder_by_failure(TestFinder *finder, const KeptLaunch *kept)
{
    const GPtrArray *all = finder->recording->kept;
    gboolean is_last = all->pdata[all->len - 1] == kept;
    GPtrArray *found = g_ptr_array_new();
    Test *naming = NULL, *only = NULL;
    guint unexplained = 0;

    for (guint i = 0; i < finder->suite->tests->len; i++) {
        Test *test = finder->suite->tests->pdata[i];

        if (!test_status_is_bad(test->status) || g_hash_table_contains(finder->taken, test))
            continue;
        /* Only the last launch can have taken the harness with it. */
        if (is_last && was_interrupted(test) && !(found->len && test_is_synthetic(test)))
            g_ptr_array_add(found, test);
        if (!naming && names_program(test, kept))
            naming = test;
        only = test;
        unexplained++;
    }
    /* Any other launch may have been meant to fail. */
    if (!naming && unexplained == 1 && (kept->was_stopped || finder->recording->launch_count == 1))
        naming = only;
    if (!found->len && naming)
        g_ptr_array_add(found, naming);
    for (guint i = 0; i < found->len; i++)
        g_hash_table_add(finder->taken, found->pdata[i]);
    return found;
}

void test_finder_free(TestFinder *finder)
{
    g_hash_table_unref(finder->by_key);
    g_hash_table_unref(finder->taken);
    g_free(finder);
}
