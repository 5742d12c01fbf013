/* The commands with which a person runs a test of a suite, without mpitally. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/harness/harness.h"

/* A script whose last command is ctest, with nothing after its arguments. */
#define ENDS_IN_CTEST "(^|\\n|&& |; )ctest( [^\\n|;&<>#\\\\]*)?\\z"
/* One program and its arguments. */
#define IS_ONE_COMMAND "^[^\\s=]+( [^\\n|;&<>#$`(]*)?\\z"

static void add_script(HarnessCall *call, const char *script)
{
    harness_call_add_launcher(call, call->ranks);
    if (!call->ranks || g_regex_match_simple(IS_ONE_COMMAND, script, 0, 0)) {
        harness_call_add(call, "%s", script);
        return;
    }
    harness_call_add(call, "bash -ec");
    harness_call_add_word(call, script);
}

static void add_own_script(HarnessCall *call, const WantedTest *test)
{
    const SuiteSpec *suite = call->suite;
    gboolean is_rerun = test && suite->rerun;
    g_autofree char *script = g_strstrip(g_strdup(is_rerun ? suite->rerun : suite->run));

    if (is_rerun) {
        g_autofree char *id = text_shell_word(test->id);
        harness_call_add(call, "export MPITALLY_TEST=%s\n", id);
    }
    add_script(call, script);
    if (test && !is_rerun && !call->ranks && g_regex_match_simple(ENDS_IN_CTEST, script, 0, 0)) {
        harness_call_add(call, "%s",
                         strstr(script, "--output-on-failure") ? "" : " --output-on-failure");
        ctest_add_name(call, test->name);
    }
}

char *harness_command(const SuiteSpec *suite, int ranks, const Test *test)
{
    g_auto(HarnessCall) call = {.suite = suite, .ranks = ranks};
    gboolean is_named = test && !test_is_synthetic(test);
    const char *selector = is_named && test->evidence ? test->evidence->selector : NULL;
    g_autofree char *id =
        is_named && !selector ? test_id(test->group, test->name) : g_strdup(selector);
    g_autofree char *prefix = is_named ? test_id(test->group, "") : NULL;
    WantedTest wanted = {.id = id};

    if (is_named) {
        wanted.group = test->group;
        wanted.name = g_str_has_prefix(id, prefix) ? id + strlen(prefix) : id;
    }
    harness_call_init(&call);
    if (suite->run)
        add_own_script(&call, is_named ? &wanted : NULL);
    else
        harness_of(suite)->by_hand(&call, is_named ? &wanted : NULL);
    return g_strdup(call.script->str);
}
