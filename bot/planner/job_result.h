/* A job's findings and its final state; and a run's. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* For a head that has ended. These set the findings; and end the job, or ask for the base. */
void job_result_of_tests(Decision *decision, const JobSnapshot *snapshot, const Build *head);
void job_result_of_build(Decision *decision, const JobSnapshot *snapshot, const Build *head);
/* The state of a run with these jobs, of Job *: STATE_RUNNING until all have ended. */
JobState job_result_of_run(const Run *run, const GPtrArray *jobs);
