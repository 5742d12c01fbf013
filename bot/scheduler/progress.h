/* Takes a collector's progress into the state, from which it is published. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/build.h"
#include "bot/model/run.h"
#include "bot/store/store.h"

/* For a build whose suite run has no result yet. Call it outside a transaction. */
gboolean progress_take(Store *store, const Config *config, const Job *job, const Build *build,
                       GError **error);
