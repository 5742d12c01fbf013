-- Runs and their jobs. Times are milliseconds since the epoch.
-- REFERENCES only tells the reader: foreign keys are not enforced.
-- bot/model/states.h has the steps between states.

-- Small facts: "id" (of this state folder), and the daemon's health.
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- name is the configured one, which outlives a rename on the forge.
CREATE TABLE repos (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    forge_id INTEGER,
    clone_url TEXT
);

-- A pull request as last seen.
CREATE TABLE pulls (
    repo_id INTEGER NOT NULL REFERENCES repos,
    number INTEGER NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,
    title TEXT NOT NULL DEFAULT '',
    author TEXT,
    url TEXT,
    milestone TEXT,
    head TEXT,
    head_ref TEXT,
    head_clone_url TEXT,
    base_ref TEXT,
    PRIMARY KEY (repo_id, number)
) WITHOUT ROWID;
CREATE INDEX pulls_open_by_head ON pulls (repo_id, head) WHERE open;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo_id INTEGER NOT NULL REFERENCES repos,
    kind TEXT NOT NULL CHECK (kind IN ('pull', 'bisect', 'import', 'watch', 'local', 'queue')),
    subject TEXT NOT NULL DEFAULT 'pull'
        CHECK (subject IN ('pull', 'branch', 'queue_entry', 'working_tree')),
    pr INTEGER,
    branch TEXT,               -- the base's name; for watch, the branch that is tested
    head TEXT,                 -- NULL only until a local run is resolved
    base TEXT,
    merged TEXT,               -- what is built; NULL until it is resolved
    resolved TEXT,             -- the checkout's answer
    source_dir TEXT,           -- of a local run
    requester TEXT,
    cause TEXT NOT NULL,       -- for people: "push", "bot:retest"
    comment TEXT,
    state TEXT NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'passed', 'failed', 'error', 'cancelled')),
    message TEXT,              -- plain text: a conflict's files, why it was cancelled, a bisect's answer
    cancel TEXT,               -- why it is to be cancelled, once somebody asks
    created_ms INTEGER NOT NULL,
    turn_ms INTEGER,           -- when it, or another run of its pull request, last got a slot
    started_ms INTEGER,
    ended_ms INTEGER
);
CREATE INDEX runs_by_pull ON runs (repo_id, pr, id);
CREATE INDEX runs_by_head ON runs (repo_id, head);
CREATE INDEX runs_by_repo ON runs (repo_id);
CREATE INDEX runs_by_state ON runs (repo_id, state);
CREATE INDEX runs_open ON runs (id) WHERE ended_ms IS NULL;
CREATE INDEX runs_due ON runs (id) WHERE ended_ms IS NULL AND (cancel IS NOT NULL OR merged IS NULL);
CREATE INDEX runs_local ON runs (id) WHERE kind = 'local';

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL REFERENCES runs,
    name TEXT NOT NULL,
    only TEXT,                          -- only=
    only_suite TEXT,                    -- `run --suite` and `--ranks`
    only_ranks INTEGER NOT NULL DEFAULT 0,
    failed_only INTEGER NOT NULL DEFAULT 0,
    repeat INTEGER NOT NULL DEFAULT 1,
    shake INTEGER NOT NULL DEFAULT 0,   -- further suite runs, with the recorder's delays
    shake_seed INTEGER NOT NULL DEFAULT 0,  -- of the first of those; 0: any
    variant TEXT NOT NULL DEFAULT '',   -- a custom form's values: a JSON array of NAME=VALUE
    -- Whether state speaks for the whole job: it was not narrowed, or it was narrowed on top of a
    -- whole result whose other failures it carries. Never so for a bisect.
    whole INTEGER NOT NULL DEFAULT 1,
    state TEXT NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'passed', 'failed', 'error', 'cancelled')),
    phase TEXT,                         -- while running: "retrying", "comparing with main"
    message TEXT,                       -- plain text: the cause of an error, or of a failure without findings
    build_id INTEGER,                   -- the build of the head whose results count
    base_note TEXT,                     -- why there is no comparison with the base
    -- revision grows with each change that the planner should see. A decision is carried out only
    -- if it was made from the current revision, which planned then names.
    revision INTEGER NOT NULL DEFAULT 1,
    planned INTEGER NOT NULL DEFAULT 0,
    started_ms INTEGER,
    ended_ms INTEGER
);
CREATE INDEX jobs_by_run ON jobs (run_id);
CREATE INDEX jobs_open ON jobs (state) WHERE ended_ms IS NULL;
CREATE INDEX jobs_to_plan ON jobs (id) WHERE ended_ms IS NULL AND planned != revision;
CREATE INDEX jobs_by_name ON jobs (name, id);
