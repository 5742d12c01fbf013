/* Results that were made elsewhere. */
#pragma once

#include "bot/store/ledger.h"
#include "bot/store/results.h"

/* Forgets any earlier import of the request's one job for that head, and stores this one as a run
 * with one finished attempt, which takes over the other suites and rank counts. Returns the job,
 * which the caller judges, ends and frees; or NULL where the store has failed. */
JobRow *imports_replace(Store *store, const RunRequest *request, const char *host,
                        const TryRow *row, const Suite *suite);
