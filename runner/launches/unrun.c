/* Lists the tests that a script's ctest, `make check`, pytest or unittest had left when it was
 * stopped. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

#define NAMES_IN_MESSAGE 5

typedef struct {
    const TestFinder *finder;
    GHashTable *started; /* FOLDER/LOG of automake's tests */
    GPtrArray *names;
    guint planned; /* 0 where that is not known */
    guint unnamed;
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

static gboolean has_only_launchers_before(const Ancestors *ancestors, const Ancestor *note)
{
    g_autoptr(GPtrArray) chain = ancestors_chain(ancestors, note->parent_id);

    for (guint i = 0; i < chain->len; i++) {
        if (((const Ancestor *)chain->pdata[i])->kind != ANCESTOR_LAUNCHER)
            return FALSE;
    }
    return TRUE;
}

/* The rank that got furthest has the fewest left. */
static void add_python(Unrun *unrun, const Ancestors *ancestors)
{
    const Ancestor *least = NULL;

    for (guint i = 0; i < ancestors->all->len; i++) {
        const Ancestor *note = ancestors->all->pdata[i];

        if (note->kind != ANCESTOR_TESTS_LEFT || !has_only_launchers_before(ancestors, note))
            continue;
        if (!least || note->count < least->count)
            least = note;
    }
    if (!least)
        return;
    for (guint i = 0; i < least->args->len; i++)
        g_ptr_array_add(unrun->names, g_strdup(least->args->pdata[i]));
    unrun->unnamed = least->count - MIN(least->count, least->args->len);
}

static void add_problem(const Unrun *unrun, Suite *suite)
{
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GString) all = g_string_new(NULL);
    guint count = unrun->names->len + unrun->unnamed;

    g_string_printf(message, "%u", count);
    if (unrun->planned)
        g_string_append_printf(message, " of %u", unrun->planned);
    g_string_append(message, " did not run:");
    for (guint i = 0; i < unrun->names->len; i++) {
        g_autofree char *name = text_line(unrun->names->pdata[i], -1, 200);

        if (i < NAMES_IN_MESSAGE)
            g_string_append_printf(message, "%s %s", i ? "," : "", name);
        g_string_append_printf(all, "%s\n", name);
    }
    if (count > NAMES_IN_MESSAGE)
        g_string_append_printf(message, " and %u more", count - NAMES_IN_MESSAGE);
    Test *test = suite_add_problem(suite, "(unfinished)", "unfinished", message->str);
    test_evidence(test)->output = text_clip(all->str, -1, RESULT_MAX_OUTPUT_BYTES);
}

void unrun_add(const Recording *recording, const TestFinder *finder, Suite *suite)
{
    const Ancestors *ancestors = &recording->ancestors;
    g_autoptr(GHashTable) started = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Unrun unrun = {finder, started, names, 0, 0};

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
    if (!unrun.planned)
        add_python(&unrun, ancestors);
    if (names->len)
        add_problem(&unrun, suite);
}
