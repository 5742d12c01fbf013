-- The entries of merge queues, each with the one run that tests it.
CREATE TABLE queue_entries (
    run_id INTEGER PRIMARY KEY REFERENCES runs,
    queue_branch TEXT NOT NULL,
    pull_head TEXT,                     -- its pull request's head when it was queued
    present INTEGER NOT NULL DEFAULT 1  -- until its branch has gone or moved
);
CREATE INDEX queue_entries_present ON queue_entries (run_id) WHERE present;
