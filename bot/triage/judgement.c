/* From a judgement to a finding, and the comparisons that judgements rest on. */
#include "bot/triage/judgement.h"

#include "bot/triage/rules.h"
#include "bot/triage/signature.h"

Finding *judgement_add(const Triage *triage, const SuiteTries *tries, const char *group,
                       const char *name, Judgement judgement, GPtrArray *findings)
{
    Finding *finding = findings_add(findings, FINDING_FAILURE, tries->suite, tries->ranks, group,
                                    name, judgement.note);

    finding->verdict = judgement.verdict;
    finding->blocking = judgement.verdict == VERDICT_UNDECIDED ||
                        g_strv_contains((const char *const *)triage->repo->blocking,
                                        verdict_name(judgement.verdict));
    finding->tries = finding->failures = 1;
    return finding;
}

Finding *judgement_add_test(const Triage *triage, const SuiteTries *tries, const TestTries *record,
                            Judgement judgement, GPtrArray *findings)
{
    Finding *finding =
        judgement_add(triage, tries, record->test->group, record->test->name, judgement, findings);
    gboolean is_specific = FALSE;
    g_autofree char *signature = signature_of(record->test, &is_specific);

    finding->tries = test_tries_count(record);
    finding->failures = record->failures;
    finding->suite_run_id = record->suite_run_id;
    finding->signature = is_specific ? g_steal_pointer(&signature) : NULL;
    return finding;
}

void judgement_add_problem(const Triage *triage, const SuiteTries *tries, const char *name,
                           Judgement judgement, GPtrArray *findings)
{
    g_autoptr(Suite) holder = suite_new("unknown");
    const KnownFailure *rule =
        rules_find(triage, tries, suite_add_problem(holder, name, "exit", ""));

    if (rule) {
        g_free(judgement.note);
        judgement = JUDGE(KNOWN, "%s", rule->reason);
    }
    judgement_add(triage, tries, "", name, judgement, findings);
}

WayComparison judgement_compare(const Triage *triage, const SuiteTries *tries,
                                const GPtrArray *head, const GPtrArray *base)
{
    const WayContext context = {.base_name = triage->base_name,
                                .format = tries->format,
                                .commits = triage->commits,
                                .hosts = (const char *[]){triage->host, NULL}};
    return same_way_compare(head, base, &context);
}

gboolean judgement_is_same_way(const Triage *triage, const SuiteTries *tries, const GPtrArray *head,
                               const GPtrArray *base)
{
    g_auto(WayComparison) comparison = judgement_compare(triage, tries, head, base);
    return comparison.way == WAY_SAME;
}

gboolean judgement_base_has(const SuiteTries *head, const SuiteTries *base, const TestTries *record)
{
    const TestTries *before = tries_find(base, record->label);

    if (before)
        return test_tries_count(before) > 0;
    return test_is_synthetic(record->test) || (base->unnamed_passes && base->size >= head->size);
}
