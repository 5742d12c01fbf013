/* Triage: tries and history in, the next step or the verdicts out. Nothing here has an effect. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/finding.h"
#include "bot/triage/tries.h"

/* With more failures than this, the suite runs again rather than each test. */
#define TRIAGE_MAX_SINGLES 20

typedef struct {
    const RepoConfig *repo;
    const char *job;
    const char *base_name; /* for notes */
    gboolean is_baseline;  /* no pull request is in what is tested */
} Triage;

/* Borrowed: the site's rule that expects this failure, or NULL. */
const KnownFailure *triage_rule(const Triage *triage, const SuiteTries *series, const Test *test);

typedef enum { RETRY_NOTHING, RETRY_ALONE, RETRY_SUITE } RetryKind;

/* singles says whether tests of this suite can run alone. For RETRY_ALONE, selectors is set to a
 * vector that the caller frees. */
RetryKind triage_retry(const Triage *triage, const SuiteTries *series, gboolean singles,
                       GStrv *selectors);

typedef enum {
    BASE_NONE,        /* no comparison was asked for */
    BASE_PENDING,     /* retries or the comparison are still to come */
    BASE_UNAVAILABLE, /* the base cannot be built or run */
    BASE_READY,
} BaseState;

typedef struct {
    BaseState state;
    const SuiteTries *series; /* when ready */
} Base;

/* Appends what there is to say about a suite. subset says that only some of its tests were run. */
void triage_judge(const Triage *triage, const SuiteTries *head, Base base, gboolean subset,
                  GPtrArray *findings);
/* lost is a suite of a build that the host cut short. Appends those of its failures that are not
 * among findings yet: a pass on another build is no evidence that they were flakes. */
void triage_judge_lost(const Triage *triage, const SuiteTries *lost, const char *host,
                       GPtrArray *findings);
/* Appends the rules for this job that match no test in any of its series. */
void triage_unused_rules(const Triage *triage, const GPtrArray *all_series, GPtrArray *findings);

typedef enum { COMMIT_UNTRIED, COMMIT_GOOD, COMMIT_BAD, COMMIT_SKIPPED } CommitMark;

/* marks has count commits, oldest first; their parent is good and the last is bad. Returns the
 * commit to try next; or -1, when the failure came with one of first to last. */
int triage_bisect(const CommitMark *marks, int count, int *first, int *last);
