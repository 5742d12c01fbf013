/* "base" needs a failure in the suite's own order, in the same way, and one more on the base now:
 * what made the base fail an hour ago may have been mended since. */
#include "bot/triage/persistent.h"

#include "bot/triage/retry.h"
#include "mpitally/parser.h"

/* Further tries of the base, to tell a random word from a changed one. */
#define EXTRA_TRIES 6

static gboolean always_fails_in_suite(const TestTries *record)
{
    return record && record->failures > record->failures_alone &&
           record->failures == test_tries_count(record) && !record->absences;
}

static Judgement judge_against_failure(const Triage *triage, const SuiteEvidence *evidence,
                                       const TestTries *record, const TestTries *now, Need *need)
{
    const char *on = triage->base_name;
    const TestTries *stored = tries_find(evidence->stored, record->label);
    gboolean stored_agrees =
        always_fails_in_suite(stored) &&
        judgement_is_same_way(triage, evidence->head, record->failing, stored->failing);

    if (evidence->subset && test_tries_fail_only_alone(now))
        return JUDGE(
            UNKNOWN,
            "fails alone on %s too, but passes in its suite there: it may need an earlier test",
            on);
    if (now->failures < test_tries_count(now) || now->absences)
        return JUDGE(UNKNOWN, "fails on %s only at times (%d of %d)", on, now->failures,
                     test_tries_count(now) + now->absences);
    if (!stored_agrees && !always_fails_in_suite(now)) {
        need->suite = TRUE;
        return JUDGE(UNKNOWN, "fails alone on %s too, but was not seen to fail in its suite there",
                     on);
    }
    g_auto(WayComparison) way =
        judgement_compare(triage, evidence->head, record->failing, now->failing);
    int retries = retry_limit(triage, evidence->head);
    int wanted = way.way == WAY_SAME && stored_agrees ? 1 : 1 + retries;

    if (way.way != WAY_SAME && way.retry_base && retries > 1)
        wanted += EXTRA_TRIES;
    if (now->failures < wanted)
        need_try(need, record, record->failures_alone && test_tries_can_be_alone(now));
    if (way.way == WAY_DIFFERENT)
        return JUDGE(UNKNOWN, "fails on %s too, but in another way: %s", on, way.difference);
    if (way.way == WAY_CANNOT_TELL)
        return JUDGE(UNKNOWN, "fails on %s too, but %s", on, way.difference);
    if (evidence->head->host_fault || host_fault_may_explain(record->test))
        return JUDGE(UNKNOWN, "fails on %s too, but the log looks like a host's fault", on);
    if (record->history && record->history->broken_since)
        return JUDGE(BASE, "also fails on %s, broken there since %s", on,
                     record->history->broken_since);
    return JUDGE(BASE, "also fails on %s", on);
}

/* What a fault of the whole suite hides is not known, so no failure of the base excuses one. */
static Judgement judge_suite_fault(const Triage *triage, const SuiteTries *head,
                                   const SuiteTries *base, const TestTries *before)
{
    const char *on = triage->base_name;

    if (base->ok && !(before && before->failures))
        return JUDGE(NEW, "passes on %s", on);
    if (!before && head->size == 0 && tries_passing(base))
        return JUDGE(NEW, "no test ran, where %u pass on %s", tries_passing(base), on);
    if (!before)
        return JUDGE(UNKNOWN, "the suite fails on %s in another way", on);
    if (head->size == 0)
        return JUDGE(UNKNOWN, "fails on %s too, but no test ran", on);
    return JUDGE(UNKNOWN, "fails on %s too, but no test accounts for it, and it may hide others",
                 on);
}

Judgement persistent_judge(const Triage *triage, const SuiteEvidence *evidence,
                           const TestTries *record, Need *need)
{
    const char *on = triage->base_name;
    const SuiteTries *base = evidence_whole_base(evidence), *head = evidence->head;
    const TestTries *now = tries_find(evidence->now, record->label);
    const TestTries *before = now ? now : tries_find(base, record->label);
    /* Where the harness runs a test as it would in the suite, that is enough to show a pass. */
    gboolean alone = evidence->lists_tests && evidence_failed_alone(evidence, record);

    if (base && test_is_synthetic(record->test))
        return judge_suite_fault(triage, head, base, before);
    if (now && now->failures)
        return judge_against_failure(triage, evidence, record, now, need);
    if (before && before->failures) {
        need_try(need, record, alone && !evidence->now);
        return JUDGE(UNKNOWN, "failed on %s before, but was not seen to fail there now", on);
    }
    if (before && before->passes && !before->passes_alone && !evidence->now &&
        evidence->by_pattern && evidence->lists_tests) {
        need_try(need, record, TRUE);
        return JUDGE(UNKNOWN, "was not run alone on %s", on);
    }
    if (before && (before->passes || (alone && before->passes_alone)))
        return JUDGE(NEW, "passes on %s", on);
    if (!base && alone && !now && tries_lacked_alone(evidence->now, record))
        return JUDGE(NEW, "is not on %s", on);
    if (!base) {
        need_try(need, record, alone && !now && (!evidence->now || evidence->now->alone_tries < 2));
        return JUDGE(UNKNOWN, "%s gave no result for it", on);
    }
    if (before)
        return JUDGE(NEW, "does not run on %s", on);
    if (!base->complete)
        return JUDGE(UNKNOWN, "the suite ends early on %s", on);
    return JUDGE(NEW, "%s %s", judgement_base_has(head, base, record) ? "passes on" : "is not on",
                 on);
}
