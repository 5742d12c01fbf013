/* When two failures are the same failure. */
#pragma once

#include "mpitally/result.h"

/* A digest that is equal for failures that failed in the same way; the caller frees it. telling may
 * be NULL, and says whether it is particular enough to tie different tests together. */
char *signature_of(const Test *test, gboolean *telling);
/* Whether the test crashed or hung, or its suite broke as a whole. */
gboolean signature_is_violent(const Test *test);
gboolean signature_is_hang(const Test *test);
/* Whether nothing is known of how a test failed, so that equal signatures prove nothing. */
gboolean signature_is_blank(const Test *test, const char *format);
