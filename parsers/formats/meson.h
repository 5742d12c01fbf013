/* How meson names a test, in its results and in `meson test --list` alike. */
#pragma once

#include "parsers/util/span.h"

/* A title is "project:suite / name", which newer versions write as "suite - project:name". Both
 * give one id. Returns the group, which the caller frees; selector is what `meson test` takes. */
char *meson_split_title(Span title, Span *name, Span *selector);
