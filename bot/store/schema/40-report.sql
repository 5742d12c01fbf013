-- For `mpitally flaky`, which must not read every failure that there ever was.
CREATE INDEX findings_flaky ON findings (job_id) WHERE verdict = 'flaky';
