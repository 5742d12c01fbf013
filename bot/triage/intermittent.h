/* Tests that both fail and pass: an old flake, or a race that the change brought. */
#pragma once

#include "bot/triage/judgement.h"

/* The further tries of the head that their verdicts need. */
Need intermittent_next_sample(const Triage *triage, const SuiteTries *head, gboolean can_run_alone);
/* Adds to need what the base should still run for it. The verdict is the one without that. */
Judgement intermittent_judge(const Triage *triage, const SuiteEvidence *evidence,
                             const TestTries *record, Need *need);
