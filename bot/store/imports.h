/* Results that were made elsewhere. */
#pragma once

#include "bot/model/build.h"
#include "bot/store/requests.h"

/* Forgets any earlier import of the request's one job for that head, and stores this one as a run
 * with one finished build, which takes over the other suites and rank counts. Returns the job,
 * which the caller judges, ends and frees; or NULL where the store has failed. */
Job *imports_replace(Store *store, const RunRequest *request, const char *host,
                     const SuiteRun *suite_run, const Suite *suite);
