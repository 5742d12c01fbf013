-- What was sent to the forge. A dry run keeps rows of its own, so that it stops nothing from being
-- sent later in earnest.

-- The pull requests that the publisher has yet to bring up to date, in the order of their turn.
CREATE TABLE unsent (
    id INTEGER PRIMARY KEY,
    dry INTEGER NOT NULL,
    repo_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    UNIQUE (dry, repo_id, number)
);

-- No OR IGNORE: the policy of the statement that fires a trigger would override it.
CREATE TRIGGER unsent_on_update AFTER UPDATE OF revision ON pulls BEGIN
    INSERT INTO unsent (dry, repo_id, number)
    SELECT mode, NEW.repo_id, NEW.number FROM (SELECT 0 AS mode UNION SELECT 1)
    WHERE NOT EXISTS (SELECT 1 FROM unsent
                      WHERE dry = mode AND repo_id = NEW.repo_id AND number = NEW.number);
END;

CREATE TABLE sent (
    dry INTEGER NOT NULL,
    repo_id INTEGER NOT NULL,
    place TEXT NOT NULL,       -- a commit's hash; for a comment, "#" and the pull request's number
    kind INTEGER NOT NULL,     -- SentKind
    name TEXT NOT NULL COLLATE NOCASE, -- the context; for a comment, the site
    pr INTEGER NOT NULL,       -- the latest that it was sent for
    state TEXT NOT NULL,       -- a status's; a comment is pending or final
    digest TEXT NOT NULL,      -- of all that it shows
    doubt INTEGER NOT NULL,    -- set while it is being sent: it may or may not have arrived
    was_green INTEGER NOT NULL, -- while in doubt: a success may still be showing
    writes INTEGER NOT NULL,
    sent_ms INTEGER NOT NULL,
    forge_id INTEGER NOT NULL, -- of a comment or a check run; 0 until it is known
    job_id INTEGER NOT NULL,   -- these three are a check run's
    external_id TEXT,
    annotations INTEGER NOT NULL,
    PRIMARY KEY (dry, repo_id, place, kind, name)
) WITHOUT ROWID;
CREATE INDEX sent_unsettled ON sent (dry, repo_id) WHERE state = 'pending' OR doubt;

-- When the last hour's writes were made, for the budget.
CREATE TABLE write_times (ms INTEGER NOT NULL);
