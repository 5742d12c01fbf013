/* A test's record, and the flaky tests, by branch, job and host. Arrays are of Occurrence *, newest
 * first. The caller frees the JSON. */
#pragma once

#include "bot/report/term.h"
#include "bot/store/test_history.h"

/* These keep an answer quick however old the site is. */
#define HISTORY_MAX_TRIES 2000
#define HISTORY_MAX_FLAKES 5000
#define HISTORY_FLAKY_DAYS 30 /* by default */

/* Patterns for text_glob, each NULL for any. */
typedef struct {
    char *branch;
    char *job; /* as for job_name_fits */
    char *host;
} HistoryFilter;

/* Removes the occurrences that do not fit. */
void history_filter(GPtrArray *occurrences, const HistoryFilter *filter);

/* The flakes of the last days, which the caller frees. A repo_id of 0 is every repository. */
GPtrArray *history_flakes(Store *store, gint64 repo_id, int days);

/* The caller frees these. What was tested: "#112", a branch or "a working tree"; and how it went:
 * "passed", or "failed 1 of 3, flaky". */
char *history_subject(const Occurrence *occurrence);
char *history_result(const Occurrence *occurrence);

/* All of occurrences are of that one test. The latest limit of them are listed one by one. */
cJSON *history_to_json(const char *label, const GPtrArray *occurrences, guint limit);
void history_print(const Term *term, const char *label, const GPtrArray *occurrences, guint limit);

/* The limit tests that flaked most often. */
cJSON *history_flaky_to_json(const GPtrArray *flakes, guint limit);
void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit);
