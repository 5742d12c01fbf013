-- What was sent to the forge. A dry run keeps rows of its own, so that it stops nothing from being
-- sent later for real.

-- The subjects that the publisher has yet to bring up to date, in the order of their turn.
CREATE TABLE unpublished (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    dry INTEGER NOT NULL,
    repo_id INTEGER NOT NULL,
    subject TEXT NOT NULL,
    subject_id INTEGER NOT NULL,          -- a pull request's number; of any other subject, its run
    revision INTEGER NOT NULL DEFAULT 0,  -- grows with each further change
    UNIQUE (dry, repo_id, subject, subject_id)
);

CREATE TABLE published (
    dry INTEGER NOT NULL,
    repo_id INTEGER NOT NULL,
    place TEXT NOT NULL,       -- a commit's hash; for a comment, "#" and the pull request's number
    kind INTEGER NOT NULL,     -- PublishedKind
    name TEXT NOT NULL COLLATE NOCASE, -- the context; for a comment, the site
    subject TEXT NOT NULL,     -- the latest that it was sent for, as in unpublished
    subject_id INTEGER NOT NULL,
    -- A comment is pending or final, and empty where its creation was refused.
    state TEXT NOT NULL CHECK (state IN ('', 'success', 'pending', 'error', 'failure', 'final')),
    digest TEXT NOT NULL,      -- of all that it shows
    unconfirmed INTEGER NOT NULL, -- set while it is being sent: it may or may not have arrived
    was_green INTEGER NOT NULL, -- while unconfirmed: a success may still be showing
    writes INTEGER NOT NULL,
    sent_ms INTEGER NOT NULL,
    forge_id INTEGER NOT NULL, -- of a comment or a check run; 0 until it is known
    job_id INTEGER NOT NULL,   -- these three are a check run's
    external_id TEXT,
    annotations INTEGER NOT NULL,
    PRIMARY KEY (dry, repo_id, place, kind, name)
) WITHOUT ROWID;
CREATE INDEX published_pending ON published (dry, repo_id) WHERE state = 'pending' OR unconfirmed;

-- When the last hour's writes were made, for the budget.
CREATE TABLE write_times (ms INTEGER NOT NULL);
