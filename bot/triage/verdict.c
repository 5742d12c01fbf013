/* Sends each failure to the rule for its kind. Whatever falls short of a rule is "unknown". */
#include "bot/triage/verdict.h"

#include <string.h>

#include "bot/triage/intermittent.h"
#include "bot/triage/mpi_errors.h"
#include "bot/triage/not_run.h"
#include "bot/triage/persistent.h"
#include "bot/triage/rules.h"

static Judgement judge_by_base(const Triage *triage, const SuiteEvidence *evidence,
                               const TestTries *record, Need *need)
{
    g_auto(Need) own = {0};

    if (!record->passes && evidence->base_state == BASE_NONE)
        return JUDGE(UNKNOWN, "not compared with a base");
    Judgement judgement = record->passes ? intermittent_judge(triage, evidence, record, &own)
                                         : persistent_judge(triage, evidence, record, &own);
    if (!need_is_any(&own))
        return judgement;
    /* One test that is not merely sampled keeps the suite run off the budget. */
    need->is_sample = own.is_sample && (need->is_sample || !need_is_any(need));
    need_try(need, record, !own.suite);
    if (evidence->base_state != BASE_UNAVAILABLE)
        return judgement;
    g_free(judgement.note);
    return JUDGE(UNKNOWN, "%s could not be built or run", triage->base_name);
}

static Judgement judge_failure(const Triage *triage, const SuiteEvidence *evidence,
                               const TestTries *record, Need *need)
{
    const KnownFailure *rule = rules_find(triage, evidence->head, record->test);

    if (rule)
        return JUDGE(KNOWN, "%s", rule->reason);
    if (evidence->base_state == BASE_PENDING)
        return (Judgement){VERDICT_UNDECIDED, g_strdup("")};
    if (!record->passes && record->altered)
        return JUDGE(UNKNOWN, "it passed on a retry, but %s", record->altered);
    if (!record->passes && record->passes_alone && record->failures_alone)
        return JUDGE(UNKNOWN, "passes alone at times, but never in its suite");
    if (!record->passes && record->passes_alone)
        return JUDGE(UNKNOWN, "passes alone, but fails in its suite");
    if (!record->passes && record->absences)
        return JUDGE(UNKNOWN, "missing from the retry");
    return judge_by_base(triage, evidence, record, need);
}

/* Whether a later pass alone can settle it. */
static gboolean fails_alone(const SuiteEvidence *evidence, const TestTries *record, guint cut_off)
{
    const SuiteTries *head = evidence->head;
    const FormatTraits *traits = parser_format_traits(head->format);

    if (!evidence_failed_alone(evidence, record) || record->failures < test_tries_count(record) ||
        !head->complete)
        return FALSE;
    if (record->differs_alone ||
        test_tries_fail_only_alone(tries_find(evidence->now, record->label)))
        return FALSE;
    if (evidence->lists_tests || traits->runs_every_test)
        return TRUE;
    /* A recursive `make check` may have skipped folders that the base skips too. */
    return evidence_whole_base(evidence) && !cut_off && !traits->may_skip_folders;
}

static void report_change(const Triage *triage, const SuiteEvidence *evidence,
                          const TestTries *record, const SuiteTries *reference, const char *passes,
                          GPtrArray *findings)
{
    const SuiteTries *head = evidence->head;
    const TestTries *before = tries_find(reference, record->label);
    const KnownFailure *rule = record->passes ? rules_find(triage, head, record->test) : NULL;
    FindingKind kind = FINDING_UNEXPECTED_PASS;
    char *note = NULL;

    if (rule || record->test->status == TEST_XPASS) {
        note = g_strdup(rule ? rule->reason : "its harness expects it to fail");
    } else if (before && before->passes && !record->passes) {
        kind = FINDING_SKIPPED;
        note = g_strdup(passes);
    } else if (before && record->passes && before->failures &&
               before->failures == test_tries_count(before) &&
               reference == evidence_whole_base(evidence)) {
        kind = FINDING_FIXED;
        note = g_strdup_printf("fails on %s", triage->base_name);
    } else {
        return;
    }
    Finding *finding = findings_add(findings, kind, head->suite, head->ranks, record->test->group,
                                    record->test->name, note);
    finding->tries = test_tries_count(record);
    finding->suite_run_id = record->suite_run_id;
}

Need verdict_judge_suite(const Triage *triage, const SuiteEvidence *evidence, GPtrArray *findings)
{
    const SuiteTries *head = evidence->head;
    g_autofree char *passes = NULL;
    const SuiteTries *reference = not_run_reference(triage, evidence, &passes);
    guint cut_off = not_run_report_missing(triage, evidence, findings);
    gboolean blocked = FALSE;
    Need need = {0};

    for (guint i = 0; i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        if (!record->failures) {
            report_change(triage, evidence, record, reference, passes, findings);
            mpi_errors_report(evidence, record, reference, findings, &need);
            continue;
        }
        Judgement judgement = judge_failure(triage, evidence, record, &need);
        Finding *finding = judgement_add_test(triage, head, record, judgement, findings);
        finding->fails_alone = fails_alone(evidence, record, cut_off);
        blocked |= finding->blocking;
    }
    if (blocked || evidence->base_state == BASE_PENDING)
        return need;
    /* Only the base's tests can show what a harness with no list left out behind a failure. */
    if (!head->ok && !evidence->lists_tests && evidence->base_state != BASE_NONE &&
        !evidence_whole_base(evidence))
        need.suite |= tries_have_failure(head);
    not_run_report_hidden(triage, evidence, cut_off, findings, &need);
    return need;
}

gboolean verdict_judge_lost(const Triage *triage, const SuiteTries *lost, const SuiteTries *again,
                            const char *how, GPtrArray *findings)
{
    g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean stands = FALSE;

    for (guint i = 0; i < findings->len; i++) {
        Finding *other = findings->pdata[i];
        if (other->kind == FINDING_FAILURE && strcmp(other->suite, lost->suite) == 0 &&
            other->ranks == lost->ranks)
            g_hash_table_insert(judged, test_id(other->group, other->name), other);
    }
    for (guint i = 0; i < lost->records->len; i++) {
        const TestTries *record = lost->records->pdata[i];
        const TestTries *later = tries_find(again, record->label);
        Finding *other = g_hash_table_lookup(judged, record->label);
        if (!record->failures || rules_find(triage, lost, record->test) ||
            (other && other->blocking))
            continue;
        if (later && later->failures &&
            judgement_is_same_way(triage, lost, record->failing, later->failing))
            continue;
        if (other)
            g_ptr_array_remove(findings, other);
        judgement_add_test(triage, lost, record,
                           JUDGE(UNKNOWN, "%s, and the next did not show it", how), findings);
        stands = TRUE;
    }
    return stands;
}
