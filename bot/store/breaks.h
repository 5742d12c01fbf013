/* The table breaks: tests that a watched branch has broken, and since which commit. */
#pragma once

#include "bot/model/finding.h"
#include "bot/model/run.h"
#include "bot/store/store.h"

/* The commit at which the branch last ran that test before this job, if it passed there; else NULL.
 * The caller frees it. */
char *breaks_last_good(Store *store, const Run *run, const Job *job, const Finding *failure);
/* Notes a break that this job found, and the run that bisects it from the commit good on. */
void breaks_add(Store *store, const Job *job, const Finding *failure, const char *good,
                gint64 bisect_run_id);
/* The job that found the break which this run bisects, or 0. */
gint64 breaks_found_by(Store *store, gint64 bisect_run_id);
void breaks_set_since(Store *store, gint64 bisect_run_id, const char *since);
/* Forgets the breaks of the branch that this job no longer fails. */
void breaks_drop_mended(Store *store, const Run *run, const Job *job);
/* Since when the run's base branch has had this test broken, which the caller frees; or NULL. */
char *breaks_since(Store *store, const Run *run, const Job *job, const char *suite, gint64 name_id);
