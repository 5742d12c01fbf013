/* Makes a failure's headline a line that the passing side does not print. */
#pragma once

#include "bot/store/store.h"

/* Changes the message and place of the loaded failures of jobs, which is of ReportJob *; what is
 * stored and compared stays. It reads the base's logs, so the scheduler must not call it. */
void headlines_choose(Store *store, const GPtrArray *jobs);
