/* What one failing try says, as normalised lines. */
#pragma once

#include "bot/triage/seen_lines.h"
#include "mpitally/result.h"

/* Counts the lines of the output, message, place and stacks as those of that try. hosts and commits
 * are as for line_hide_names. FALSE where a part of the output is not known. */
gboolean failure_lines_add(SeenLines *seen, guint try, const Evidence *evidence,
                           const char *const *hosts, const char *const *commits);
/* Ranks with unbuffered output write a line and its end apart, so two lines can come out as one.
 * Once all tries are added, this counts such a line as the lines that it is made of. */
void failure_lines_part_glued(SeenLines *seen, const char *const *hosts,
                              const char *const *commits);
