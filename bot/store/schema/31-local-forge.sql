-- The local forge. Its times never go back, whatever the clock does.

CREATE TABLE local_pulls (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    branch TEXT NOT NULL,
    base TEXT NOT NULL,
    head TEXT NOT NULL,
    open INTEGER NOT NULL,      -- for as long as the branch exists
    author TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    PRIMARY KEY (repo_id, number),
    UNIQUE (repo_id, branch)
) WITHOUT ROWID;

CREATE TABLE local_comments (
    id INTEGER PRIMARY KEY,
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    author TEXT,                -- NULL: the bot
    body TEXT NOT NULL,
    head TEXT,
    created_ms INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL
);
CREATE INDEX local_comments_by_pull ON local_comments (repo_id, number);
CREATE INDEX local_comments_by_time ON local_comments (repo_id, updated_ms);

-- A pull request's labels, milestone, assignees and reviewers; with the number 0, the labels and
-- milestones that exist; and reactions, whose number is their comment's id.
CREATE TABLE local_marks (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    value TEXT NOT NULL COLLATE NOCASE,
    PRIMARY KEY (repo_id, number, kind, value)
) WITHOUT ROWID;

CREATE TABLE local_statuses (
    repo_id INTEGER NOT NULL REFERENCES repos,
    sha TEXT NOT NULL,
    context TEXT NOT NULL COLLATE NOCASE,
    state TEXT NOT NULL,
    description TEXT NOT NULL,
    url TEXT,
    PRIMARY KEY (repo_id, sha, context)
) WITHOUT ROWID;
