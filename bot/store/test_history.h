/* Looking across runs: a test's record, and the flaky tests. As with view.h, read inside
 * one transaction and check it. What is returned is the caller's to free. */
#pragma once

#include "bot/model/run.h"
#include "bot/store/store.h"
#include "mpitally/result.h"

/* These keep an answer quick however old the site is. */
#define HISTORY_MAX_SEARCHED 20000 /* of a test's tries, in which a filter looks */
#define HISTORY_MAX_TRIES 2000     /* of those that fit */
#define HISTORY_MAX_FLAKES 5000

/* One test in one build, with all of its tries there. */
typedef struct {
    char *label;
    char *repo;
    gint64 run_id;
    gint64 pr;
    RunKind kind;      /* of the run */
    char *branch;      /* the run's; or NULL */
    gboolean baseline; /* the branch's own commit, with no pull request in it */
    char *commit;
    gint64 job_id;
    char *job;
    char *host;
    gint64 name_id;
    gint64 suite_run_id; /* the first try that failed, else the first; 0 when unknown */
    char *suite;
    int ranks;
    TestStatus status; /* the worst try's */
    char *verdict;     /* or NULL */
    int tries;
    int failures;
    gint64 ms; /* of the first try; -1 when unknown */
    gint64 at_ms;
} Occurrence;

/* What is 0 or NULL leaves nothing out. Strings are patterns, as for text_glob. */
typedef struct {
    gint64 repo_id;
    char *branch;
    gboolean baseline_only;
    char *job; /* as for job_name_fits */
    char *host;
    gint64 before_run_id;
} HistoryFilter;

/* The labels of tests that text stands for: itself; else those with that name, or that fit it as a
 * pattern; else those that contain it. At most limit. Spaces around text do not count, nor does
 * ASCII case, unless prefer_case is set and some test fits with it. */
GStrv test_history_find(Store *store, const char *text, gboolean prefer_case, int limit);
/* The names of the repositories that have the test, in order. */
GStrv test_history_repos(Store *store, const char *label);
/* Of Occurrence *, the newest run first. */
GPtrArray *test_history_load(Store *store, const char *label, const HistoryFilter *filter);
/* Of Occurrence *, newest first: the latest failures since a time that were found to be flaky, and
 * the tests that flaked on a base. */
GPtrArray *test_history_flakes(Store *store, const HistoryFilter *filter, gint64 since_ms);
