/* What did not run in a suite, or no longer passes there. */
#pragma once

#include "bot/triage/judgement.h"

#define NOT_RUN_ALL_SKIPPED "(all skipped)"

/* Appends the tests that vanished. Returns how many others pass on the base, and may have been kept
 * from running by a failure. */
guint not_run_report_missing(const Triage *triage, const SuiteEvidence *evidence,
                             GPtrArray *findings);
/* For a suite none of whose failures blocks: appends a failure unless the rest of it ran. */
void not_run_report_hidden(const Triage *triage, const SuiteEvidence *evidence, guint cut_off,
                           GPtrArray *findings, Need *need);
/* Borrowed: what the suite's tests are listed against, or NULL. passes is set to "passes on main",
 * which the caller frees. */
const SuiteTries *not_run_reference(const Triage *triage, const SuiteEvidence *evidence,
                                    char **passes);
