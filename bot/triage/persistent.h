/* The verdict on a test that failed every try: new, base or unknown. */
#pragma once

#include "bot/triage/judgement.h"

/* Adds to need what the base should still run for it. The verdict is the one without that. */
Judgement persistent_judge(const Triage *triage, const SuiteEvidence *evidence,
                           const TestTries *record, Need *need);
