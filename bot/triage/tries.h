/* All tries of one suite at one rank count on one build, tallied by test. */
#pragma once

#include "bot/model/build.h"

/* What a test did in one build of another job. */
typedef struct {
    gboolean baseline;   /* it was of a branch's own commit */
    gboolean same_pull;  /* or of this pull request, */
    gboolean has_change; /* or of one that is stacked on it */
    int tries;
    int failures;
    const Test *failure; /* the first, or NULL */
} PastBuild;

typedef struct {
    GArray *builds;  /* of PastBuild, newest first */
    Suite *failures; /* holds theirs */
} TestHistory;

TestHistory *test_history_new(void);

/* One test across the tries. Its pointers are borrowed from the series. */
typedef struct {
    char *label;         /* test_id() */
    const Test *test;    /* its first failure, or else its first result */
    gint64 suite_run_id; /* where that is */
    int failures;        /* in its suite or alone */
    int passes;          /* in its suite */
    int passes_alone;
    int failures_alone;
    int absences;          /* later tries of the suite in which it gave no pass or failure */
    const char *altered;   /* why a later pass counts as an absence; or NULL */
    gboolean lost_alone;   /* a try alone was meant to run it and did not */
    gboolean violent;      /* some failure was a crash or a hang */
    gint64 hang_ms;        /* the longest that it hung */
    TestHistory *history;  /* owned; of a test of the head that both failed and passed */
    GPtrArray *signatures; /* of its failures in its suite; NULL without any */
} TestTries;

typedef struct {
    char *suite;
    int ranks;
    const char *format; /* of its first try */
    int suite_tries;
    int alone_tries;
    gboolean finished;   /* some try of the suite reached its end */
    gboolean ok;         /* some try of the suite had no failure */
    gboolean host_fault; /* some try's log looks like a host's fault */
    guint size;          /* the most tests in one try, named or not */
    guint unnamed_passes;
    guint unnamed_failures;
    guint unnamed_skips; /* in the first try that reached its end */
    GPtrArray *records;  /* of TestTries *, in order of appearance */
    /* private */
    GHashTable *by_label;
    GPtrArray *tries;
} SuiteTries;

/* An empty array of SuiteTries * that frees its elements. */
GPtrArray *tries_array_new(void);
/* Adds the next suite run to its suite's tries in that array, and takes its tests. */
void tries_add(GPtrArray *all, const SuiteRun *suite_run, Suite *tests);
gboolean tries_have_failure(const SuiteTries *series);
/* Borrowed, or NULL. */
const TestTries *tries_find(const SuiteTries *series, const char *label);
/* Borrowed from an array of SuiteTries *, or NULL. */
const SuiteTries *tries_pick(const GPtrArray *all, const char *suite, int ranks);

int record_tries(const TestTries *record);
/* Borrowed: what names the test in a rerun. */
char *record_selector(const TestTries *record);
/* Whether every way in which a failed in its suite is a way in which b did. */
gboolean record_fails_like(const TestTries *a, const TestTries *b);
