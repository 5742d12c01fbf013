/* Writes a suite as JUnit XML that Jenkins, GitLab and both common schemas accept. */
#pragma once

#include "mpitally/result.h"

/* What the caller knows of a test beyond its result. Everything is borrowed. */
typedef struct {
    const char *prefix;      /* goes before a failure's message, as a verdict does */
    const char *skip_reason; /* writes the case as skipped, whatever its status */
    gboolean flaky;          /* it passed in the end: every failure is a flakyFailure */
    const GPtrArray *reruns; /* of Test *: its failures on further tries, or NULL */
} JunitNote;

typedef struct {
    const char *name;              /* of the suite; the same from one pull request to the next */
    const char *class_prefix;      /* NULL, or what makes classnames unique across suites */
    gint64 started_ms;             /* since the epoch; 0 leaves the timestamp out */
    double seconds;                /* negative: the sum of the cases */
    const char *const *properties; /* name, value, ..., NULL; or NULL */
    /* Optional. Fills a zeroed note, which must stay valid until the next call. It is asked twice
     * about each test, since the totals come first, and must answer the same. */
    void (*annotate)(const Test *test, JunitNote *note, gpointer data);
    gpointer data;
} JunitOptions;

/* Writes one whole document. Tests that were counted but not named become numbered cases, an
 * expected failure is skipped, and a suite that is not finished gets an error where no failure,
 * even one that a note excuses, says why. Flushes out, and fails where it cannot be written. */
gboolean junit_write(const Suite *suite, const JunitOptions *options, FILE *out, GError **error);
/* The same for a testsuite element alone, to go inside the caller's testsuites element. */
gboolean junit_write_element(const Suite *suite, const JunitOptions *options, FILE *out,
                             GError **error);
