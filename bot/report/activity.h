/* What an unfinished job is doing right now, for the displays that are live. */
#pragma once

#include "bot/model/report.h"
#include "bot/report/term.h"
#include "bot/store/store.h"
#include "mpitally/build_dir.h"

/* "running unit · 12 of 240 · 11 passed · 1 failed · now bcast, gather". The caller frees it. */
char *activity_line(const BuildProgress *progress, gboolean with_counts);
/* Adds the cells JOB, STATE, HOST, TIME and PROGRESS to a table. A now_ms of 0 leaves out the time
 * and the running counts. */
void progress_add_cells(Table *table, Store *store, const Report *report, const ReportJob *job,
                        gint64 now_ms);
/* A running job's phase, finer than the database has it; or NULL. The caller frees it. */
char *progress_phase(Store *store, const ReportJob *job, gboolean with_counts);
/* Sets each job's activity to that, and its counts and running tests. */
void progress_refine(Store *store, Report *report, gboolean with_counts);

/* That phase or else its results, which the caller frees. */
char *progress_phase_or_results(Store *store, const ReportJob *job, gboolean with_counts);
/* How long an unfinished job usually takes, or 0. */
gint64 progress_usual_ms(Store *store, const Report *report, const ReportJob *job);
/* The caller frees it. */
char *progress_failure_line(const ReportJob *job, const ProvisionalFailure *failure);
/* That line for each provisional failure. */
void progress_print_failures(const Term *term, const Report *report, int max_lines);
