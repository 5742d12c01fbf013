/* MPICH's runtests, through mpich_runtests.pl. Its console gives the progress, and its JUnit file
 * the results, since only that names the tests which it skips or cannot build. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "runner/harness/harness.h"

EMBED(mpich_script, "runner/harness/mpich_runtests.pl");

static void add_script(HarnessCall *call, const char *action)
{
    harness_call_add_file(call, "runtests.pl", mpich_script);
    harness_call_add(call, "exec perl \"$MPITALLY_HARNESS/runtests.pl\" %s", action);
    harness_call_add_args(call);
}

static void mpich_list(HarnessCall *call)
{
    add_script(call, "list");
}

/* A line is "LIST<TAB>NAME<TAB>FOLDER<TAB>LINE", the last being for that folder's list. */
static gboolean mpich_read_list(const GString *notes, TestList *list, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

    for (char **line = lines; *line && **line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, "\t", 4);

        if (g_strv_length(parts) != 4)
            return error_input(error, "the testlists have something that is no test: %.200s",
                               *line);
        g_autofree char *handle = g_strconcat(parts[2], "\t", parts[3], NULL);
        ListedTest *test = test_list_add_in(list, parts[2], parts[1], handle);
        g_autofree char *own = text_clean(parts[0], -1);
        g_autofree char *others = test->file;

        /* A name that several lists have is in no one of them. */
        test->file = others && !g_str_equal(others, own) ? g_strconcat(others, ",", own, NULL)
                                                         : g_strdup(own);
    }
    return TRUE;
}

static void mpich_run(HarnessCall *call)
{
    harness_call_add_chosen(call);
    add_script(call, "run");
}

static gboolean is_setting(const char *word)
{
    return g_regex_match_simple("^[A-Z_][A-Z0-9_]*=", word, 0, 0);
}

/* A name is the program, its rank count, its arguments and then its variables. */
static void mpich_by_hand(HarnessCall *call, const WantedTest *test)
{
    g_auto(GStrv) words = g_strsplit(test ? test->name : "", " ", -1);

    if (g_strv_length(words) < 2) {
        harness_call_add(call, "make testing");
        return;
    }
    g_autofree char *program = g_strconcat("./", words[0], NULL);
    harness_call_add(call, "cd --");
    harness_call_add_word(call, *test->group ? test->group : ".");
    harness_call_add(call, "\nmake");
    harness_call_add_word(call, program);
    harness_call_add(call, "\nenv");
    for (char **word = words + 2; *word; word++) {
        if (is_setting(*word))
            harness_call_add_word(call, *word);
    }
    harness_call_add(call, " ${MPIEXEC:-mpiexec} -n");
    harness_call_add_word(call, words[1]);
    harness_call_add_word(call, program);
    for (char **word = words + 2; *word; word++) {
        if (!is_setting(*word))
            harness_call_add_word(call, *word);
    }
}

const Harness harness_mpich = {
    .name = "mpich",
    .format = "mpich",
    .ranks = RANKS_OWN,
    .refused_args = (const char *const[]){"-batch", "--batch", NULL},
    .list = mpich_list,
    .read_list = mpich_read_list,
    .run = mpich_run,
    .by_hand = mpich_by_hand,
};
