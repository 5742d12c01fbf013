-- Version 1, before the newest schema makes the tables that are then missing. A table that gains a
-- constraint is copied aside and dropped, and its indexes and triggers go with it.
CREATE TABLE old_runs AS SELECT * FROM runs;
CREATE TABLE old_jobs AS SELECT * FROM jobs;
CREATE TABLE old_findings AS SELECT * FROM findings ORDER BY rowid;
DROP TABLE runs;
DROP TABLE jobs;
DROP TABLE findings;

ALTER TABLE results RENAME COLUMN try_id TO suite_run_id;
ALTER TABLE results ADD COLUMN synthetic INTEGER NOT NULL DEFAULT 0;
UPDATE results SET synthetic = 1
WHERE status = 2 AND name_id IN (SELECT id FROM names WHERE label GLOB '(*)');
ALTER TABLE evidence RENAME COLUMN try_id TO suite_run_id;
ALTER TABLE base_flakes RENAME COLUMN attempt_id TO build_id;
ALTER TABLE hosts RENAME COLUMN benched_ms TO unhealthy_ms;

CREATE TABLE old_pulls AS SELECT * FROM pulls;
DROP TABLE pulls;
DROP INDEX sightings_undated;
DROP INDEX sightings_by_change;
DROP INDEX embedded_comments_by_pull;
DROP INDEX embedded_comments_by_time;
ALTER TABLE sightings RENAME TO pull_snapshots;
ALTER TABLE notices RENAME TO jenkins_triggers;
ALTER TABLE embedded_pulls RENAME TO local_pulls;
ALTER TABLE embedded_comments RENAME TO local_comments;
ALTER TABLE embedded_marks RENAME TO local_marks;
ALTER TABLE embedded_statuses RENAME TO local_statuses;
