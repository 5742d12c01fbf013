/* A pass alone never clears a test: it earns the suite another try, since only there are the
 * conditions the same. */
#include "bot/triage/retry.h"

#include "bot/triage/rules.h"

#define MANY_FAILURES 100
#define LONG_HANG_MS 60000

typedef struct {
    GPtrArray *tests; /* of TestTries *, borrowed */
    int long_hangs;
} OpenFailures;

static OpenFailures open_failures(const Triage *triage, const SuiteTries *tries)
{
    OpenFailures open = {.tests = g_ptr_array_new()};

    for (guint i = 0; i < tries->records->len; i++) {
        const TestTries *record = tries->records->pdata[i];
        if (!record->failures || record->passes || rules_find(triage, tries, record->test))
            continue;
        g_ptr_array_add(open.tests, (gpointer)record);
        open.long_hangs += record->hang_ms >= LONG_HANG_MS;
    }
    return open;
}

int retry_limit(const Triage *triage, const SuiteTries *tries)
{
    OpenFailures open = open_failures(triage, tries);
    g_autoptr(GPtrArray) tests = open.tests;

    if (tests->len >= MANY_FAILURES || open.long_hangs > 0)
        return MIN(triage->repo->retries, 1);
    return triage->repo->retries;
}

Need retry_next(const Triage *triage, const SuiteTries *tries, gboolean can_run_alone)
{
    OpenFailures open = open_failures(triage, tries);
    g_autoptr(GPtrArray) tests = open.tests;
    int limit = retry_limit(triage, tries), suite_retries = tries->suite_tries - 1;
    Need need = {0};

    for (guint i = 0; i < tests->len; i++) {
        if (((const TestTries *)tests->pdata[i])->passes_alone)
            return (Need){.suite = suite_retries < limit};
    }
    for (guint i = 0; i < tests->len && suite_retries < MIN(limit, 1); i++) {
        if (((const TestTries *)tests->pdata[i])->needs_suite)
            return (Need){.suite = TRUE};
    }
    for (guint i = 0; i < tests->len && suite_retries + tries->alone_tries < limit; i++) {
        const TestTries *record = tests->pdata[i];
        need_try(&need, record,
                 can_run_alone && open.long_hangs <= 1 && test_tries_can_be_alone(record));
    }
    return need;
}
