/* What one failing try says, as normalised lines. */
#pragma once

#include "bot/triage/seen_lines.h"
#include "mpitally/result.h"

/* Counts the lines of the output, message, place and stacks as those of that try. hosts and commits
 * are as for line_hide_names. FALSE where a part of the output is not known. */
gboolean failure_lines_add(SeenLines *seen, guint try, const Evidence *evidence,
                           const char *const *hosts, const char *const *commits);
