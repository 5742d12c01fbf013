-- The failures that bot:override has made non-blocking. A push deletes a pull request's rows.
CREATE TABLE overrides (
    id INTEGER PRIMARY KEY,
    repo_id INTEGER NOT NULL REFERENCES repos,
    pr INTEGER NOT NULL,
    head TEXT NOT NULL,
    job TEXT NOT NULL,
    variant TEXT NOT NULL,
    kind TEXT NOT NULL,      -- these four are as in findings
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    who TEXT NOT NULL,
    reason TEXT NOT NULL,
    UNIQUE (repo_id, pr, head, job, variant, kind, suite, ranks, name_id)
);
