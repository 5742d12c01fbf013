/* `meson test`. */
#include "parsers/formats/meson.h"

#include <stdlib.h>
#include <string.h>

#include "runner/harness/harness.h"

static void meson_list(HarnessCall *call)
{
    harness_call_add(call, "exec >\"$MPITALLY_HARNESS/notes\"\n"
                           "meson --version\n"
                           "exec meson test --no-rebuild --list");
    harness_call_add_args(call);
}

static gboolean meson_read_list(const GString *notes, TestList *list, GError **error G_GNUC_UNUSED)
{
    g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

    list->variant = g_strdup(lines[0]);
    for (guint i = 1; lines[0] && lines[i]; i++) {
        Span name, selector;

        if (!*lines[i])
            continue;
        g_autofree char *group = meson_split_title(span_of(lines[i]), &name, &selector);
        g_autofree char *own = g_strndup(name.text, name.len);
        /* Newer versions put the project first. No test's own name has a colon. */
        const char *colon = strchr(own, ':');
        ListedTest *test = test_list_add(list, group, own, colon ? colon + 1 : own);
        /* Tests of one name give one result, the worst. */
        g_ptr_array_set_size(test->handles, 1);
    }
    return TRUE;
}

static gboolean takes_patterns(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);

    return major > 1 || (major == 1 && *rest && strtol(rest + 1, NULL, 10) >= 2);
}

/* ":NAME" is that test in any project, and never an option. */
static void add_names(HarnessCall *call)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) lines = g_string_new(NULL);
    const char *special = takes_patterns(call->list->variant) ? "[*?" : "";

    for (guint i = 0; i < call->tests->len; i++) {
        char *name = ((const ListedTest *)call->tests->pdata[i])->handles->pdata[0];

        if (!g_hash_table_add(seen, name))
            continue;
        g_string_append_c(lines, ':');
        for (const char *at = name; *at; at++)
            g_string_append_printf(lines, strchr(special, *at) ? "[%c]" : "%c", *at);
        g_string_append_c(lines, '\n');
    }
    harness_call_add_file(call, "chosen", lines->str);
    harness_call_add(call, "set -f\nIFS='\n'\nset -- $(cat \"$MPITALLY_HARNESS/chosen\")\n");
}

static void add_wrapper(HarnessCall *call)
{
    if (call->ranks)
        harness_call_add(call, " --wrapper \"${MPIEXEC:-mpiexec} -n %d\"", call->ranks);
}

/* Only under --verbose does it say that a test has started. */
static void meson_run(HarnessCall *call)
{
    if (!harness_call_is_whole(call))
        add_names(call);
    harness_call_add(call, "exec meson test --verbose --num-processes");
    harness_call_add_cores(call);
    add_wrapper(call);
    harness_call_add_args(call);
    harness_call_add(call, " \"$@\"");
}

static void meson_by_hand(HarnessCall *call, const WantedTest *test)
{
    harness_call_add(call, "meson test --print-errorlogs");
    add_wrapper(call);
    harness_call_add_args(call);
    if (test) {
        const char *colon = strchr(test->name, ':');
        g_autofree char *name = g_strconcat(":", colon ? colon + 1 : test->name, NULL);
        harness_call_add_word(call, name);
    }
}

const Harness harness_meson = {
    .name = "meson",
    .format = "meson",
    .ranks = RANKS_EACH_TEST,
    .can_be_parallel = TRUE,
    .refused_args = (const char *const[]){"--maxfail", "--slice", NULL},
    .list = meson_list,
    .read_list = meson_read_list,
    .run = meson_run,
    .by_hand = meson_by_hand,
};
