/* What an unfinished job is doing right now, for the displays that are live. */
#pragma once

#include "bot/report/model.h"
#include "bot/report/term.h"
#include "bot/store/store.h"

/* Adds the cells JOB, STATE, HOST, TIME and PROGRESS to a table. */
void progress_add_cells(Table *table, Store *store, const Report *report, const ReportJob *job);
/* The job's phase, finer than the database has it; the caller frees it. Holds no clock. */
char *progress_phase(Store *store, const ReportJob *job, gboolean with_counts);
