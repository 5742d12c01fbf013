-- Runs that have ended, and that the repository's notify job has yet to hear of.
CREATE TABLE jenkins_triggers (
    run_id INTEGER PRIMARY KEY REFERENCES runs,
    dry INTEGER NOT NULL,             -- it ended under `serve --dry-run`, so it is never sent
    tried INTEGER NOT NULL DEFAULT 0  -- a request may have arrived
);

-- A trigger, so that no way of ending a run, in any process, can forget it.
CREATE TRIGGER runs_trigger_jenkins AFTER UPDATE OF ended_ms ON runs
WHEN old.ended_ms IS NULL AND new.ended_ms IS NOT NULL AND new.kind NOT IN ('local', 'bisect')
BEGIN
    INSERT OR IGNORE INTO jenkins_triggers (run_id, dry)
    VALUES (new.id, EXISTS (SELECT 1 FROM meta WHERE key = 'notify.dry_run'));
END;
