/* A test is flaky if it is known to fail in that way without the change, and not clearly less
 * often; or if it failed only once in race_tries. */
#include "bot/triage/intermittent.h"

#include <string.h>

#include "bot/triage/rates.h"
#include "bot/triage/rules.h"

/* How likely the head's failures would be, were its rate the base's. Between these two, the base is
 * sampled for as long as it may be. */
#define CLEARLY_HIGHER 0.02
#define PLAINLY_ALIKE 0.2
/* So many suite runs that each fail another test are one race, and not that many flakes. */
#define SCATTERED_TRIES 3
/* Failures that are this unlikely beside a base that never fails are not excused by its past. */
#define MAY_BE_MENDED 0.05
/* The share of race_budget for sampling a whole suite where the test could run alone. */
#define SUITE_SHARE_PERCENT 33

/* What the test does without the change. */
typedef struct {
    Rate rate;         /* on the base and its branch */
    gboolean same_way; /* it failed like this there */
    int flakes;        /* builds on which it both failed and passed, other pull requests' too */
    gboolean same_way_anywhere;
} Past;

static Past recall(const Triage *triage, const SuiteTries *head, const TestTries *record,
                   const SuiteTries *now)
{
    const TestTries *on_base = tries_find(now, record->label);
    Past past = {0};

    for (guint i = 0; record->history && i < record->history->builds->len; i++) {
        const PastBuild *build = &g_array_index(record->history->builds, PastBuild, i);
        /* One that failed every try was broken, which says nothing of a race. */
        if (build->has_change || (build->same_pull && !build->baseline) ||
            build->failures == build->tries || (now && build->id == now->build_id))
            continue;
        gboolean alike = build->failing->len && !past.same_way &&
                         judgement_is_same_way(triage, head, record->failing, build->failing);
        past.flakes += build->failures > 0;
        past.same_way_anywhere |= alike;
        past.same_way |= alike && build->baseline;
        past.rate.failures += build->baseline ? build->failures : 0;
        past.rate.tries += build->baseline ? build->tries : 0;
    }
    if (on_base && on_base->failures && !past.same_way)
        past.same_way = judgement_is_same_way(triage, head, record->failing, on_base->failing);
    past.same_way_anywhere |= past.same_way;
    past.rate.failures += on_base ? on_base->failures : 0;
    past.rate.tries += tries_count_of(now, record);
    return past;
}

/* Once a test has failed twice its verdict rests on the base, which gets half of the budget. */
static gboolean may_sample(const Triage *triage, const SuiteTries *tries, gboolean leave_half)
{
    const RepoConfig *repo = triage->repo;
    int so_far = tries ? tries->suite_tries + tries->alone_tries : 0;

    return repo->retries > 0 && so_far <= 3 * repo->race_tries + repo->retries &&
           triage->sampled_ms < repo->race_budget_ms / (leave_half ? 2 : 1);
}

/* A test that has failed only in its suite, and more than once, may need its neighbours. */
static gboolean samples_alone(const TestTries *record, gboolean can_run_alone)
{
    return can_run_alone && test_tries_can_be_alone(record) &&
           (record->failures_alone || record->failures == 1);
}

static Rate rate_of(const TestTries *record)
{
    return (Rate){record->failures, test_tries_count(record)};
}

/* Passes alone say nothing of a race that needs the test's neighbours. */
static gboolean samples_head_alone(const Triage *triage, const SuiteTries *head,
                                   const TestTries *record, Alone alone)
{
    gint64 share_ms = triage->repo->race_budget_ms * SUITE_SHARE_PERCENT / 100;

    if (!samples_alone(record, alone != ALONE_NEVER))
        return FALSE;
    return record->failures_alone || alone == ALONE_AS_IN_SUITE ||
           triage->sampled_ms + head->suite_ms > share_ms;
}

static gboolean is_of_suite(const Finding *race, const SuiteTries *head)
{
    return race->ranks == head->ranks && strcmp(race->suite, head->suite) == 0;
}

static const Finding *earlier_race(const Triage *triage, const SuiteTries *head, const Test *test)
{
    for (guint i = 0; triage->races && i < triage->races->len; i++) {
        const Finding *race = triage->races->pdata[i];
        if (is_of_suite(race, head) && strcmp(race->name, test->name) == 0 &&
            strcmp(race->group, test->group) == 0)
            return race;
    }
    return NULL;
}

/* A race passes most of its tries, so one pass does not show that it is gone. */
static gboolean has_open_race(const Triage *triage, const SuiteTries *head)
{
    if (!may_sample(triage, head, FALSE) || head->suite_tries >= triage->repo->race_tries)
        return FALSE;
    for (guint i = 0; triage->races && i < triage->races->len; i++) {
        const Finding *race = triage->races->pdata[i];
        g_autofree char *label = test_id(race->group, race->name);
        const TestTries *record = tries_find(head, label);
        if (is_of_suite(race, head) && (!record || !record->failures))
            return TRUE;
    }
    return FALSE;
}

