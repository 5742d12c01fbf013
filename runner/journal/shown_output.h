/* Applies a suite's fail_on and pass_on to output that no parser reads: a program's own, and the
 * logs of automake's tests. */
#pragma once

#include "mpitally/spec.h"

typedef struct ShownOutput ShownOutput;

/* NULL where the suite has no pattern. */
ShownOutput *shown_output_new(const SuiteSpec *spec);
/* Whole lines of the invocation's own output. */
void shown_output_add(ShownOutput *shown, const char *lines, gsize len);
/* Whole lines of a test's log. */
void shown_output_add_log(ShownOutput *shown, const char *path, const char *lines, gsize len);
gboolean shown_output_has_logs(const ShownOutput *shown);
/* Fails the test, if it passed, by the invocation's own output. Returns whether it did. */
gboolean shown_output_check(const ShownOutput *shown, Test *test);
/* The same for each test by its log. A test without one is an error of the suite. */
void shown_output_check_logs(const ShownOutput *shown, Suite *suite);
/* Accepts NULL. */
void shown_output_free(ShownOutput *shown);
