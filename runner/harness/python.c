/* pytest and unittest. Modules of ours, loaded into the harness's own process, list and choose the
 * tests, and note which one runs. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "runner/harness/harness.h"

EMBED(python_notes_module, "runner/harness/mpitally_notes.py");
EMBED(python_pytest_module, "runner/harness/mpitally_pytest.py");
EMBED(python_unittest_module, "runner/harness/mpitally_unittest.py");

static void add_python(HarnessCall *call)
{
    harness_call_add_file(call, "mpitally_notes.py", python_notes_module);
    if (!call->tests)
        harness_call_add_file(call, "listing", "");
    else if (call->suite->parallel || !harness_call_is_whole(call))
        harness_call_add_chosen(call);
    harness_call_add(call, "export PYTHONPATH=\"${PYTHONPATH:+$PYTHONPATH:}$MPITALLY_HARNESS\"\n"
                           "exec \"${PYTHON:-python3}\" -m");
}

/* Our options come last, to outweigh the project's -q and -x. */
static void pytest_call(HarnessCall *call)
{
    harness_call_add_file(call, "mpitally_pytest.py", python_pytest_module);
    add_python(call);
    harness_call_add(call, " pytest -p mpitally_pytest");
    if (call->tests && call->suite->parallel && !call->shows_output) {
        harness_call_add(call, " -n");
        harness_call_add_cores(call);
    }
    harness_call_add_args(call);
    harness_call_add(call, " --maxfail=0 --continue-on-collection-errors -o "
                           "cache_dir=\"$MPITALLY_HARNESS/cache\"");
    if (call->tests && (call->shows_output || call->suite->fail_on || call->suite->pass_on))
        harness_call_add(call, " --capture=no");
    harness_call_add(call, call->tests ? " --verbosity=1" : " --collect-only --verbosity=-2");
}

static void unittest_call(HarnessCall *call)
{
    harness_call_add_file(call, "mpitally_unittest.py", python_unittest_module);
    add_python(call);
    harness_call_add(call, " mpitally_unittest");
    harness_call_add_args(call);
}

/* A line is "GROUP<TAB>NAME<TAB>HANDLE", with no handle for a file that cannot be collected. */
static gboolean python_read_list(const GString *notes, TestList *list, GError **error G_GNUC_UNUSED)
{
    g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, "\t", 3);

        if (g_strv_length(parts) != 3)
            continue;
        ListedTest *test = test_list_add(list, parts[0], parts[1], parts[2]);
        test->is_load_error = !*parts[2];
        /* One that is collected twice gives one result. */
        g_ptr_array_set_size(test->handles, 1);
    }
    return TRUE;
}

static void add_module(HarnessCall *call, const char *module)
{
    harness_call_add_launcher(call, call->ranks);
    harness_call_add(call, "\"${PYTHON:-python3}\" -m %s", module);
}

/* Whether an argument names tests, which would run too: it is no option, nor an option's value. */
static gboolean is_path_argument(GStrv args, guint at, const char *id)
{
    if (*args[at] == '-')
        return FALSE;
    if (g_str_has_prefix(id, args[at]) &&
        strchr("/:", id[strlen(args[at]) - g_str_has_suffix(args[at], "/")]))
        return TRUE;
    return at == 0 || *args[at - 1] != '-' || strchr(args[at - 1], '=');
}

static void pytest_by_hand(HarnessCall *call, const WantedTest *test)
{
    GStrv args = call->suite->args;

    add_module(call, "pytest");
    for (guint i = 0; args[i]; i++) {
        if (!test || !is_path_argument(args, i, test->id))
            harness_call_add_arg(call, args[i]);
    }
    if (test)
        harness_call_add_word(call, test->id);
}

/* A subtest runs with its test, and a fixture such as setUpClass with all of its group. */
static void unittest_by_hand(HarnessCall *call, const WantedTest *test)
{
    add_module(call, "unittest");
    harness_call_add_args(call);
    if (!test)
        return;
    g_autofree char *pattern =
        g_str_has_prefix(test->name, "test")
            ? g_strdup_printf("*%s.%.*s", test->group, (int)strcspn(test->name, " "), test->name)
            : g_strconcat("*", test->group, "*", NULL);
    harness_call_add(call, " -k");
    harness_call_add_word(call, pattern);
}

const Harness harness_pytest = {
    .name = "pytest",
    .format = "pytest",
    .ranks = RANKS_EACH_RANK,
    .can_be_parallel = TRUE,
    .is_one_process = TRUE,
    .captures_output = TRUE,
    .worker_death = "' crashed while running '",
    .list = pytest_call,
    .read_list = python_read_list,
    .run = pytest_call,
    .by_hand = pytest_by_hand,
};

const Harness harness_unittest = {
    .name = "unittest",
    .format = "unittest",
    .ranks = RANKS_EACH_RANK,
    .is_one_process = TRUE,
    .list = unittest_call,
    .read_list = python_read_list,
    .run = unittest_call,
    .by_hand = unittest_by_hand,
};
