/* ctest tells a test nothing of its name. Its list of tests has each one's command, folder and
 * variables, by which a test's first process is recognised. */
#pragma once

#include "runner/launches/ancestors.h"

typedef struct CtestLists CtestLists;

CtestLists *ctest_lists_new(void);
/* Adds to a script what lists the tests of the ctest that started this test, unless it has that. */
void ctest_lists_ask(CtestLists *lists, const Ancestor *ctest, const Ancestor *test,
                     GString *script);
/* Takes what the script printed. */
void ctest_lists_read(CtestLists *lists, const char *output);
/* The names that fit the test best: more than one where ctest runs the same thing twice. The caller
 * frees the array, whose strings are borrowed. */
GPtrArray *ctest_lists_match(const CtestLists *lists, const Ancestor *test);
/* All that this ctest was to run, in the same way; empty where that is not known. */
GPtrArray *ctest_lists_planned(const CtestLists *lists, const Ancestor *ctest);
void ctest_lists_free(CtestLists *lists);
