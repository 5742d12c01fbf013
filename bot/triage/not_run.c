/* A suite with an excused failure is green only if the rest ran, and one whose tests all skip only
 * if they do on the base too. */
#include "bot/triage/not_run.h"

const SuiteTries *not_run_reference(const Triage *triage, const SuiteEvidence *evidence,
                                    char **passes)
{
    const SuiteTries *base = evidence_whole_base(evidence);

    if (base || !evidence->latest)
        *passes = g_strdup_printf("passes on %s", triage->base_name);
    else
        *passes =
            g_strdup_printf("passed on %s at %.7s", triage->base_name, evidence->latest_commit);
    return base ? base : evidence->latest;
}

/* A harness may stop at a failure and still sign off, as a recursive `make check` does. */
static gboolean may_have_stopped(const SuiteEvidence *evidence, const SuiteTries *base)
{
    const SuiteTries *head = evidence->head;
    int intermittent = 0;

    if (head->ok || !head->complete)
        return !head->ok;
    if (evidence->lists_tests || parser_format_traits(head->format)->runs_every_test)
        return FALSE;
    for (guint i = 0; i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        const TestTries *before = tries_find(base, record->label);
        if (!record->failures || (before && before->failures && !before->passes))
            continue;
        /* The try in which one passed went on past it, but two may have taken turns. */
        if (!record->passes || ++intermittent > 1)
            return TRUE;
    }
    return FALSE;
}

/* `make -k check` passes over a folder whose tests do not compile, and an excused failure elsewhere
 * then explains its exit status. Returns the folders that did run; NULL where none is in doubt. */
static GHashTable *folders_that_ran(const SuiteTries *head)
{
    if (head->ok || !parser_format_traits(head->format)->may_skip_folders)
        return NULL;
    GHashTable *folders = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < head->records->len; i++)
        g_hash_table_add(folders, (gpointer)((TestTries *)head->records->pdata[i])->test->group);
    return folders;
}

guint not_run_report_missing(const Triage *triage, const SuiteEvidence *evidence,
                             GPtrArray *findings)
{
    g_autofree char *passes = NULL;
    const SuiteTries *head = evidence->head, *base = not_run_reference(triage, evidence, &passes);

    if (!base || evidence->subset)
        return 0;
    gboolean stopped = may_have_stopped(evidence, base);
    g_autoptr(GHashTable) folders = folders_that_ran(head);
    guint missing = 0;

    if (base->unnamed_passes || head->unnamed_passes)
        return stopped && base->size > head->size ? base->size - head->size : 0;
    for (guint i = 0; i < base->records->len; i++) {
        const TestTries *before = base->records->pdata[i];
        if (!before->passes || test_is_synthetic(before->test) || tries_find(head, before->label))
            continue;
        if (stopped || (folders && !g_hash_table_contains(folders, before->test->group)))
            missing++;
        else
            findings_add(findings, FINDING_VANISHED, head->suite, head->ranks, before->test->group,
                         before->test->name, g_strdup(passes));
    }
    return missing;
}

static gboolean has_expected_failure(const SuiteTries *head)
{
    for (guint i = 0; i < head->records->len; i++) {
        if (((const TestTries *)head->records->pdata[i])->test->status == TEST_XFAIL)
            return TRUE;
    }
    return FALSE;
}

static void report_all_skipped(const Triage *triage, const SuiteEvidence *evidence,
                               GPtrArray *findings, Need *need)
{
    const SuiteTries *base = evidence_whole_base(evidence);
    const char *on = triage->base_name;
    const char *all = has_expected_failure(evidence->head)
                          ? "every test skipped or was expected to fail"
                          : "every test skipped";
    Judgement judgement;

    if (triage->is_baseline || (base && tries_all_skipped(base)))
        return;
    if (base && tries_passing(base))
        judgement = JUDGE(NEW, "%s, where %u pass on %s", all, tries_passing(base), on);
    else if (base)
        judgement = JUDGE(UNKNOWN, "%s, and the suite fails on %s", all, on);
    else
        judgement = JUDGE(UNKNOWN, "%s, and no result of a base shows that to be usual", all);
    need->suite |= !base && evidence->base_state != BASE_NONE;
    judgement_add_problem(triage, evidence->head, NOT_RUN_ALL_SKIPPED, judgement, findings);
}

void not_run_report_hidden(const Triage *triage, const SuiteEvidence *evidence, guint cut_off,
                           GPtrArray *findings, Need *need)
{
    const SuiteTries *head = evidence->head, *base = evidence_whole_base(evidence);
    const char *name = "(tests not run)";
    Judgement judgement;

    if (tries_all_skipped(head) && !evidence->subset) {
        report_all_skipped(triage, evidence, findings, need);
        return;
    }
    if (cut_off) {
        /* Against an older result, the base itself may have dropped those tests. */
        need->suite |= !base && evidence->base_state != BASE_NONE;
        judgement = JUDGE(UNKNOWN, "the suite ended early: %u that pass%s on %s never ran", cut_off,
                          cut_off == 1 ? "es" : "", triage->base_name);
    } else if (!head->complete) {
        judgement = JUDGE(UNKNOWN, "%s",
                          head->cut_short ? head->cut_short
                                          : "the suite ended early, so tests may not have run");
    } else if (head->unnamed_failures && !head->ok) {
        name = "(unnamed failures)";
        judgement =
            JUDGE(UNKNOWN, "the log counts %u more failures than it names", head->unnamed_failures);
    } else if (!head->exited_well && base && base->exited_well && !base->ok &&
               tries_fail_only_where(head, base)) {
        name = "(exit status)";
        judgement =
            JUDGE(UNKNOWN, "with these same failures the script exits 0 on %s, but not here",
                  triage->base_name);
    } else {
        return;
    }
    Finding *finding = judgement_add(triage, head, "", name, judgement, findings);
    finding->failures = finding->tries = head->suite_tries;
}
