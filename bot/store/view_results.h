/* A job's tests for the report, for view_runs.c. */
#pragma once

#include "bot/model/report.h"
#include "bot/store/store.h"

/* Gives a job that has no suites yet its suites, findings and counts. */
void view_job_results(Store *store, ReportJob *job, ReportDepth depth);
