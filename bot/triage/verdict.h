/* Whose fault each failure of a job is. */
#pragma once

#include "bot/triage/triage.h"

/* Appends what there is to say about a suite. Returns what the base should still run for that; the
 * verdicts are those without it. */
Need verdict_judge_suite(const Triage *triage, const SuiteEvidence *evidence, GPtrArray *findings);
/* lost is a suite of a build that was lost or left; how says which. again is that suite on the
 * build that counts, or NULL. Has each of its failures stand, unless the same failure is among
 * findings: a pass on another build is no evidence that it was a flake. Returns whether any does.
 */
gboolean verdict_judge_lost(const Triage *triage, const SuiteTries *lost, const SuiteTries *again,
                            const char *how, GPtrArray *findings);
