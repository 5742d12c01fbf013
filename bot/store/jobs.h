/* The table jobs, for the scheduler. What these return is the caller's to free. */
#pragma once

#include "bot/model/run.h"
#include "bot/store/store.h"

/* NULL where there is no such job. */
Job *jobs_load(Store *store, gint64 id);
/* These three are arrays of Job *. */
GPtrArray *jobs_of_run(Store *store, gint64 run_id);
/* Those in resolved runs that have changed since they were last planned. */
GPtrArray *jobs_to_plan(Store *store);
/* Newest first: those before it with its name and variant, pull request, head and base branch. */
GPtrArray *jobs_earlier(Store *store, const Run *run, const Job *job);
/* Likewise on any head of its pull request, back to the latest that has a whole result. */
GPtrArray *jobs_since_whole_result(Store *store, const Run *run, const Job *job);

/* Has the job planned again, and refuses any decision that is being made for it now. */
void jobs_touch(Store *store, gint64 job_id);
/* Notes that a decision from this job's revision is carried out. FALSE where that is outdated. */
gboolean jobs_mark_planned(Store *store, const Job *job, const char *phase);
/* Has the results of this build count, in place of any before. */
void jobs_set_build(Store *store, gint64 job_id, gint64 build_id);
void jobs_set_scope(Store *store, gint64 job_id, gboolean whole, const char *base_note);
/* The one way to change a job's state. An illegal step fails the transaction; staying is none. */
void jobs_set_state(Store *store, gint64 job_id, JobState state, const char *message,
                    gint64 now_ms);
