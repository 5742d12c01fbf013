/* The comment's text for one suite that ran elsewhere, as `parse --markdown` writes it. */
#pragma once

#include "mpitally/result.h"

/* At most COMMENT_MAX_BYTES, which the caller frees. */
char *markdown_of_suite(const Suite *suite, const char *name);
