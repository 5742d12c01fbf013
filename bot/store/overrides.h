/* The failures that somebody has made non-blocking on a pull request's head. A job's stored result
 * stays as it was: an override is laid over it when it is read. */
#pragma once

#include "bot/model/report.h"
#include "bot/store/store.h"

/* Overrides what blocks in that job. The same failures of later runs on that head, and of its
 * entries in a merge queue, are then overridden too; no other failure is. */
void overrides_add(Store *store, gint64 job_id, const char *who, const char *reason);
void overrides_end(Store *store, gint64 repo_id, gint64 pr);
/* Changes a job that has its findings, as override_apply does. */
void overrides_apply(Store *store, ReportJob *job);