static gboolean needs_sample(const Triage *triage, const SuiteTries *head, const TestTries *record)
{
    Past past = recall(triage, head, record, NULL);

    /* A flake can fail all of its retries by chance. */
    if (!record->passes)
        return (past.same_way || (record->passes_alone && record->failures_alone)) &&
               !record->altered && !record->absences;
    if (record->failures > 1 || !past.same_way || earlier_race(triage, head, record->test))
        return TRUE;
    /* The change may have made a rare flake a frequent one. */
    return rate_chance_if_alike(rate_of(record), past.rate) < PLAINLY_ALIKE;
}

Need intermittent_next_sample(const Triage *triage, const SuiteTries *head, Alone alone)
{
    Need need = {.is_sample = TRUE, .suite = has_open_race(triage, head)};

    for (guint i = 0; !triage->is_baseline && i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        if (!record->failures || test_tries_count(record) >= triage->repo->race_tries ||
            !may_sample(triage, head, record->failures > 1) ||
            rules_find(triage, head, record->test) || !needs_sample(triage, head, record))
            continue;
        gboolean needs_suite = !record->passes && record->passes_alone;
        need_try(&need, record, !needs_suite && samples_head_alone(triage, head, record, alone));
    }
    return need;
}

static gboolean sample_base(const Triage *triage, const SuiteEvidence *evidence,
                            const TestTries *record, Need *need)
{
    const TestTries *now = tries_find(evidence->now, record->label);

    if (evidence->base_state == BASE_NONE || !may_sample(triage, evidence->now, FALSE) ||
        tries_count_of(evidence->now, record) >= 2 * triage->repo->race_tries)
        return FALSE;
    gboolean alone = samples_alone(record, evidence->can_run_alone) &&
                     (now ? test_tries_can_be_alone(now) : evidence->lists_tests && !evidence->now);
    need_try(need, record, alone);
    need->is_sample = TRUE;
    return TRUE;
}

static Judgement judge_single(const Triage *triage, const SuiteEvidence *evidence,
                              const TestTries *record, Past past, Need *need)
{
    int tries = test_tries_count(record);

    if (record->failed_on_other_host && !past.same_way) {
        sample_base(triage, evidence, record, need);
        return JUDGE(UNKNOWN, "it failed in a shard on another host, and passed only here");
    }
    if (record->crashed_or_hung && !past.same_way_anywhere) {
        sample_base(triage, evidence, record, need);
        return JUDGE(UNKNOWN,
                     "it passed on another try, but was never seen to %s like this "
                     "without this change: it may be a race",
                     record->hang_ms ? "hang" : "crash");
    }
    if (past.flakes && past.same_way_anywhere)
        return JUDGE(FLAKY, "it has flaked %d time%s without this change", past.flakes,
                     past.flakes == 1 ? "" : "s");
    if (tries >= triage->repo->race_tries && record->passes_alone > 1)
        return JUDGE(
            FLAKY, "only once in %d tries, %d of them alone; not seen to flake without this change",
            tries, record->passes_alone + record->failures_alone);
    if (tries >= triage->repo->race_tries)
        return JUDGE(FLAKY, "only once in %d tries; not seen to flake without this change", tries);
    if (record->failed_last)
        return JUDGE(UNKNOWN, "it failed its last try, and the sampling ended after %d", tries);
    return JUDGE(
        FLAKY,
        "once in only %d tries, where the sampling ended; not seen to flake without this change",
        tries);
}

/* Whether the base's tries could still change the verdict. An early failure there would overstate
 * its rate, so a test that fails often here waits for race_tries. */
static gboolean is_in_doubt(const Triage *triage, Rate here, Past past)
{
    if (!past.same_way || rate_chance_if_alike(here, past.rate) < PLAINLY_ALIKE)
        return TRUE;
    return here.failures * 3 > here.tries && past.rate.tries < triage->repo->race_tries;
}

/* The base's branch may have mended a race that the change brings back. */
static gboolean may_be_mended(const Triage *triage, const SuiteEvidence *evidence,
                              const TestTries *record, Rate here)
{
    const TestTries *now = tries_find(evidence->now, record->label),
                    *stored = tries_find(evidence->stored, record->label);

    if (evidence->base_state == BASE_NONE || (now && now->failures) || (stored && stored->failures))
        return FALSE;
    return rate_chance_if_alike(here, (Rate){0, 2 * triage->repo->race_tries}) < MAY_BE_MENDED;
}

