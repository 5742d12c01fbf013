/* The rules that look at all suites of a job together. suites is an array of SuiteEvidence. */
#pragma once

#include "bot/triage/triage.h"

/* Appends a failure where clearly fewer tests pass than on the base. elsewhere counts the passes of
 * the job's suites that were not run. Sets needs[i].suite for each suite that the base must
 * confirm. */
void whole_job_report_lost_tests(const Triage *triage, const GArray *suites, guint elsewhere,
                                 GPtrArray *findings, Need *needs);
/* Appends a failure where failures are excused, but no test passed. */
void whole_job_report_no_pass(const Triage *triage, const GArray *suites, GPtrArray *findings);
