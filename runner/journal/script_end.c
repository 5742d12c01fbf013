/* Whether a suite's script did all that it was to do before it failed. */
#include "runner/journal/script_end.h"

#include <string.h>

#include "runner/util/script.h"

#define REMEDY                                                                                     \
    "give each harness a suite of its own, or let the script go on, as with `|| status=1`"

static gboolean is_shell_script(const char *text)
{
    return !g_str_has_prefix(text, "\177ELF") &&
           (!g_str_has_prefix(text, "#!") ||
            g_regex_match_simple("\\A#!.*\\b(?:ba|da|k|z)?sh\\b", text, G_REGEX_RAW, 0));
}

char *script_end_doubt(const ScriptEnd *end, const JournalOptions *options, const Suite *suite)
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
            "the script may have stopped at the failure, in a loop or a function; " REMEDY);
    if (!last.has_no_end && !last.is_alone && !end->came_to_end)
        return g_strdup("the script stopped before its last command; " REMEDY);
    if (script_may_pass_over(script, suite->format))
        return g_strdup("the script may have left out what follows the failure; " REMEDY);

    g_autofree char *path = script_called_file(script, &last);
    if (path && end->called && is_shell_script(end->called) &&
        script_may_stop_early(end->called, suite->format, script_hands_on_errexit(script, &last)))
        return g_strdup_printf("%s may have stopped at the failure; " REMEDY, path);
    return NULL;
}
