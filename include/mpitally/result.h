/* The result model: a suite of tests, as parsers make it and as everything above reads it. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "mpitally/diagnosis.h"
#include "mpitally/util/json.h"

#define RESULT_MAX_TESTS 5000000
#define RESULT_MAX_RANKS (1 << 20)
#define RESULT_MAX_OUTPUT_BYTES (64 * 1024)

/* The numbers are stored in the database. */
typedef enum {
    TEST_PASSED = 0,
    TEST_FAILED = 1,
    TEST_ERROR = 2, /* crashed, hung or never finished */
    TEST_SKIPPED = 3,
    TEST_XFAIL = 4,
    TEST_XPASS = 5,
    TEST_STATUS_COUNT
} TestStatus;

/* All strings are clean (text_clean), owned, and NULL when unknown. */
typedef struct {
    char *message; /* why it failed or was skipped */
    char *output;  /* its own, at most RESULT_MAX_OUTPUT_BYTES */
    char *summary; /* of all of it, where output has less (summary.h); never shown */
    char *file;
    int line;
    char *cause;          /* of an error: "crash", "timeout", "unfinished", "exit", ... */
    char *seed;           /* the random seed that reproduces it */
    GArray *ranks_failed; /* of int, ascending; NULL when not known */
    char *stacks;         /* of a hang: ranks grouped by call and site, or why there are none */
    int exit_code;        /* where the test is a process of its own; else 0 */
    char *selector;       /* what the harness calls this test, where that is not test_id() */
    char *list; /* of a failure under MPICH's runtests: its file, such as "testlist.dtp" */
    char *log;  /* where the test has logs of its own: the key for build_dir_log_path() */
    char *node; /* of a failure in a job: the first machine of those that ran it */
    /* From the recorder. The arrays are NULL rather than empty, and never change once set. */
    GPtrArray *diagnoses;  /* of Diagnosis *; a test that passed may have some */
    char *frames;          /* of the rank that failed, innermost first: "solve t.c:3" a line */
    GPtrArray *last_calls; /* of LastCalls *; they differ from try to try */
    char *not_recorded;    /* why a failed test's launch has no records */
    char *shake_seed;      /* of the delays under which it failed */
} Evidence;

typedef struct {
    const char *group; /* "" when there is none; both strings belong to the suite */
    const char *name;
    Evidence *evidence; /* NULL when there is nothing to say, as for most passes */
    float seconds;      /* negative when unknown */
    TestStatus status;
    gboolean synthetic; /* it stands for the suite as a whole, as "(exit status)" does */
} Test;

typedef struct {
    char *format;
    gboolean finished; /* the harness reached its end */
    char *host_fault;  /* the kind of host fault that the log looks like, or NULL */
    char *altered;     /* of a retry: how its tree was not as the first try found it; or NULL */
    /* Beside a failure: why tests may not have run although the harness is finished; or NULL. */
    char *cut_short;
    int exit_code;    /* of the script that ran the harness; 0 where that is not known */
    GPtrArray *tests; /* of Test *, owned. test_id() is unique in a parsed suite */
    guint unnamed[TEST_STATUS_COUNT]; /* counted by the log but not named */
    gpointer storage;                 /* private */
} Suite;

const char *test_status_name(TestStatus status);
/* Failed or error. */
gboolean test_status_is_bad(TestStatus status);
gboolean test_is_synthetic(const Test *test);
/* The name that people see and type: the name alone without a group, "group::name" where the group
 * is a pytest node id, "group/name" where it is another path, else "group.name". Caller frees. */
char *test_id(const char *group, const char *name);
/* For a GHashTable whose keys are Test *, and the same where test_id() is. */
guint test_id_hash(gconstpointer test);
gboolean test_id_equal(gconstpointer a, gconstpointer b);
/* Borrowed; made empty on first use. */
Evidence *test_evidence(Test *test);
/* The object of `parse --json`, which the caller frees. */
cJSON *test_to_json(const Test *test);

/* Frees what it holds and zeroes it. */
void evidence_clear(Evidence *evidence);
/* Replaces all of to, which must be zeroed or valid, with a deep copy. */
void evidence_copy(Evidence *to, const Evidence *from);
/* What the recorder adds to the message, in lines that the caller frees; or NULL. */
char *evidence_describe_launch(const Evidence *evidence);
/* Whether the message is only the text of the first diagnosis. */
gboolean evidence_message_is_diagnosis(const Evidence *evidence);
/* Only the fields that are set; evidence may be NULL. */
void evidence_to_json(const Evidence *evidence, cJSON *object);
/* Replaces all of evidence, which must be zeroed or valid. */
void evidence_from_json(Evidence *evidence, const cJSON *object);

/* Empty and not finished. */
Suite *suite_new(const char *format);
/* Appends a test, borrowed until the suite is freed. Copies and cleans the names; group may be
 * NULL. */
Test *suite_add(Suite *suite, const char *group, const char *name, TestStatus status);
/* The same, with a deep copy of a test of another suite. */
Test *suite_add_copy(Suite *suite, const Test *test);
/* Appends an error such as "(exit status)"; name includes the parentheses. */
Test *suite_add_problem(Suite *suite, const char *name, const char *cause, const char *message);
/* Copies and cleans the names, as suite_add does. */
void suite_rename(Suite *suite, Test *test, const char *group, const char *name);
/* Makes test_id() unique: in order, repeats become "name #2", "name #3" and "(exit status #2)". A
 * renamed failure without a selector gets its former id as one. */
void suite_number_repeats(Suite *suite);
/* Moves everything of other into suite, tells repeated names apart, and frees other. The result is
 * finished if both were; a suite straight from suite_new counts as finished. */
void suite_merge(Suite *suite, Suite *other);
/* Named and unnamed tests. */
void suite_count(const Suite *suite, guint counts[TEST_STATUS_COUNT]);
/* Finished, with at least one test and no bad one. */
gboolean suite_ok(const Suite *suite);
/* Accepts NULL. */
void suite_free(Suite *suite);

/* The "counts" object, which the caller frees. */
cJSON *counts_to_json(const guint counts[TEST_STATUS_COUNT]);
/* Writes the document of `parse --json`, a test at a time. The caller checks the stream. */
void suite_write_json(const Suite *suite, FILE *out);
/* Reads back all that suite_write_json wrote, a test at a time. A cut document is an error. */
Suite *suite_read_json(FILE *in, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Suite, suite_free)
