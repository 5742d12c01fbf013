/* The table suite_runs. What these return is the caller's to free. */
#pragma once

#include "bot/model/build.h"
#include "bot/store/store.h"

/* Of SuiteRun *, in order. */
GPtrArray *suite_runs_of(Store *store, gint64 build_id);
/* The id of the one that the build is running, or 0. */
gint64 suite_runs_under_way(Store *store, gint64 build_id);
/* What a step after the first is to run, and the step whose starting files it gets. */
SuiteSelection *suite_runs_selection(Store *store, gint64 build_id, int step, int *reset_to);
gboolean suite_runs_have_failures(Store *store, gint64 build_id);

/* Adds one that is running, and returns its id. selection may be NULL. */
gint64 suite_runs_add(Store *store, gint64 build_id, const SuiteRun *suite_run,
                      const SuiteSelection *selection);
/* Says that a build's script turned out to hold the whole job's tests, as this suite. */
void suite_runs_set_whole_job(Store *store, gint64 id, const char *suite);
/* digest may be NULL. */
void suite_runs_set_list(Store *store, gint64 id, const char *digest);
/* Stores all of a result but its tests; suite may be NULL. */
void suite_runs_set_result(Store *store, gint64 id, const Suite *suite, gint64 started_ms,
                           gint64 duration_ms);
/* The one way to change a suite run's state. An illegal step fails the transaction. */
void suite_runs_set_state(Store *store, gint64 id, SuiteRunState state);
/* Whether it is finished, with no failure. */
gboolean suite_runs_passed(Store *store, gint64 id);
