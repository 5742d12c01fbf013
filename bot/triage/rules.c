/* Which rule expects a failure, and which rules match nothing. */
#include "bot/triage/rules.h"

const KnownFailure *rules_find(const Triage *triage, const SuiteTries *tries, const Test *test)
{
    /* A rule for "*" is about tests, and must not excuse a suite that ran none. */
    gboolean synthetic = test_is_synthetic(test);
    g_autoptr(GPtrArray) rules = repo_known_failures_of(triage->repo, test);

    for (guint i = 0; i < rules->len; i++) {
        const KnownFailure *rule = rules->pdata[i];
        if ((!synthetic || g_strcmp0(rule->test, test->name) == 0) &&
            known_failure_applies(rule, triage->job, tries->suite, tries->ranks))
            return rule;
    }
    return NULL;
}

static GHashTable *rules_that_match(const Triage *triage, const GPtrArray *results)
{
    GHashTable *used = g_hash_table_new(NULL, NULL);

    for (guint s = 0; triage->repo->known->len > 0 && s < results->len; s++) {
        const SuiteTries *tries = results->pdata[s];
        for (guint i = 0; i < tries->records->len; i++) {
            const TestTries *record = tries->records->pdata[i];
            g_autoptr(GPtrArray) rules = repo_known_failures_of(triage->repo, record->test);
            for (guint r = 0; r < rules->len; r++) {
                if (known_failure_applies(rules->pdata[r], triage->job, tries->suite, tries->ranks))
                    g_hash_table_add(used, rules->pdata[r]);
            }
        }
    }
    return used;
}

static gboolean rule_had_its_chance(const Triage *triage, const KnownFailure *rule,
                                    const GPtrArray *results)
{
    gboolean applies = FALSE;

    for (guint s = 0; s < results->len; s++) {
        const SuiteTries *tries = results->pdata[s];
        if (!known_failure_applies(rule, triage->job, tries->suite, tries->ranks))
            continue;
        /* Its test may be one that was not reached, or passed without being named. */
        if (!tries->finished || tries->unnamed_passes)
            return FALSE;
        applies = TRUE;
    }
    return applies;
}

void rules_report_unused(const Triage *triage, const GPtrArray *results, GPtrArray *findings)
{
    g_autoptr(GHashTable) used = rules_that_match(triage, results);

    for (guint i = 0; i < triage->repo->known->len; i++) {
        const KnownFailure *rule = triage->repo->known->pdata[i];
        if (!g_hash_table_contains(used, rule) && rule_had_its_chance(triage, rule, results))
            findings_add(findings, FINDING_UNUSED_RULE, rule->suite, rule->ranks, "", rule->test,
                         g_strdup(rule->reason));
    }
}
