/* All tries of one suite at one rank count on one build, tallied by test. */
#pragma once

#include "mpitally/result.h"

/* One test across the tries. Its pointers are borrowed from the series. */
typedef struct {
    char *label;      /* test_id() */
    const Test *test; /* its first failure, or else its first result */
    gint64 try_id;    /* where that is */
    int failures;     /* in its suite or alone */
    int passes;       /* in its suite */
    int passes_alone;
    int failures_alone;
    int absences;          /* later tries of the suite in which it gave no pass or failure */
    const char *altered;   /* why a later pass counts as an absence; or NULL */
    gboolean lost_alone;   /* a try alone was meant to run it and did not */
    gboolean violent;      /* some failure was a crash or a hang */
    gint64 hang_ms;        /* the longest that it hung */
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

SuiteTries *tries_new(const char *suite, int ranks);
/* Adds the next try, and takes its tests. alone: it ran only the tests that had failed. */
void tries_add(SuiteTries *series, gint64 try_id, gboolean alone, gint64 duration_ms, Suite *tests);
/* Borrowed, or NULL. */
const TestTries *tries_find(const SuiteTries *series, const char *label);
/* Borrowed from an array of SuiteTries *, or NULL. */
const SuiteTries *tries_pick(const GPtrArray *all, const char *suite, int ranks);
/* Accepts NULL. */
void tries_free(SuiteTries *series);

int record_tries(const TestTries *record);
/* Borrowed: what names the test in a rerun. */
char *record_selector(const TestTries *record);
/* Whether every way in which a failed in its suite is a way in which b did. */
gboolean record_fails_like(const TestTries *a, const TestTries *b);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuiteTries, tries_free)
