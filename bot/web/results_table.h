/* One page of a run's tests by its jobs: the tests that failed anywhere, and then the others in the
 * order in which they were first seen. No more of the results are read than that page needs. */
#pragma once

#include "bot/web/page.h"

typedef struct {
    const char *text; /* only names that contain it, in any ASCII case; or NULL */
    guint statuses;   /* only tests with one of these somewhere: a bit for each TestStatus */
    gint64 skip;      /* how many failed tests earlier pages had */
    gint64 after_id;  /* the last of the others that they had */
    guint limit;
} GridQuery;

/* A test in one suite of one job. */
typedef struct {
    guint job; /* its place among the report's */
    const ReportSuite *suite;
    TestStatus status;
    const ReportFinding *finding; /* or NULL */
} GridMark;

typedef struct {
    gint64 name_id;
    char *label;
    GArray *marks; /* of GridMark, in the order of the jobs; never empty */
} GridRow;

typedef struct {
    GPtrArray *rows; /* of GridRow * */
    gboolean more;
    GridQuery next;
} Grid;

/* Reads inside the caller's transaction. The caller frees it before the report. */
Grid *grid_load(Store *store, const Report *report, const GridQuery *query);
void grid_free(Grid *grid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_free)

/* The part that the page's arguments ask for, as a section or as the page's JSON. */
void grid_add_section(Page *page, const Report *report);
void grid_set_json(Page *page, const Report *report);
