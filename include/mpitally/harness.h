/* What the configuration needs to know of the harnesses that a suite may name. */
#pragma once

#include "mpitally/spec.h"

/* Borrowed and NULL-terminated. */
const char *const *harness_names(void);
/* Whether the suite's harness can do all that the suite asks. If not, key is the key at fault. */
gboolean harness_check(const SuiteSpec *suite, const char **key, GError **error);
/* Shell commands, which the caller frees, that run one test of a suite from the top of a built
 * tree, with the project's own tools alone. They run the whole suite where test is NULL or
 * synthetic, or where the suite has no way to run one test. */
char *harness_command(const SuiteSpec *suite, int ranks, const Test *test);
