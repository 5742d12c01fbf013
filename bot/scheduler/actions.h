/* Carries out the planner's decisions in the database. Folders and children follow that. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/run.h"
#include "bot/store/store.h"

/* Plans a job for as long as it has changed, outside the write lock. */
gboolean actions_plan_job(Store *store, const Config *config, gint64 job_id, GError **error);
/* In a transaction: ends a job unless it has ended, cancels its builds, and ends its run with the
 * last job. repo and message may be NULL. */
void actions_finish_job(Store *store, const RepoConfig *repo, const Job *job, JobState state,
                        const char *message, gint64 now_ms);
