/* Suites in and out of the database. */
#pragma once

#include "bot/store/store.h"
#include "mpitally/result.h"

/* Stores one test of a suite run. */
void results_add(Store *store, gint64 suite_run_id, const Test *test);
/* A suite run's tests with their evidence. Never NULL; the caller frees it. */
Suite *results_load(Store *store, gint64 suite_run_id);
/* Appends one test of a suite run to suite and returns it, or NULL where that lacks it. */
Test *results_load_test(Store *store, gint64 suite_run_id, gint64 name_id, Suite *suite);

/* The id of a test's name: 0 where it has none yet, unless add is set. */
gint64 results_name_id(Store *store, const char *group, const char *name, gboolean add);
/* Appends a test to suite from the columns label, name_length and group_length of names. */
Test *results_add_named(Suite *suite, const char *label, int name_length, int group_length,
                        TestStatus status);
