-- Version 1, before the newest schema makes the tables that are then missing. A table that gains a
-- constraint is copied aside and dropped, and its indexes and triggers go with it.
CREATE TABLE old_runs AS SELECT * FROM runs;
CREATE TABLE old_jobs AS SELECT * FROM jobs;
CREATE TABLE old_findings AS SELECT * FROM findings ORDER BY rowid;
DROP TABLE runs;
DROP TABLE jobs;
DROP TABLE findings;

ALTER TABLE results RENAME COLUMN try_id TO suite_run_id;
ALTER TABLE evidence RENAME COLUMN try_id TO suite_run_id;
ALTER TABLE base_flakes RENAME COLUMN attempt_id TO build_id;
ALTER TABLE hosts RENAME COLUMN benched_ms TO unhealthy_ms;
