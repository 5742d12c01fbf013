/* The classname and name under which a test appears in a JUnit report. */
#pragma once

#include "mpitally/result.h"

typedef struct JunitNames JunitNames;

/* A test without a group gets suite_name as its class. prefix may be NULL. */
JunitNames *junit_names_new(const char *suite_name, const char *prefix);
/* Returns the classname and sets name; both are borrowed. No pair is handed out twice. */
const char *junit_names_take(JunitNames *names, const Test *test, const char **name);
void junit_names_free(JunitNames *names);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JunitNames, junit_names_free)
