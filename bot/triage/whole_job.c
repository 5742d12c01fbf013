/* Tests that were lost, and a job in which nothing passed. Either failure is put on the last suite
 * concerned, so that a rerun of it takes in all the suites before. */
#include "bot/triage/whole_job.h"

#include "bot/triage/judgement.h"

#define ALWAYS_ALLOWED 2

/* A test that fails here has a verdict of its own, and is not lost. */
static guint still_there(const SuiteTries *head, const SuiteTries *base)
{
    guint count = tries_passing(head);

    for (guint i = 0; i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        const TestTries *before = tries_find(base, record->label);
        if (record->failures && !record->passes && !test_is_synthetic(record->test))
            count += before ? before->passes > 0 : base->unnamed_passes > 0;
    }
    return count;
}

void whole_job_report_lost_tests(const Triage *triage, const GArray *suites, guint elsewhere,
                                 GPtrArray *findings, Need *needs)
{
    g_autofree gboolean *unconfirmed = g_new0(gboolean, suites->len);
    const SuiteEvidence *last = NULL;
    guint here = elsewhere, there = elsewhere;
    gboolean confirmed = TRUE;

    for (guint i = 0; i < suites->len; i++) {
        const SuiteEvidence *suite = &g_array_index(suites, SuiteEvidence, i);
        const SuiteTries *base = evidence_whole_base(suite),
                         *reference = base ? base : suite->latest;
        if (suite->subset)
            continue;
        guint passing =
            reference ? still_there(suite->head, reference) : tries_passing(suite->head);
        guint before = reference ? tries_passing(reference) : passing;
        here += passing;
        there += before;
        last = passing < before ? suite : last;
        unconfirmed[i] = passing < before && !base;
        confirmed &= !unconfirmed[i];
    }
    if (!last || here >= there ||
        there - here <= MAX(ALWAYS_ALLOWED, there * triage->repo->max_lost_percent / 100))
        return;
    for (guint i = 0; i < suites->len; i++)
        needs[i].suite |= unconfirmed[i] && last->base_state != BASE_NONE;
    Judgement judgement =
        confirmed ? JUDGE(NEW, "%u pass here, %u on %s", here, there, triage->base_name)
                  : JUDGE(UNKNOWN, "%u pass here, %u did on %s, which was not run to confirm it",
                          here, there, triage->base_name);
    judgement_add_problem(triage, last->head, "(tests lost)", judgement, findings);
}

void whole_job_report_no_pass(const Triage *triage, const GArray *suites, GPtrArray *findings)
{
    const SuiteTries *head = NULL;
    gboolean failed = FALSE;

    for (guint i = 0; i < suites->len; i++) {
        head = g_array_index(suites, SuiteEvidence, i).head;
        if (tries_passing(head))
            return;
        failed |= tries_have_failure(head);
    }
    if (failed)
        judgement_add(
            triage, head, "", "(no test passed)",
            JUDGE(UNKNOWN,
                  "its failures are excused, but nothing shows that the job can pass a test"),
            findings);
}