static Judgement judge_repeated(const Triage *triage, const SuiteEvidence *evidence,
                                const TestTries *record, Past past, Need *need)
{
    const Finding *race = earlier_race(triage, evidence->head, record->test);
    const TestTries *now = tries_find(evidence->now, record->label);
    Rate here = rate_of(record);
    Rate base_now = {now ? now->failures : 0, tries_count_of(evidence->now, record)};

    here.failures += race ? race->failures : 0;
    here.tries += race ? race->tries : 0;
    past.same_way &= !may_be_mended(triage, evidence, record, here);
    Rate there = past.same_way ? past.rate : base_now;
    g_autofree char *rates = g_strdup_printf(
        "failed %d of %d here%s, %d of %d on %s", here.failures, here.tries,
        race ? " and in the run before" : "", there.failures, there.tries, triage->base_name);

    if (!is_in_doubt(triage, here, past))
        return JUDGE(FLAKY, "%s", rates);
    sample_base(triage, evidence, record, need);
    if (evidence->base_state == BASE_NONE)
        return JUDGE(UNKNOWN, "failed %d of %d, and not compared with a base: it may be a race",
                     here.failures, here.tries);
    if (base_now.tries < 2 * triage->repo->race_tries)
        return JUDGE(UNKNOWN, "%s, where the sampling ended: it may be a race", rates);
    if (!past.same_way && !base_now.failures)
        return JUDGE(NEW, "%s", rates);
    if (!past.same_way) {
        g_auto(WayComparison) way =
            judgement_compare(triage, evidence->head, record->failing, now->failing);
        return JUDGE(UNKNOWN, "%s, but in another way: %s", rates, way.difference);
    }
    if (rate_chance_if_alike(here, there) < CLEARLY_HIGHER)
        return JUDGE(UNKNOWN, "%s: clearly more often", rates);
    return JUDGE(FLAKY, "%s", rates);
}

/* Of a suite's tries, those in which some test had its only failure. */
static Rate rate_of_single_failures(const SuiteTries *tries)
{
    g_autoptr(GHashTable) suite_runs = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = 0; tries && i < tries->records->len; i++) {
        TestTries *record = tries->records->pdata[i];
        if (record->failures == 1 && record->passes)
            g_hash_table_add(suite_runs, &record->suite_run_id);
    }
    return (Rate){(int)g_hash_table_size(suite_runs), tries ? tries->suite_tries : 0};
}

/* A race can strike another test each time. Then the suite's rate must be the base's. */
static gboolean is_scattered(const Triage *triage, const SuiteEvidence *evidence, Need *need,
                             Judgement *judgement)
{
    Rate here = rate_of_single_failures(evidence->head),
         there = rate_of_single_failures(evidence->now);
    gboolean sampled = there.tries >= 2 * triage->repo->race_tries;

    if (here.failures < SCATTERED_TRIES)
        return FALSE;
    if (there.failures &&
        rate_chance_if_alike(here, there) >= (sampled ? CLEARLY_HIGHER : PLAINLY_ALIKE))
        return FALSE;
    if (!sampled && evidence->base_state != BASE_NONE && may_sample(triage, evidence->now, FALSE))
        need->suite = need->is_sample = TRUE;
    *judgement = JUDGE(UNKNOWN,
                       "each time another test failed, in %d of %d tries here and %d of %d on %s: "
                       "it may be a race",
                       here.failures, here.tries, there.failures, there.tries, triage->base_name);
    return TRUE;
}

Judgement intermittent_judge(const Triage *triage, const SuiteEvidence *evidence,
                             const TestTries *record, Need *need)
{
    const SuiteTries *head = evidence->head, *base = evidence_whole_base(evidence);
    Judgement judgement;

    if (triage->is_baseline)
        return JUDGE(FLAKY, "it passed on another try, and no pull request is in this commit");
    if (evidence->base_state != BASE_NONE && !tries_count_of(evidence->now, record)) {
        if (!base) {
            need_try(need, record,
                     evidence->lists_tests && !evidence->now && test_tries_can_be_alone(record));
            return JUDGE(UNKNOWN, "%s gave no result for it", triage->base_name);
        }
        if (!judgement_base_has(head, base, record))
            return JUDGE(UNKNOWN,
                         "it passed on another try, but does not run on %s, so the flake "
                         "may be this change's own",
                         triage->base_name);
    }
    Past past = recall(triage, head, record, evidence->now);
    if (record->failures > 1 || earlier_race(triage, head, record->test))
        return judge_repeated(triage, evidence, record, past, need);
    if (!past.same_way && is_scattered(triage, evidence, need, &judgement))
        return judgement;
    return judge_single(triage, evidence, record, past, need);
}
