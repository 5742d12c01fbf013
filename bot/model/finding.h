/* What triage has to say about a job. bot/store/schema/12-results.sql says what the fields mean. */
#pragma once

#include <glib.h>

/* In the order in which they are shown. */
typedef enum {
    VERDICT_NEW,
    VERDICT_UNKNOWN,
    VERDICT_UNDECIDED, /* only while the job runs; afterwards it is unknown */
    VERDICT_BASE,
    VERDICT_FLAKY,
    VERDICT_KNOWN,
    VERDICT_COUNT
} Verdict;

typedef enum {
    FINDING_FAILURE,
    FINDING_FIXED,
    FINDING_VANISHED,
    FINDING_SKIPPED,
    FINDING_UNEXPECTED_PASS,
    FINDING_UNUSED_RULE,
    FINDING_DIAGNOSIS, /* of a test that passed */
    FINDING_SLOWER,
} FindingKind;

/* Its strings are owned. */
typedef struct {
    FindingKind kind;
    char *suite;
    int ranks;
    char *group;
    char *name;
    Verdict verdict;
    gboolean blocking;
    int tries;
    int failures;
    char *note;
    char *signature;
    gint64 suite_run_id;
    gboolean carried;
    gboolean fails_alone;
    /* Of a loaded failure. */
    char *selector;
    gboolean of_build; /* the build failed, and not a test */
} Finding;

/* Static. VERDICT_UNDECIDED is NULL; a word that this version does not know is unknown. */
const char *verdict_name(Verdict verdict);
Verdict verdict_parse(const char *name);
const char *finding_kind_name(FindingKind kind);
FindingKind finding_kind_parse(const char *name);

/* An empty array of Finding * that frees its elements. */
GPtrArray *findings_new(void);
/* Appends an undecided finding and returns it, borrowed. Takes note. */
Finding *findings_add(GPtrArray *findings, FindingKind kind, const char *suite, int ranks,
                      const char *group, const char *name, char *note);
/* Likewise, with a copy of another. */
Finding *findings_add_copy(GPtrArray *findings, const Finding *other);
/* Whether it is a test that blocks, though it passed some of its tries. */
gboolean finding_is_race(const Finding *finding);
gboolean findings_block(const GPtrArray *findings);
