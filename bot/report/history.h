/* A test's record, and the flaky tests, by branch, job and host. Arrays are of Occurrence *, newest
 * first. The caller frees the JSON. */
#pragma once

#include "bot/report/breaks.h"
#include "bot/report/term.h"
#include "bot/store/test_history.h"

#define HISTORY_FLAKY_DAYS 30 /* by default */

/* One test in one repository. */
typedef struct {
    char *label;
    char *repo; /* NULL where it has no results */
    GPtrArray *occurrences;
    GPtrArray *breaks;    /* of TestBreak * */
    GPtrArray *baselines; /* private */
} HistoryRecord;

/* Of HistoryRecord *, which the caller frees: one for the filter's repository, or else for each
 * that has the test; never none. Call it inside a transaction. */
GPtrArray *history_load(Store *store, const char *label, const HistoryFilter *filter);
/* The flakes of the last days, which the caller frees. */
GPtrArray *history_flakes(Store *store, const HistoryFilter *filter, int days);

/* The caller frees these. What was tested: "#112", a branch or "a working tree"; and how it went:
 * "passed", or "failed 1 of 3, flaky". */
char *history_subject(const Occurrence *occurrence);
char *history_result(const Occurrence *occurrence);
/* What it is counted under: "main" or "pull requests into main". The caller frees it. */
char *history_branch(const Occurrence *occurrence);
/* Where the results page has that try, from its top. The caller frees it. */
char *history_path(const Occurrence *occurrence);

/* The latest limit results are listed one by one. Several records are summed, and each is also in
 * "repos". */
cJSON *history_to_json(const GPtrArray *records, guint limit);
void history_print(const Term *term, const GPtrArray *records, guint limit);

/* The limit tests that flaked most often. */
cJSON *history_flaky_to_json(const GPtrArray *flakes, guint limit);
void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit);
