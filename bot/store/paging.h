/* Reading a page at a time, for the web: each call stops at its limit, however much is stored. As
 * with view.h, read inside one transaction and check it. What is returned is the caller's. */
#pragma once

#include "bot/store/store.h"

/* Of gint64, newest first: the runs before that one. */
GArray *paging_runs(Store *store, gint64 before_id, int limit);

/* Appends to ids, which is of gint64, a try's first name ids above after_id. statuses has a bit for
 * each TestStatus that is wanted. */
void paging_try(Store *store, gint64 suite_run_id, gint64 after_id, guint statuses, int limit,
                GArray *ids);
/* Widens the range from *first_id to *last_id to hold all of a try's names. */
void paging_try_range(Store *store, gint64 suite_run_id, gint64 *first_id, gint64 *last_id);
/* Appends the first ids in (after_id, last_id] of names that contain text, in any ASCII case. */
void paging_names(Store *store, const char *text, gint64 after_id, gint64 last_id, int limit,
                  GArray *ids);
/* Of gint64, newest first: the latest run of each pull request that text stands for, by its number,
 * address, branch, author or title; and the runs of a commit that starts with it. */
GArray *paging_find_runs(Store *store, const char *text, int limit);
/* NULL where there is no such name. */
char *paging_label(Store *store, gint64 name_id);
/* A TestStatus, or -1 where the try lacks that test. */
int paging_status(Store *store, gint64 suite_run_id, gint64 name_id);
