/* What is known of suite runs that are under way. None of it is a result. */
#pragma once

#include "bot/model/report.h"
#include "bot/store/store.h"

/* Replaces a running suite run's line of progress and its provisional failures, of which there may
 * be none (NULL). A line alone is replaced less often as the build grows older. Returns whether
 * anything was replaced; is_first tells whether it had no failure until now. */
gboolean progress_store(Store *store, gint64 suite_run_id, const char *line, const Suite *failures,
                        gboolean *is_first);
/* Sets an unfinished job's activity, waits_for_slot and provisional. Its findings must be loaded.
 */
void progress_load(Store *store, ReportJob *job);
