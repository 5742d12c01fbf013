/* Markdown that stays within a size, and in which quoted text can do nothing. */
#pragma once

#include "bot/config/config.h"
#include "bot/report/summary_text.h"

/* For running text, and for the cells of a table. */
extern const Quoting quoting_markdown;
extern const Quoting quoting_markdown_cell;

/* Each of these appends at most budget bytes to page, and says how much it left out. Arrays of jobs
 * are of ReportJob *, and those of items of ReportItem *. */

/* Those of the items that are urgent, or those that are not: in full, then a line each. With a
 * repo, the first have the script that reproduces them. */
void markdown_items(GString *page, gsize budget, const GPtrArray *items, gboolean urgent,
                    const RepoConfig *repo);
/* A line for each item, whether urgent or not. */
void markdown_item_lines(GString *page, gsize budget, const GPtrArray *items);
/* Why jobs did not pass, where no test shows it. */
void markdown_troubles(GString *page, gsize budget, const GPtrArray *jobs);
/* The hosts that were left, and why there was no comparison with the base. */
void markdown_asides(GString *page, gsize budget, const GPtrArray *jobs);
/* public_url may be NULL. */
void markdown_job_table(GString *page, gsize budget, const GPtrArray *jobs, const char *public_url);

/* Pieces that are appended while they fit. After the first that does not, all are left out. */
typedef struct {
    GString *page;
    gsize limit;
    guint64 left_out;
} BoundedWriter;

BoundedWriter bounded_writer_start(GString *page, gsize budget);
/* Appends piece, which stands for count things, or counts those as left out. */
gboolean bounded_writer_add(BoundedWriter *writer, const GString *piece, guint count);
/* Ends the paragraph, and tells what was left out: one is "more job", many is "more jobs". */
void bounded_writer_end(BoundedWriter *writer, const char *one, const char *many);

/* A folded part. summary is our own words: it is HTML. */
void markdown_fold(GString *page, const char *summary, gboolean open);
void markdown_unfold(GString *page);
/* Appends text that may have several lines, as a fenced block of a bounded size. */
void markdown_block(GString *page, const char *text);
/* Appends a line of the list of every test, which goes into a fenced block. */
void markdown_test_line(GString *list, const char *status, const char *label);
