-- For `mpitally flaky`, which must not read every failure that there ever was.
CREATE INDEX findings_flaky ON findings (job_id) WHERE verdict = 'flaky';

-- For `mpitally history`: one test's verdict in one job, where either may have thousands of failures.
CREATE INDEX findings_by_job_and_name ON findings (job_id, name_id) WHERE kind = 'failure';
