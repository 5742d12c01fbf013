/* Which suites and tests a build is to run. */
#pragma once

#include "bot/model/selection.h"
#include "bot/triage/triage.h"

/* Appends a whole suite. */
void plan_add(GPtrArray *plan, const SuiteSpec *suite, int ranks);
/* Every suite at every rank count; or only that suite, only that count. */
GPtrArray *plan_whole(const JobSpec *job, const char *suite, int ranks);
/* Whether an expected failure is meant for any of its suites. */
gboolean plan_meets_rule(const GPtrArray *plan, const char *job, const KnownFailure *rule);

/* Cuts a plan down to the failures, of Finding *, of an earlier job. */
void plan_keep_failed(GPtrArray *plan, const GPtrArray *failures);
/* Cuts a plan down to the tests that fit pattern. earlier, of SuiteTries *, tells which tests a
 * suite has; one that it knows nothing about runs whole. */
void plan_keep_matching(GPtrArray *plan, const JobSpec *job, const char *pattern,
                        const GPtrArray *earlier);
gboolean plan_pattern_fits(const char *pattern, const char *group, const char *name);

/* Copies to findings the earlier failures that the plan's results, of SuiteTries *, do not settle.
 */
void plan_carry(const GPtrArray *plan, const GPtrArray *results, const GPtrArray *earlier,
                GPtrArray *findings);
