/* ctest and meson tell a test nothing of its name. Their lists of tests have each one's command,
 * folder and variables, by which a test's first process is recognised. */
#pragma once

#include "runner/launches/ancestors.h"

typedef struct TestLists TestLists;

TestLists *test_lists_new(void);
/* Adds to a script what lists the tests of the ctest that started this test, unless it has that. */
void test_lists_ask_ctest(TestLists *lists, const Ancestor *ctest, const Ancestor *test,
                          GString *script);
void test_lists_ask_meson(TestLists *lists, const Ancestor *test, GString *script);
/* Takes what the script printed. */
void test_lists_read(TestLists *lists, const char *output);
/* The names that fit the test best: more than one where ctest runs the same thing twice. The caller
 * frees the array, whose strings are borrowed. */
GPtrArray *test_lists_match(const TestLists *lists, const Ancestor *test);
/* Whether ctest's list says that this test is to fail or to print a crash, or does not have it. */
gboolean test_lists_may_expect_failure(const TestLists *lists, const Ancestor *test);
/* All that this ctest was to run, in the same way; empty where that is not known. */
GPtrArray *test_lists_planned(const TestLists *lists, const Ancestor *ctest);
void test_lists_free(TestLists *lists);
