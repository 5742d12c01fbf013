/* What kind of failure a test had, and which failures a report may list as one. */
#pragma once

#include "mpitally/result.h"

/* A digest that is equal for failures that look alike, which proves nothing (see same_way.h).
 * The caller frees it. telling may
 * be NULL, and says whether it is particular enough to tie different tests together. */
char *signature_of(const Test *test, gboolean *telling);
/* Whether the test crashed or hung, or its suite broke as a whole. */
gboolean signature_is_violent(const Test *test);
gboolean signature_is_hang(const Test *test);
/* Whether nothing is known of how a test failed, so that there is nothing to compare. */
gboolean signature_is_blank(const Test *test, const char *format);
