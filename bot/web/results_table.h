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
} ResultsQuery;

/* A test in one suite of one job. */
typedef struct {
    guint job; /* its place among the report's */
    const ReportSuite *suite;
    TestStatus status;
    const ReportFinding *finding; /* or NULL */
} ResultsCell;

typedef struct {
    gint64 name_id;
    char *label;
    GArray *marks; /* of ResultsCell, in the order of the jobs; never empty */
} ResultsRow;

typedef struct {
    GPtrArray *rows; /* of ResultsRow * */
    gboolean more;
    ResultsQuery next;
} ResultsTable;

/* Reads inside the caller's transaction. The caller frees it before the report. */
ResultsTable *results_table_load(Store *store, const Report *report, const ResultsQuery *query);
void results_table_free(ResultsTable *grid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ResultsTable, results_table_free)

/* The part that the page's arguments ask for, as a section or as the page's JSON. */
void results_table_add_section(Page *page, const Report *report);
void results_table_set_json(Page *page, const Report *report);
