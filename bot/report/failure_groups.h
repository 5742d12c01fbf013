/* Groups many failures into a few items. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/report.h"
#include "bot/store/store.h"

/* Of ReportItem *, the urgent ones first: an array that the caller frees before the findings.
 * findings is of ReportFinding *, all failures. */
GPtrArray *failure_groups_new(const GPtrArray *findings);
/* The same for all failures of jobs, which is of ReportJob *. It also looks up where the first
 * items' tests pass, to fill only_with and only_ranks. repo may be NULL. */
GPtrArray *failure_groups_of_jobs(Store *store, const RepoConfig *repo, const GPtrArray *jobs);
/* Of ReportFinding *, borrowed: up to max of an item's findings that each failed in another way.
 * The caller frees the array. */
GPtrArray *item_examples(const ReportItem *item, guint max);
/* Whether a failure blocks, or still may. */
gboolean finding_is_urgent(const ReportFinding *finding);
