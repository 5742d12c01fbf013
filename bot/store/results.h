/* Suites in and out of the database. */
#pragma once

#include "bot/store/store.h"
#include "mpitally/result.h"

typedef struct {
    gint64 id;
    int task;
    char *suite;
    int ranks;
    int number;
    gboolean alone;
    gint64 started_ms;
    gint64 duration_ms;
    guint counts[TEST_STATUS_COUNT]; /* filled on loading */
} TryRow;

/* Stores a try with its tests; suite may be NULL. Returns its id. */
gint64 results_add_try(Store *store, gint64 attempt_id, const TryRow *row, const Suite *suite);
/* An attempt's tries in order, without their tests: an array of TryRow * that the caller frees. */
GPtrArray *results_tries(Store *store, gint64 attempt_id);
/* A try's tests with their evidence. Never NULL; the caller frees it. */
Suite *results_load(Store *store, gint64 try_id);
/* Appends one test of a try to suite and returns it, or NULL where the try lacks it. */
Test *results_load_test(Store *store, gint64 try_id, gint64 name_id, Suite *suite);

/* The id of a test's name: 0 where it has none yet, unless add is set. */
gint64 results_name_id(Store *store, const char *group, const char *name, gboolean add);
/* Appends a test to suite from the columns label, name_length and group_length of names. */
Test *results_add_named(Suite *suite, const char *label, int name_length, int group_length,
                        TestStatus status);
