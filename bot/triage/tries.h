/* All tries of one suite at one rank count on one build, by test. */
#pragma once

#include "bot/model/build.h"

/* What a test did in one build, other than the head's. */
typedef struct {
    gint64 id;
    gboolean baseline;   /* it was of the base branch's own commit */
    gboolean same_pull;  /* or made for this pull request */
    gboolean has_change; /* or of a commit that holds this change */
    int tries;
    int failures;
    GPtrArray *failing; /* of const Test *: the first few; owned, but not its elements */
} PastBuild;

typedef struct {
    GArray *builds;     /* of PastBuild, newest first */
    Suite *failures;    /* holds theirs */
    char *broken_since; /* the commit of the base's branch that broke it, or NULL */
} TestHistory;

TestHistory *test_history_new(void);

/* One test across the tries. Its pointers are borrowed from the suite's tries. */
typedef struct {
    char *label;              /* test_id() */
    const Test *test;         /* its first failure, or else its first result */
    gint64 suite_run_id;      /* where that is */
    gint64 first_in_suite_id; /* where it first failed in its suite, or 0 */
    int failures;             /* in its suite or alone */
    int passes;               /* in its suite */
    int passes_alone;
    int failures_alone;
    int absences;           /* later tries of the suite in which it gave no pass or failure */
    const char *altered;    /* why a later pass counts as an absence; or NULL */
    gboolean lost_alone;    /* a try alone was meant to run it, and gave no sound result */
    gboolean differs_alone; /* by itself it failed in another way than in its suite */
    gboolean needs_suite;   /* it did so twice, and those failures are not counted */
    gboolean failed_last;
    gboolean failed_on_other_host; /* its first failure was in a shard there */
    gboolean crashed_or_hung;
    gint64 hang_ms;           /* the longest that it hung */
    GPtrArray *failing;       /* of const Test *: each failure; NULL without any */
    GPtrArray *failing_alone; /* likewise, those of failures_alone */
    TestHistory *history;     /* owned; of a failing test of the head, or NULL */
} TestTries;

typedef struct {
    gint64 build_id;
    char *suite;
    int ranks;
    const char *format; /* of its first try */
    int suite_tries;
    int alone_tries;
    gint64 suite_ms; /* the longest try of the suite */
    /* These are about the tries of the suite. */
    gboolean finished;     /* in some, the harness reached its end */
    gboolean complete;     /* and so did all that is around it */
    const char *cut_short; /* why one did not; or NULL */
    gboolean ok;           /* some had no failure */
    gboolean exited_well;  /* in some, the script's exit status was 0 */
    gboolean host_fault;   /* some log looks like a host's fault */
    guint size;            /* the most tests in one, named or not */
    guint unnamed_passes;
    guint unnamed_failures;
    guint unnamed_skips; /* in the first that reached its end */
    GPtrArray *records;  /* of TestTries *, in order of appearance */
    /* private */
    int ok_tries;
    int silent_tries; /* those that ran every test, and named only the failures */
    GHashTable *by_label;
    GHashTable *absent_alone; /* selectors that a whole, sound try alone did not find */
    GPtrArray *suites;
} SuiteTries;

/* An empty array of SuiteTries * that frees its elements. */
GPtrArray *tries_array_new(void);
/* Adds the next suite run to its suite's tries in that array, and takes its tests. */
void tries_add(GPtrArray *all, gint64 build_id, const SuiteRun *suite_run, Suite *tests);
/* Borrowed from an array of SuiteTries *, or NULL. */
const SuiteTries *tries_pick(const GPtrArray *all, const char *suite, int ranks);

/* In the next three, tries may be NULL. Borrowed, or NULL. */
const TestTries *tries_find(const SuiteTries *tries, const char *label);
/* How often another build's test passed or failed here, also where the log does not name passes. */
int tries_count_of(const SuiteTries *tries, const TestTries *other);
/* Whether another build's test was asked for alone here, and the harness has no such test. */
gboolean tries_lacked_alone(const SuiteTries *tries, const TestTries *other);

gboolean tries_have_failure(const SuiteTries *tries);
/* Whether each test that fails every try here also fails there. */
gboolean tries_fail_only_where(const SuiteTries *here, const SuiteTries *there);
/* How many tests passed in the suite at least once. */
guint tries_passing(const SuiteTries *tries);
gboolean tries_all_skipped(const SuiteTries *tries);

int test_tries_count(const TestTries *record);
/* Borrowed: what names the test in a rerun. */
char *test_tries_selector(const TestTries *record);
gboolean test_tries_can_be_alone(const TestTries *record);
/* Whether it passes in its suite, and fails every try by itself. record may be NULL. */
gboolean test_tries_fail_only_alone(const TestTries *record);
