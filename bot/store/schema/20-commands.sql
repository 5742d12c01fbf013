-- What was read from the forge, what became of each command, and what is still to be written back.
-- A name that ends in _s is a time on the forge's own clock, in seconds.

-- How far each repository has been read.
CREATE TABLE cursors (
    repo_id INTEGER NOT NULL REFERENCES repos,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (repo_id, name)
) WITHOUT ROWID;

-- What the poller knows about a pull request besides its row in pulls.
CREATE TABLE sightings (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    seen_s INTEGER NOT NULL,        -- when this head was first seen, on this base
    seen_round INTEGER NOT NULL,    -- how often the comments had been read by then
    updated_s INTEGER NOT NULL,
    held INTEGER NOT NULL,          -- closed, a draft or marked bot:notest: no automatic runs
    PRIMARY KEY (repo_id, number)
) WITHOUT ROWID;

-- Work that waits for further answers from the forge: a text that holds commands, a head that may
-- deserve an automatic run, or reviews to read. A text stays, so that it is known the next time.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    source INTEGER NOT NULL,        -- InboxSource
    source_id INTEGER NOT NULL,     -- the forge's id, or 0
    author TEXT,
    body TEXT NOT NULL,
    commit_id TEXT,                 -- the commit that a review is about
    created_s INTEGER NOT NULL,
    edited INTEGER NOT NULL,
    round INTEGER NOT NULL,         -- as seen_round, when it was first seen
    done INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    retry_ms INTEGER NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX inbox_by_source ON inbox (repo_id, number, source, source_id);
CREATE INDEX inbox_waiting ON inbox (id) WHERE NOT done;

CREATE TABLE commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    inbox_id INTEGER NOT NULL REFERENCES inbox,
    text TEXT NOT NULL,             -- as typed
    meaning TEXT NOT NULL,          -- equal for commands that do the same, however they were typed
    outcome TEXT NOT NULL,          -- pending, done, refused (with a reply) or ignored
    detail TEXT NOT NULL,           -- our own words, with all other text in code spans
    run_id INTEGER,
    at_ms INTEGER NOT NULL
);
CREATE INDEX commands_by_inbox ON commands (inbox_id);

-- Writes to the forge, in order for each pull request. A row stays for an hour, as its author's
-- share of the write budget.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    inbox_id INTEGER NOT NULL REFERENCES inbox,
    kind INTEGER NOT NULL,          -- WriteKind
    command_id INTEGER,             -- whose outcome a change decides
    name TEXT,                      -- a label, a milestone, a user, or a reply's text
    value INTEGER NOT NULL,         -- a milestone's number
    trusted INTEGER NOT NULL,       -- whether its author has a role
    attempted INTEGER NOT NULL DEFAULT 0,
    done INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    retry_ms INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    created_ms INTEGER NOT NULL
);
CREATE INDEX outbox_waiting ON outbox (id) WHERE NOT done;

-- What is said only once on a pull request: the help, and to each person that they lack a role.
CREATE TABLE said (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    what TEXT NOT NULL COLLATE NOCASE,
    PRIMARY KEY (repo_id, number, what)
) WITHOUT ROWID;
