/* A suite's programs as a harness, so that they too can be divided into shards and left out. The
 * agent finds and starts them. */
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "runner/harness/harness.h"

static void programs_list(HarnessCall *call)
{
    for (char **glob = call->suite->programs; *glob; glob++)
        harness_call_add_entry(call, "list_programs", *glob);
    harness_call_add(call, ":");
}

/* Each entry ends in a NUL: "+" and a program, or "-" and a glob that matches none. */
static gboolean programs_read_list(const GString *notes, TestList *list, GError **error)
{
    for (const char *at = notes->str; at < notes->str + notes->len; at += strlen(at) + 1) {
        if (*at == '-')
            return error_input(error, "no executable file matches %s", at + 1);
        if (*at != '+')
            continue;
        const char *path = at + 1, *slash = strrchr(path, '/');
        g_autofree char *group = g_strndup(path, slash ? slash + 1 - path : 0);
        test_list_add(list, group, path + strlen(group), path);
    }
    return TRUE;
}

static void programs_run(HarnessCall *call)
{
    for (guint i = 0; i < call->tests->len; i++) {
        const ListedTest *test = call->tests->pdata[i];

        for (guint h = 0; h < test->handles->len; h++)
            harness_call_add_entry(call, "only", test->handles->pdata[h]);
    }
}

static void programs_by_hand(HarnessCall *call, const WantedTest *test)
{
    if (test) {
        g_autofree char *path = g_strconcat(*test->id == '/' ? "" : "./", test->id, NULL);
        g_autofree char *word = text_shell_word(path);
        harness_call_add_launcher(call, call->ranks);
        harness_call_add(call, "%s", word);
        return;
    }
    harness_call_add(call, "for program in");
    for (char **glob = call->suite->programs; *glob; glob++)
        harness_call_add(call, " %s%s", **glob == '/' ? "" : "./", *glob);
    harness_call_add(call, "; do ");
    harness_call_add_launcher(call, call->ranks);
    harness_call_add(call, "\"$program\"; done");
}

const Harness harness_programs = {
    .name = "programs",
    .ranks = RANKS_EACH_TEST,
    .can_be_parallel = TRUE,
    .list = programs_list,
    .read_list = programs_read_list,
    .run = programs_run,
    .by_hand = programs_by_hand,
};
