/* What a build runs again. */
#pragma once

#include "bot/triage/triage.h"

/* The ordinary retries of the tests that have only failed so far. */
Need retry_next(const Triage *triage, const SuiteTries *tries, gboolean can_run_alone);
/* How many retries a suite gets: fewer where each would take long. */
int retry_limit(const Triage *triage, const SuiteTries *tries);
