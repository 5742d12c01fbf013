/* When a test broke on a branch, and where. */
#pragma once

#include "bot/report/summary_text.h"
#include "bot/store/test_history.h"

/* The latest series of builds of a branch's own commits in which every try failed. Places whose
 * series start and end at the same commits are one break. All is borrowed from the occurrences. */
typedef struct {
    const Occurrence *last_pass; /* before it; NULL where none is known */
    const Occurrence *first;
    const Occurrence *latest;
    const Occurrence *fixed; /* the pass that ended it; NULL while it lasts */
    GPtrArray *hosts;        /* of char *, as are the next two */
    GPtrArray *jobs;
    GPtrArray *passing_hosts; /* while it lasts: those on which every latest result is a pass */
} TestBreak;

/* Of TestBreak *, those that last first. The caller frees the array. occurrences are of one test
 * in one repository, newest first. */
GPtrArray *breaks_find(const GPtrArray *occurrences);
/* "Fails on main since 4a1b2c3 (2026-03-01, run 7), on node2, in app; ...". The caller frees these.
 */
char *break_describe(const TestBreak *broken, const Quoting *quoting);
cJSON *break_to_json(const TestBreak *broken);
