/* Which of the listed tests a request asks for, and whether each has given its result. */
#pragma once

#include "mpitally/build_dir.h"
#include "runner/harness/test_list.h"

typedef struct TestChoice TestChoice;

/* Both arguments are borrowed. */
TestChoice *test_choice_new(const TestList *list, const SuiteRequest *request);
/* Whether the request fits no test at all. */
gboolean test_choice_is_empty(const TestChoice *choice);
/* The ListedTest * to run next, in an array that the caller frees: those that have no result yet,
 * and what they need. They are in the list's order, or the longest first. */
GPtrArray *test_choice_remaining(const TestChoice *choice, gboolean longest_first);
/* Notes a call's results. Gives them the list's names, and takes out what was not asked for.
 * Returns whether any test had its first result. */
gboolean test_choice_take(TestChoice *choice, Suite *results);
/* Adds what no call reported: the known hangs, and an error that names the tests with no result. */
void test_choice_finish(const TestChoice *choice, Suite *suite);
void test_choice_free(TestChoice *choice);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TestChoice, test_choice_free)
