/* Whether make, which went on under -k, left out tests all the same. */
#pragma once

#include "runner/journal/called_files.h"

/* Why it may have, which the caller frees; or NULL. files is of CalledFile * and failures of
 * MakeFailure *; either may be NULL. script is the suite's, and names the goals. */
char *make_recipes_doubt(CalledFiles *called, const GPtrArray *files, const GPtrArray *failures,
                         const char *script);
