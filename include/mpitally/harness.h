/* What the configuration needs to know of the harnesses that a suite may name. */
#pragma once

#include "mpitally/spec.h"

/* Borrowed and NULL-terminated. */
const char *const *harness_names(void);
/* Whether the suite's harness can do all that the suite asks. If not, key is the key at fault. */
gboolean harness_check(const SuiteSpec *suite, const char **key, GError **error);
