/* What the files that give verdicts share. */
#pragma once

#include "bot/triage/same_way.h"
#include "bot/triage/triage.h"

typedef struct {
    Verdict verdict;
    char *note; /* its evidence, in a sentence; the receiver frees it */
} Judgement;

#define JUDGE(verdict, ...) ((Judgement){VERDICT_##verdict, g_strdup_printf(__VA_ARGS__)})

/* Appends a failure of one try, and returns it, borrowed. */
Finding *judgement_add(const Triage *triage, const SuiteTries *tries, const char *group,
                       const char *name, Judgement judgement, GPtrArray *findings);
/* The same for a test, with its tries. */
Finding *judgement_add_test(const Triage *triage, const SuiteTries *tries, const TestTries *record,
                            Judgement judgement, GPtrArray *findings);
/* The same for a fault of the whole suite, such as "(all skipped)", which a rule may expect. */
void judgement_add_problem(const Triage *triage, const SuiteTries *tries, const char *name,
                           Judgement judgement, GPtrArray *findings);
/* Compares two arrays of failing Test *. */
WayComparison judgement_compare(const Triage *triage, const SuiteTries *tries,
                                const GPtrArray *head, const GPtrArray *base);
gboolean judgement_is_same_way(const Triage *triage, const SuiteTries *tries, const GPtrArray *head,
                               const GPtrArray *base);
/* Whether the base ran this test, which a log that names only failures can show by its count. */
gboolean judgement_base_has(const SuiteTries *head, const SuiteTries *base,
                            const TestTries *record);
