/* Lists the tests that a script's ctest or `make check` was to run when it was stopped. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

#define NAMES_IN_MESSAGE 5

typedef struct {
    const TestFinder *finder;
    GHashTable *started; /* FOLDER/LOG of automake's tests */
    GPtrArray *names;
    guint planned;
} Unrun;

static void add_ctest(Unrun *unrun, const TestLists *lists, const Ancestor *ctest)
{
    g_autoptr(GPtrArray) planned = test_lists_planned(lists, ctest);

    unrun->planned += planned->len;
    for (guint i = 0; i < planned->len; i++) {
        if (!test_finder_has(unrun->finder, planned->pdata[i]))
            g_ptr_array_add(unrun->names, g_strdup(planned->pdata[i]));
    }
}

static void add_automake(Unrun *unrun, const Ancestor *make)
{
    const char *list = ancestor_option(make, "TEST_LOGS");
    g_auto(GStrv) logs = g_strsplit_set(list ? list : "", " \t\n", -1);

    for (char **log = logs; *log; log++) {
        if (!g_str_has_suffix(*log, ".log"))
            continue;
        unrun->planned++;
        if (g_hash_table_add(unrun->started, g_build_filename(make->cwd, *log, NULL)))
            g_ptr_array_add(unrun->names, g_strndup(*log, strlen(*log) - strlen(".log")));
    }
}

/* One that runs inside a test is that test's own affair. */
static gboolean is_outermost(const Ancestors *ancestors, const Ancestor *ancestor)
{
    return !g_hash_table_contains(ancestors->by_id, ancestor->parent_id);
}

static void add_problem(const Unrun *unrun, Suite *suite)
{
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GString) all = g_string_new(NULL);

    g_string_printf(message, "%u of %u did not run:", unrun->names->len, unrun->planned);
    for (guint i = 0; i < unrun->names->len; i++) {
        g_autofree char *name = text_line(unrun->names->pdata[i], -1, 200);

        if (i < NAMES_IN_MESSAGE)
            g_string_append_printf(message, "%s %s", i ? "," : "", name);
        g_string_append_printf(all, "%s\n", name);
    }
    if (unrun->names->len > NAMES_IN_MESSAGE)
        g_string_append_printf(message, " and %u more", unrun->names->len - NAMES_IN_MESSAGE);
    Test *test = suite_add_problem(suite, "(unfinished)", "unfinished", message->str);
    test_evidence(test)->output = text_clip(all->str, -1, RESULT_MAX_OUTPUT_BYTES);
}

void unrun_add(const Recording *recording, const TestFinder *finder, Suite *suite)
{
    const Ancestors *ancestors = &recording->ancestors;
    g_autoptr(GHashTable) started = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Unrun unrun = {finder, started, names, 0};

    for (guint i = 0; i < ancestors->all->len; i++) {
        const Ancestor *ancestor = ancestors->all->pdata[i];
        const char *log = ancestor_option(ancestor, "--log-file");

        if (ancestor->kind == ANCESTOR_AUTOMAKE_TEST && log)
            g_hash_table_add(started, g_build_filename(ancestor->cwd, log, NULL));
    }
    for (guint i = 0; i < ancestors->all->len; i++) {
        const Ancestor *ancestor = ancestors->all->pdata[i];

        if (ancestor->kind == ANCESTOR_CTEST && is_outermost(ancestors, ancestor))
            add_ctest(&unrun, recording->test_lists, ancestor);
        if (ancestor->kind == ANCESTOR_AUTOMAKE && is_outermost(ancestors, ancestor))
            add_automake(&unrun, ancestor);
    }
    if (names->len)
        add_problem(&unrun, suite);
}
