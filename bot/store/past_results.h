/* What earlier runs of a build's job say about a suite. Only jobs that had ended before that job
 * started count, so all of its builds get the same answers. */
#pragma once

#include "bot/store/store.h"
#include "mpitally/result.h"

/* Times as SuiteRequest has them, without those of crashes and hangs. The caller frees the table.
 */
GHashTable *past_results_times(Store *store, gint64 job_id, const char *suite, int ranks);
/* The tests that were expected to fail and hung, within age_ms, and have not passed since. The
 * caller frees the suite. */
Suite *past_results_hangs(Store *store, gint64 job_id, const char *suite, int ranks, gint64 age_ms);
