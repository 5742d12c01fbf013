/* Has each new failure of a watched branch bisected. */
#pragma once

#include "bot/planner/snapshot.h"
#include "bot/store/store.h"

/* In the transaction that ends a job of the branch with these findings, of Finding *. */
void branch_breaks_update(Store *store, const JobSnapshot *snapshot, const GPtrArray *findings,
                          gint64 now_ms);
