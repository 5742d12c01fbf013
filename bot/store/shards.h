/* The shards of a suite's first try. */
#pragma once

#include "bot/model/build.h"
#include "bot/store/store.h"

/* Adds the suite run that stands for these shards, of gint64, with all their results. */
void shards_join(Store *store, gint64 build_id, const SuiteRun *joined,
                 const SuiteSelection *selection, const GArray *ids);
/* Tells each failing test among a build's results, of SuiteTries *, in which shard it failed. */
void shards_trace_failures(Store *store, const Build *build);
