/* A test's record, and the flaky tests, by branch, job and host. Arrays are of Sighting *, newest
 * first. The caller frees the JSON. */
#pragma once

#include "bot/report/term.h"
#include "bot/store/survey.h"

/* Patterns for text_glob, each NULL for any. */
typedef struct {
    char *branch;
    char *job; /* also fits leading parts: "oshmpi/mpich" */
    char *host;
} HistoryFilter;

/* Removes the sightings that do not fit. */
void history_filter(GPtrArray *sightings, const HistoryFilter *filter);

/* All of sightings are of that one test. The latest limit of them are listed one by one. */
cJSON *history_to_json(const char *label, const GPtrArray *sightings, guint limit);
void history_print(const Term *term, const char *label, const GPtrArray *sightings, guint limit);

/* The limit tests that flaked most often. */
cJSON *history_flaky_to_json(const GPtrArray *flakes, guint limit);
void history_print_flaky(const Term *term, const GPtrArray *flakes, guint limit);
