/* Tests that both fail and pass: an old flake, or a race that the change brought. */
#pragma once

#include "bot/triage/judgement.h"

/* What it is to run a suite's test by itself. */
typedef enum {
    ALONE_NEVER,
    ALONE_POSSIBLE,
    ALONE_AS_IN_SUITE, /* a harness runs it just as it does there, where no test runs beside it */
} Alone;

/* The further tries of the head that their verdicts need. */
Need intermittent_next_sample(const Triage *triage, const SuiteTries *head, Alone alone);
/* Adds to need what the base should still run for it. The verdict is the one without that. */
Judgement intermittent_judge(const Triage *triage, const SuiteEvidence *evidence,
                             const TestTries *record, Need *need);
