/* The recorder's diagnoses of tests that pass. */
#pragma once

#include "bot/triage/triage.h"

/* Remarks on those of a test that the reference, which may be NULL, does not have. Without one, it
 * asks for the base's suite. */
void mpi_errors_report(const SuiteEvidence *evidence, const TestTries *record,
                       const SuiteTries *reference, GPtrArray *findings, Need *need);
