/* Fills the planner's snapshot of a job. Call these inside a transaction. */
#pragma once

#include "bot/planner/snapshot.h"
#include "bot/store/store.h"

/* The caller frees it, before config. NULL where the store has failed. */
JobSnapshot *snapshot_load(Store *store, const Config *config, gint64 job_id, gint64 now_ms);
/* Of SuiteTries *, which the caller frees: every suite of a build that has results. */
GPtrArray *snapshot_load_results(Store *store, gint64 build_id);
