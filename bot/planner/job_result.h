/* A job's findings and its final state; and a run's. */
#pragma once

#include "bot/planner/baseline.h"

/* Of Finding *, which the caller frees: the failures of a head that still runs. */
GPtrArray *job_result_so_far(const JobSnapshot *snapshot, const Build *head);
/* These set the findings, and end the job unless the comparison is pending. */
void job_result_of_tests(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                         const Comparison *comparison);
void job_result_of_build(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                         const Comparison *comparison);
/* The state of a run with these jobs, of Job *: STATE_RUNNING until all have ended. */
JobState job_result_of_run(const Run *run, const GPtrArray *jobs);
