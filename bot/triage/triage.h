/* Triage: tries and history in, the next try or the verdicts out. Nothing here has an effect.
 * Green needs proof: a failure is excused only by evidence that was gathered for it. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/finding.h"
#include "bot/triage/tries.h"

/* With more failures than this, the suite runs again rather than each test. */
#define TRIAGE_MAX_ALONE 20

/* The job. Everything is borrowed. */
typedef struct {
    const RepoConfig *repo;
    const char *job;
    const char *base_name;  /* for notes */
    gboolean is_baseline;   /* no pull request is in what is tested */
    const char *commits[4]; /* those that a test may print; ends with NULL */
    const char *host;       /* or NULL */
    gint64 sampled_ms;      /* how much of race_budget is used */
    const GPtrArray *races; /* of Finding *: those that the pull request's last run left; or NULL */
} Triage;

typedef enum {
    BASE_NONE,        /* no comparison was asked for */
    BASE_PENDING,     /* retries or the comparison are still to come */
    BASE_UNAVAILABLE, /* the base cannot be built or run any further */
    BASE_READY,
} BaseState;

/* One suite of the head, and what is known of it without the change. All is borrowed; the last
 * four may be NULL. */
typedef struct {
    const SuiteTries *head;
    gboolean subset;        /* only some of its tests were run */
    gboolean each_alone;    /* those are one test, or tests that have each failed alone before */
    gboolean by_pattern;    /* somebody chose those, so they may lack a test that they need */
    gboolean can_run_alone; /* its tests can run apart from it */
    gboolean lists_tests;   /* its harness says which tests there are, and runs each of them */
    BaseState base_state;
    const SuiteTries *now;    /* the base on the head's host, run since the head began */
    const SuiteTries *stored; /* the same, but before that, and whole */
    const SuiteTries *latest; /* the latest whole result of the base's branch, on any host */
    const char *latest_commit;
} SuiteEvidence;

/* What should run next: nothing, the suite, or some of its tests alone. All zero at first. */
typedef struct {
    gboolean suite;
    GPtrArray *alone;   /* of selectors, borrowed from the tries; or NULL */
    gboolean is_sample; /* it counts against race_budget */
} Need;

static inline gboolean need_is_any(const Need *need)
{
    return need->suite || need->alone;
}

static inline void need_clear(Need *need)
{
    g_clear_pointer(&need->alone, g_ptr_array_unref);
}

/* Asks for one more try of a test: alone, or else in its suite. */
static inline void need_try(Need *need, const TestTries *test, gboolean alone)
{
    if (alone && !need->alone)
        need->alone = g_ptr_array_new();
    if (alone)
        g_ptr_array_add(need->alone, test_tries_selector(test));
    need->suite |= !alone || need->alone->len > TRIAGE_MAX_ALONE;
}

static inline gboolean evidence_failed_alone(const SuiteEvidence *evidence, const TestTries *test)
{
    return test->failures_alone || (evidence->each_alone && test_tries_can_be_alone(test));
}

/* Borrowed: the best whole result of the base commit, or NULL. */
static inline const SuiteTries *evidence_whole_base(const SuiteEvidence *evidence)
{
    return evidence->now && evidence->now->suite_tries ? evidence->now : evidence->stored;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Need, need_clear)
