/* automake's `make check`, under GNU make. Every make of the recursion also reads automake.mk, and
 * a file that sets TESTS for each folder: on the command line, one value would reach them all. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/error.h"
#include "runner/harness/harness.h"

EMBED(automake_rules, "runner/harness/automake.mk");
EMBED(automake_test_script, "runner/harness/automake_test.sh");

/* The older harness, whose tests write to make's own output. */
#define SERIAL "serial"

static void add_log_compiler(HarnessCall *call)
{
    if (call->ranks)
        harness_call_add(call,
                         " LOG_COMPILER=\"${MPIEXEC:-mpiexec} -n %d\" AM_LOG_FLAGS=", call->ranks);
}

static void add_make(HarnessCall *call, const char *chosen)
{
    harness_call_add_file(call, "mpitally.mk", automake_rules);
    harness_call_add_file(call, "mpitally-chosen.mk", chosen);
    harness_call_add_file(call, "test.sh", automake_test_script);
    harness_call_add(call, "MPITALLY_TOP=$(pwd -P)\nexport MPITALLY_TOP\n"
                           "set -- -I \"$MPITALLY_HARNESS\" --eval='include mpitally.mk'");
    if (call->suite->parallel) {
        harness_call_add(call, " -j");
        harness_call_add_cores(call);
    }
    add_log_compiler(call);
    harness_call_add_args(call);
    harness_call_add(call, "\n");
}

/* The test programs are built here, so that a retry, which starts from the files as they were
 * afterwards, need not build them again. `make check` reports whatever does not build. */
static void automake_list(HarnessCall *call)
{
    add_make(call, "");
    harness_call_add(call, "make \"$@\" -k -s all >/dev/null || :\n"
                           "exec make \"$@\" -s mpitally-list");
}

/* A line is "KIND<TAB>FOLDER<TAB>NAME<TAB>WORD", the word being as it stands in TESTS. */
static gboolean automake_read_list(const GString *notes, TestList *list, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

    for (char **line = lines; *line && **line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, "\t", 4);

        if (g_strv_length(parts) != 4)
            return error_input(error, "make listed something that is no test: %.200s", *line);
        if (strcmp(parts[0], SERIAL) == 0 && !list->variant)
            list->variant = g_strdup(SERIAL);
        g_autofree char *handle = g_strconcat(parts[1], "\t", parts[3], NULL);
        const char *folder = parts[1] + strspn(parts[1], ".");
        test_list_add_in(list, folder + (*folder == '/'), parts[2], handle);
    }
    return TRUE;
}

static void append_for_make(GString *text, const char *words, gsize len)
{
    for (gsize i = 0; i < len; i++) {
        if (words[i] == '$' || words[i] == '#')
            g_string_append_c(text, words[i] == '$' ? '$' : '\\');
        g_string_append_c(text, words[i]);
    }
}

static void append_setting(GString *text, const ListedTest *test, gboolean is_chosen)
{
    const char *handle = test->handles->pdata[0], *word = strchr(handle, '\t') + 1;

    g_string_append(text, "ifeq \"$(mpitally_folder)\" \"");
    append_for_make(text, handle, word - 1 - handle);
    g_string_append(text, is_chosen ? "\"\noverride TESTS += " : "\"\noverride TESTS :=");
    append_for_make(text, word, is_chosen ? strlen(word) : 0);
    g_string_append(text, "\nendif\n");
}

/* A folder that was not listed, which a check-local may enter, keeps its own tests. */
static void append_settings(GString *text, const HarnessCall *call)
{
    g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < call->list->tests->len; i++) {
        const ListedTest *test = call->list->tests->pdata[i];

        if (g_hash_table_add(groups, test->group))
            append_setting(text, test, FALSE);
    }
    for (guint i = 0; i < call->tests->len; i++)
        append_setting(text, call->tests->pdata[i], TRUE);
}

static void automake_run(HarnessCall *call)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    gint64 limit_ms = call->suite->test_timeout_ms;

    if (call->suite->parallel || !harness_call_is_whole(call))
        append_settings(chosen, call);
    /* Nothing tells the serial harness's tests from its other processes. */
    if (call->list->variant && limit_ms && (!call->stall_ms || limit_ms < call->stall_ms))
        call->stall_ms = limit_ms;
    add_make(call, chosen->str);
    harness_call_add(call, "exec make \"$@\" -k -w check");
}

/* With no TESTS, `make check` only builds. check-TESTS stays out of the subfolders, which lack the
 * test. */
static void automake_by_hand(HarnessCall *call, const WantedTest *test)
{
    if (test) {
        g_autofree char *setting = g_strconcat("TESTS=", test->name, NULL);
        harness_call_add(call, "make check TESTS=");
        harness_call_add_args(call);
        harness_call_add(call, "\nmake -C");
        harness_call_add_word(call, *test->group ? test->group : ".");
        harness_call_add(call, " check-TESTS");
        harness_call_add_word(call, setting);
    } else {
        harness_call_add(call, "make -k check");
    }
    harness_call_add(call, " VERBOSE=1");
    add_log_compiler(call);
    harness_call_add_args(call);
}

const Harness harness_automake = {
    .name = "automake",
    .format = "automake",
    .ranks = RANKS_EACH_TEST,
    .can_be_parallel = TRUE,
    .has_points = TRUE,
    .refused_args = (const char *const[]){"-C", "--directory", "TESTS=", "TEST_LOGS=", NULL},
    .list = automake_list,
    .read_list = automake_read_list,
    .run = automake_run,
    .by_hand = automake_by_hand,
};
