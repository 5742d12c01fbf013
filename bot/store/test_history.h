/* Looking across runs: a test's record, and the flaky tests. As with view.h, read inside
 * one transaction and check it. What is returned is the caller's to free. */
#pragma once

#include "bot/model/run.h"
#include "bot/store/store.h"
#include "mpitally/result.h"

/* One test in one build, with all of its tries there. */
typedef struct {
    char *label;
    gint64 run_id;
    gint64 pr;
    RunKind kind;      /* of the run */
    char *branch;      /* the run's; or NULL */
    gboolean baseline; /* the branch's own commit, with no pull request in it */
    char *commit;
    char *job;
    char *host;
    char *suite;
    int ranks;
    TestStatus status; /* the worst try's */
    char *verdict;     /* or NULL */
    int tries;
    int failures;
    gint64 ms; /* of the first try; -1 when unknown */
    gint64 at_ms;
} Occurrence;

/* The labels of tests that text stands for: itself; else those with that name, or that fit it as a
 * pattern; else those that contain it. At most limit. */
GStrv test_history_find(Store *store, const char *text, int limit);
/* Of Occurrence *, newest first, from the test's latest max_tries results. A repo_id of 0 is every
 * repository. */
GPtrArray *test_history_load(Store *store, gint64 repo_id, const char *label, int max_tries);
/* Of Occurrence *, newest first: the latest failures since a time that were found to be flaky, and
 * the tests that flaked on a base. */
GPtrArray *test_history_flakes(Store *store, gint64 repo_id, gint64 since_ms, int limit);
