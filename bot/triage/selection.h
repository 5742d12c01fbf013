/* What one attempt is to run: suites at rank counts, whole or in part. It is fixed when the attempt
 * starts, so that a reloaded configuration does not change it halfway. */
#pragma once

#include "bot/triage/triage.h"

typedef struct {
    char *suite;
    int ranks;
    gboolean singles; /* its tests can run alone */
    GStrv tests;      /* only these selectors; empty: all */
    char *pattern;    /* only programs that fit; or NULL */
} SuiteSelection;

/* A plan is an array of SuiteSelection * that frees its elements. */
GPtrArray *plan_new(void);
/* Appends a whole suite and returns it, borrowed. */
SuiteSelection *plan_add(GPtrArray *plan, const SuiteSpec *suite, int ranks);
/* Every suite at every rank count; or only that suite, only that count. */
GPtrArray *plan_whole(const JobSpec *job, const char *suite, int ranks);
/* Borrowed, or NULL. */
const SuiteSelection *plan_find(const GPtrArray *plan, const char *suite, int ranks);
gboolean target_is_subset(const SuiteSelection *target);

/* Cuts a plan down to the failures, of Finding *, of an earlier job. */
void plan_keep_failed(GPtrArray *plan, const GPtrArray *failures);
/* Cuts a plan down to the tests that fit pattern. earlier, of SuiteTries *, tells which tests a
 * suite has; one that it knows nothing about runs whole. */
void plan_keep_matching(GPtrArray *plan, const JobSpec *job, const char *pattern,
                        const GPtrArray *earlier);
gboolean plan_pattern_fits(const char *pattern, const char *group, const char *name);

/* Moves to findings those earlier failures that the plan's results, of SuiteTries *, do not settle.
 */
void plan_carry(const GPtrArray *plan, const GPtrArray *results, GPtrArray *earlier,
                GPtrArray *findings);

/* As JSON, and back; text may be NULL. The caller frees both. */
char *plan_print(const GPtrArray *plan);
GPtrArray *plan_parse(const char *text);
