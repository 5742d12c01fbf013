/* Whether a suite's script did all that it was to do before it failed. */
#include "runner/journal/script_end.h"

#include <string.h>

#include "runner/journal/make_recipes.h"
#include "runner/util/script.h"

/* A job can write what the agent sends. */
#define MAX_FILES 5001

static void called_file_free(gpointer data)
{
    CalledFile *file = data;

    g_free(file->path);
    g_free(file->text);
    g_free(file);
}

void script_end_take(ScriptEnd *end, const char *body)
{
    gboolean is_whole = strlen(body) >= strlen("0 0 ");

    g_free(end->ran);
    end->came_to_end = is_whole && body[0] == '1';
    end->all_folders_ran = is_whole && body[2] == '1';
    end->ran = g_strconcat("\n", is_whole ? body + strlen("0 0 ") : "", NULL);
}

void script_end_take_file(ScriptEnd *end, const char *body, gsize len)
{
    gsize head = MIN(strlen(body) + 1, len);

    if (!end->files)
        end->files = g_ptr_array_new_with_free_func(called_file_free);
    if (end->files->len == MAX_FILES)
        return;
    CalledFile *file = g_new(CalledFile, 1);
    *file = (CalledFile){g_strdup(body), g_strndup(body + head, len - head)};
    g_ptr_array_add(end->files, file);
}

void script_end_clear(ScriptEnd *end)
{
    g_clear_pointer(&end->ran, g_free);
    g_clear_pointer(&end->files, g_ptr_array_unref);
}

static gboolean ends_with_make(const char *script, const LastCommand *last)
{
    return !last->has_no_end && g_regex_match_simple("\\A(?:\\w+=\\S* +)*(?:exec +)?g?make\\b",
                                                     script + last->start, G_REGEX_RAW, 0);
}

/* The last command may be in a branch that is not taken, as in "else echo ok; fi". */
static gboolean ended_in_other_branch(const char *script, int exit_code)
{
    g_autoptr(GArray) commands = exit_code == 0 ? script_commands(script) : NULL;
    CommandRole role = COMMAND_WORKS;

    for (guint i = 0; commands && i < commands->len; i++) {
        role = g_array_index(commands, ScriptCommand, i).role;
        if (role == COMMAND_LEAVES)
            return FALSE;
    }
    return role != COMMAND_WORKS && !strstr(script, "exec ");
}

char *script_end_doubt(const ScriptEnd *end, const JournalOptions *options, const Suite *suite,
                       const GPtrArray *make_failures)
{
    const SuiteSpec *spec = options->suite;
    const char *script = options->is_rerun && spec->rerun ? spec->rerun : spec->run;
    LastCommand last = script_last_command(script);

    /* unittest's output does not show it. */
    if (g_str_equal(suite->format, "unittest") &&
        g_regex_match_simple("\\s--failfast\\b|python[^;&|\\n]*\\s-[vqbc]*f[vqbc]*(?:\\s|$)",
                             script, G_REGEX_RAW, 0))
        return g_strdup("unittest stops at a failure; leave out --failfast");
    if (spec->harness)
        return NULL;
    if (last.has_no_end && suite->exit_code != 0)
        return g_strdup(
            "the script may have stopped at the failure, in a loop or a function; " SCRIPT_REMEDY);
    if (!last.has_no_end && !last.is_alone && !end->came_to_end &&
        !ended_in_other_branch(script, suite->exit_code))
        return g_strdup("the script stopped before its last command; " SCRIPT_REMEDY);

    if (suite->exit_code != 0 && (!make_failures || make_failures->len == 0) &&
        ends_with_make(script, &last))
        return g_strdup("make may have stopped at the failure, and its messages were not seen; "
                        "use make -k, with its errors shown and a format other than exit");

    g_autoptr(CalledFiles) called = called_files_new(end->files, suite->format);
    char *doubt = called_files_check_script(called, script, end->ran);
    return doubt ? doubt : make_recipes_doubt(called, end->files, make_failures, script);
}
