/* The site's expected failures. */
#pragma once

#include "bot/triage/triage.h"

/* Borrowed: the rule that expects this failure, or NULL. */
const KnownFailure *rules_find(const Triage *triage, const SuiteTries *tries, const Test *test);
/* Appends the rules for this job that match no test of its results, of SuiteTries *. */
void rules_report_unused(const Triage *triage, const GPtrArray *results, GPtrArray *findings);
