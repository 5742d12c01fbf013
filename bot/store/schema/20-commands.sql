-- What was read from the forge, what became of each command, and what is still to be written back.
-- A name that ends in _at is a time on the forge's own clock, in milliseconds.

-- How far each repository has been read.
CREATE TABLE cursors (
    repo_id INTEGER PRIMARY KEY REFERENCES repos,
    start_at INTEGER NOT NULL,      -- the first start: nothing earlier is acted on
    round INTEGER NOT NULL,         -- how many polls were completed
    polled_at INTEGER NOT NULL      -- the latest of them
);

CREATE TABLE feeds (
    repo_id INTEGER NOT NULL REFERENCES repos,
    feed INTEGER NOT NULL,          -- Feed
    since_at INTEGER NOT NULL,
    tag TEXT,
    PRIMARY KEY (repo_id, feed)
) WITHOUT ROWID;

-- What the poller knows about a pull request besides its row in pulls.
CREATE TABLE pull_snapshots (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    seen_at INTEGER,                -- by when this head was there, on this base; NULL until the next poll
    seen_round INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    reviewed_at INTEGER NOT NULL,   -- when its reviews were last asked for
    hold TEXT,                      -- why it gets no automatic runs
    PRIMARY KEY (repo_id, number)
) WITHOUT ROWID;
CREATE INDEX pull_snapshots_undated ON pull_snapshots (repo_id) WHERE seen_at IS NULL;
CREATE INDEX pull_snapshots_by_change ON pull_snapshots (repo_id, updated_at);

-- What makes the next reading of a pull request's reviews conditional.
CREATE TABLE review_tags (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    tag TEXT,
    PRIMARY KEY (repo_id, number)
) WITHOUT ROWID;

-- Every head that was seen, to tell whether a short hash names just one.
CREATE TABLE heads (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    head TEXT NOT NULL,
    PRIMARY KEY (repo_id, number, head)
) WITHOUT ROWID;

-- Every comment that was read, so that it is known when it comes again or is edited.
CREATE TABLE handled (
    repo_id INTEGER NOT NULL REFERENCES repos,
    source INTEGER NOT NULL,        -- InboxSource
    source_id INTEGER NOT NULL,
    digest TEXT NOT NULL,           -- of its text; empty where it is older than the first start
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (repo_id, source, source_id)
) WITHOUT ROWID;

-- Work that needs further answers from the forge. The columns are those of InboxItem.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    source INTEGER NOT NULL,
    source_id INTEGER NOT NULL,
    author TEXT COLLATE NOCASE,
    by_bot INTEGER NOT NULL,
    body TEXT NOT NULL,             -- emptied once it is done
    head TEXT,
    created_at INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    round INTEGER NOT NULL,
    polled_at INTEGER NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    error TEXT,                     -- why it still waits
    error_ms INTEGER
);
CREATE INDEX inbox_by_source ON inbox (repo_id, number, source, source_id);
CREATE INDEX inbox_waiting ON inbox (repo_id, created_at, id) WHERE NOT done;

CREATE TABLE commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    inbox_id INTEGER NOT NULL REFERENCES inbox,
    text TEXT NOT NULL,             -- as typed
    meaning TEXT NOT NULL,          -- equal for commands that do the same, however they were typed
    outcome TEXT NOT NULL,          -- pending, done, refused or ignored
    detail TEXT NOT NULL,           -- our own words, with all other text in code spans
    run_id INTEGER,
    at_ms INTEGER NOT NULL
);
CREATE INDEX commands_by_inbox ON commands (inbox_id);

-- Writes to the forge. One that is done stays for an hour, as a part of its author's share.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    inbox_id INTEGER NOT NULL REFERENCES inbox,
    kind INTEGER NOT NULL,          -- WriteKind
    command_id INTEGER,             -- whose outcome a change decides
    text TEXT,                      -- a label, a milestone, a user or a reply
    present INTEGER NOT NULL,
    trusted INTEGER NOT NULL,       -- whether its author has a role
    dry INTEGER NOT NULL DEFAULT 0, -- made by a dry run, and for a dry run alone to print
    attempted INTEGER NOT NULL DEFAULT 0,
    done INTEGER NOT NULL DEFAULT 0,
    created_ms INTEGER NOT NULL
);
CREATE INDEX outbox_waiting ON outbox (id) WHERE NOT done;

-- What is said only once on a pull request: the help, and to each person that they lack a role.
CREATE TABLE said (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    what TEXT NOT NULL COLLATE NOCASE,
    dry INTEGER NOT NULL,           -- only printed
    PRIMARY KEY (repo_id, number, what, dry)
) WITHOUT ROWID;
