/* Drawings of a test's record. Arrays are of Occurrence *, newest first. */
#pragma once

#include "bot/store/test_history.h"
#include "bot/web/page.h"

const char *chart_tone(const Occurrence *occurrence);
/* A row of marks for each job and suite, oldest on the left. */
void chart_add_results(Page *page, const GPtrArray *occurrences);
/* A bar for each of the latest durations; nothing where none is known. */
void chart_add_durations(Page *page, const GPtrArray *occurrences);
