/* Keeps the tests that had ended when a host failed, so that no failure is forgotten. */
#include <signal.h>
#include <string.h>

#include "runner/agent_client/session.h"

/* Tests that a queue has killed with their job did not fail. */
static gboolean was_killed(const Test *test)
{
    const Evidence *evidence = test->evidence;

    if (!test_status_is_bad(test->status) || !evidence ||
        g_strcmp0(evidence->cause, "timeout") == 0)
        return FALSE;
    if (evidence->exit_code == 128 + SIGKILL || evidence->exit_code == 128 + SIGTERM)
        return TRUE;
    return evidence->message &&
           g_regex_match_simple("SIG(KILL|TERM)|signal (9|15)\\b|\\b(killed|terminated)$",
                                evidence->message, G_REGEX_CASELESS, 0);
}

/* Whether it is an error only because the rest of the output never came. */
static gboolean was_cut_short(const Test *test, const JournalState *state)
{
    const char *cause = test->evidence ? test->evidence->cause : NULL;

    if (g_strcmp0(cause, "unfinished") == 0)
        return TRUE;
    if (state->done || !test_is_synthetic(test))
        return FALSE;
    return g_strcmp0(cause, "crash") != 0 && g_strcmp0(cause, "timeout") != 0;
}

void seen_tests_note(Host *host, const Step *step, const JournalState *state, const Suite *suite)
{
    if (!step->suite_run || !state->ready || state->foreign)
        return;
    suite_free(host->seen);
    host->seen = suite_new(suite->format);
    host->seen->host_fault = g_strdup(suite->host_fault);
    host->seen->altered = g_strdup(suite->altered);
    memcpy(host->seen->unnamed, suite->unnamed, sizeof suite->unnamed);
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];

        if (was_cut_short(test, state))
            continue;
        if (!host->ops->caps.has_queue || !was_killed(test))
            suite_add_copy(host->seen, test);
    }
}
