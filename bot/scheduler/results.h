/* From a collector's results to the database. This runs on a worker. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/build.h"
#include "bot/store/store.h"
#include "mpitally/build_dir.h"

/* Stores the result of each suite run of the job that has one by now. */
gboolean results_store_new(Store *store, const Config *config, gint64 job_id, GError **error);
/* In a transaction: ends the suite run that a build has under way with this result, whose tests are
 * stored already. */
void results_finish(Store *store, const Config *config, const Build *build, gint64 suite_run_id,
                    const CollectorResult *result, gint64 now_ms);
