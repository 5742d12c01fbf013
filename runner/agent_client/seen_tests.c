/* Keeps the tests that had ended when a host failed, so that no failure is forgotten. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/files.h"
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

static void add_unless_killed(Host *host, const Test *test)
{
    if (!host->ops->caps.has_queue || !was_killed(test))
        suite_add_copy(host->seen, test);
}

static char *saved_path(const Host *host)
{
    return g_strdup_printf("%s/%d.seen", host->dir, host->number);
}

static Suite *load_saved(const Host *host)
{
    g_autofree char *path = saved_path(host);
    g_autoptr(FILE) file = fopen(path, "re");

    return file ? suite_read_json(file, NULL) : NULL;
}

void seen_tests_save(const Host *host, const Suite *failures)
{
    g_autoptr(Suite) saved = failures->tests->len ? load_saved(host) : NULL;
    g_autofree char *path = saved_path(host);

    /* A restarted collector reads the journal from its start. */
    if (!failures->tests->len || (saved && saved->tests->len > failures->tests->len))
        return;
    g_autoptr(NewFile) file = new_file_open(path, NULL);
    if (file) {
        suite_write_json(failures, file->stream);
        new_file_commit(file, NULL);
    }
}

Suite *seen_tests_take(Host *host)
{
    gboolean has_failure = host->seen && suite_first_failure(host->seen);
    g_autoptr(Suite) saved = has_failure ? NULL : load_saved(host);

    if (saved) {
        suite_free(host->seen);
        host->seen = suite_new(saved->format);
    }
    for (guint i = 0; saved && i < saved->tests->len; i++)
        add_unless_killed(host, saved->tests->pdata[i]);
    return g_steal_pointer(&host->seen);
}

void seen_tests_note(Host *host, const Step *step, const JournalState *state, const Suite *suite)
{
    g_autofree char *path = saved_path(host);

    /* Under the wrong launcher a failure says nothing of the code. */
    if (state->foreign)
        unlink(path);
    if (!step->suite_run || !state->ready || state->foreign)
        return;
    suite_free(host->seen);
    host->seen = suite_new(suite->format);
    host->seen->host_fault = g_strdup(suite->host_fault);
    host->seen->altered = g_strdup(suite->altered);
    memcpy(host->seen->unnamed, suite->unnamed, sizeof suite->unnamed);
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];

        if (!was_cut_short(test, state))
            add_unless_killed(host, test);
    }
}
