/* A selection is a suite at one rank count, whole or in part. A plan is an array of them that frees
 * its elements. */
#pragma once

#include "mpitally/util/json.h"

typedef struct {
    char *suite;
    int ranks;              /* 0: no launcher */
    gboolean can_run_alone; /* its tests can run apart from it */
    GStrv tests;            /* only these selectors; empty: all */
    char *pattern;          /* only the tests that fit; or NULL */
    gint64 shake_seed;      /* or 0 */
    gboolean may_be_absent; /* it is no error if none of them is there */
    int shard, shard_count; /* both 0, or only this share of them, from 1 */
} SuiteSelection;

/* The whole suite. The caller frees these. */
SuiteSelection *selection_new(const char *suite, int ranks);
SuiteSelection *selection_copy(const SuiteSelection *selection);
cJSON *selection_to_json(const SuiteSelection *selection);
SuiteSelection *selection_from_json(const cJSON *json);
void selection_free(SuiteSelection *selection);
/* Takes tests. */
void selection_set_tests(SuiteSelection *selection, GStrv tests);
gboolean selection_is_subset(const SuiteSelection *selection);

GPtrArray *plan_new(void);
/* Borrowed, or NULL. */
const SuiteSelection *plan_find(const GPtrArray *plan, const char *suite, int ranks);
/* As JSON, and back; text may be NULL. The caller frees both. */
char *plan_print(const GPtrArray *plan);
GPtrArray *plan_parse(const char *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuiteSelection, selection_free)
