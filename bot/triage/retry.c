/* What to run again. A pass alone never clears a test: it earns the suite another try, since only
 * there are the conditions the same. */
#include "bot/triage/triage.h"

#define MANY_FAILURES 100
#define LONG_HANG_MS 60000

const KnownFailure *triage_rule(const Triage *triage, const SuiteTries *series, const Test *test)
{
    /* A rule for "*" is about tests, and must not excuse a suite that ran none. */
    gboolean synthetic = test_is_synthetic(test);
    g_autoptr(GPtrArray) rules = repo_known_failures_of(triage->repo, test);

    for (guint i = 0; i < rules->len; i++) {
        const KnownFailure *rule = rules->pdata[i];
        if ((!synthetic || g_strcmp0(rule->test, test->name) == 0) &&
            known_failure_applies(rule, triage->job, series->suite, series->ranks))
            return rule;
    }
    return NULL;
}

static GPtrArray *open_failures(const Triage *triage, const SuiteTries *series)
{
    GPtrArray *open = g_ptr_array_new();

    for (guint i = 0; i < series->records->len; i++) {
        const TestTries *record = series->records->pdata[i];
        if (record->failures && !record->passes && !triage_rule(triage, series, record->test))
            g_ptr_array_add(open, (gpointer)record);
    }
    return open;
}

static GStrv selectors_of(const GPtrArray *open)
{
    GStrv selectors = g_new0(char *, open->len + 1);

    for (guint i = 0; i < open->len; i++)
        selectors[i] = g_strdup(record_selector(open->pdata[i]));
    return selectors;
}

RetryKind triage_retry(const Triage *triage, const SuiteTries *series, gboolean singles,
                       GStrv *selectors)
{
    g_autoptr(GPtrArray) open = open_failures(triage, series);
    int retries = triage->repo->retries, long_hangs = 0;
    gboolean passed_alone = FALSE;

    for (guint i = 0; i < open->len; i++) {
        const TestTries *record = open->pdata[i];
        passed_alone |= record->passes_alone > 0;
        long_hangs += record->hang_ms >= LONG_HANG_MS;
        singles &= !record->lost_alone && !test_is_synthetic(record->test);
    }
    if (open->len >= MANY_FAILURES || long_hangs > 0)
        retries = MIN(retries, 1);

    int suite_retries = series->suite_tries - 1;
    if (passed_alone)
        return suite_retries < retries ? RETRY_SUITE : RETRY_NOTHING;
    if (open->len == 0 || suite_retries + series->alone_tries >= retries)
        return RETRY_NOTHING;
    if (!singles || open->len > TRIAGE_MAX_SINGLES || long_hangs > 1)
        return RETRY_SUITE;
    *selectors = selectors_of(open);
    return RETRY_ALONE;
}
