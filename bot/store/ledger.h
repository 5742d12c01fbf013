/* What triage is given and what it finds, in the database. Arrays are the caller's to free. */
#pragma once

#include "bot/store/schedule.h"
#include "bot/triage/triage.h"

/* One suite of an attempt with all its tries, or NULL where it has none. */
SuiteTries *ledger_series(Store *store, gint64 attempt_id, const char *suite, int ranks);
/* Of SuiteTries *: every suite of an attempt that has results. */
GPtrArray *ledger_all_series(Store *store, gint64 attempt_id);
/* Whether any test failed in any try of an attempt. */
gboolean ledger_has_failures(Store *store, gint64 attempt_id);
/* The id of an attempt's build. */
gint64 ledger_first_try(Store *store, gint64 attempt_id);

/* The newest attempt that ran this suite on that commit alone, to the end and on a sound host; or
 * 0. */
gint64 ledger_baseline(Store *store, const char *commit, const char *fingerprint, const char *suite,
                       int ranks);
/* The newest attempt on that commit alone that built, or else failed to since since_ms; or 0. */
gint64 ledger_baseline_build(Store *store, const char *commit, const char *fingerprint,
                             gint64 since_ms, gboolean *built);
/* The run in which an attempt on that commit alone is under way, or 0. */
gint64 ledger_baseline_pending(Store *store, const char *commit, const char *fingerprint);

/* What this test did in that job without the run's change. */
TestHistory ledger_past(Store *store, const RunRow *run, const char *job, const SuiteTries *series,
                        const TestTries *record);

/* Replaces a job's findings. */
void ledger_save(Store *store, const JobRow *job, const GPtrArray *findings);
/* Notes the tests that both failed and passed in a finished attempt on the base. */
void ledger_save_base_flakes(Store *store, gint64 attempt_id);
/* Of Finding *: the failures of these jobs, of JobRow *, each once, from the first job that has it.
 */
GPtrArray *ledger_failures(Store *store, const GPtrArray *jobs);
/* Forgets that a rule went unused, unless that holds in at least this many jobs of the run. */
void ledger_settle_rule(Store *store, gint64 run_id, const KnownFailure *rule, int jobs);
