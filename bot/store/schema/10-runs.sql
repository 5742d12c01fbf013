-- Runs, their jobs, and their results. Times are milliseconds since the epoch.
-- REFERENCES only tells the reader: foreign keys are not enforced.
-- A state is one of queued, running, passed, failed (the code), error (a host) and cancelled.

-- Small facts: "id" (of this state folder), and the daemon's health.
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- name is the configured one, which outlives a rename on the forge.
CREATE TABLE repos (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    forge_id INTEGER,
    clone_url TEXT
);

-- A pull request as last seen. revision grows whenever what the forge should show may have changed.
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
    revision INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (repo_id, number)
) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo_id INTEGER NOT NULL REFERENCES repos,
    kind TEXT NOT NULL,        -- pull, bisect, import, watch (a branch) or local (`mpitally run`)
    pr INTEGER,
    branch TEXT,               -- the base's name; for watch, the branch that is tested
    head TEXT,                 -- NULL only until a local run is pinned
    base TEXT,
    merged TEXT,               -- what is built; NULL until it is pinned
    pin TEXT,                  -- the checkout's answer
    source_dir TEXT,           -- of a local run
    requester TEXT,
    cause TEXT NOT NULL,       -- for people: "push", "bot:retest"
    comment TEXT,
    state TEXT NOT NULL DEFAULT 'queued',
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
    variant TEXT NOT NULL DEFAULT '',   -- a custom form's values: a JSON array of NAME=VALUE
    -- Whether state speaks for the whole job: it was not narrowed, or it was narrowed on top of a
    -- whole result whose other failures it carries. Never so for a bisect.
    whole INTEGER NOT NULL DEFAULT 1,
    state TEXT NOT NULL DEFAULT 'queued',
    phase TEXT,                         -- while running: "retrying", "comparing with main"
    message TEXT,                       -- plain text: the cause of an error, or of a failure without findings
    attempt_id INTEGER,                 -- the attempt on the head whose results count
    base_note TEXT,                     -- why there is no comparison with the base
    -- What the scheduler owes it: decide; a host for an attempt on the side head, base or bisect,
    -- with this commit and plan; or nothing while it waits (wait, or share: for another job's base).
    next TEXT NOT NULL DEFAULT 'decide',
    next_commit TEXT,
    next_plan TEXT,
    started_ms INTEGER,
    ended_ms INTEGER
);
CREATE INDEX jobs_by_run ON jobs (run_id);
CREATE INDEX jobs_open ON jobs (next) WHERE ended_ms IS NULL;
CREATE INDEX jobs_by_name ON jobs (name, id);

-- One tree built on one host, in the job folder store_attempt_dir(). An import has one, with no folder.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id INTEGER NOT NULL REFERENCES jobs,
    side TEXT NOT NULL,          -- head, base or bisect
    commit_id TEXT NOT NULL,
    fingerprint TEXT NOT NULL,   -- of the job's configuration and sources
    baseline INTEGER NOT NULL,   -- whether it tests a branch's own commit, with no pull request in it
    host TEXT NOT NULL,
    plan TEXT,                   -- plan_print()
    task TEXT,                   -- the task that it is on, as a plan of one; NULL for task 0
    stage TEXT NOT NULL,         -- checkout, running, closing or closed; all but the last hold a slot
    -- NULL while it runs; then done, build_failed, conflict, suspect (its log looked like a host's
    -- fault, so the job moved on), site_error, host_error or cancelled.
    outcome TEXT,
    message TEXT,
    started_ms INTEGER NOT NULL,
    ended_ms INTEGER
);
CREATE INDEX attempts_by_job ON attempts (job_id);
CREATE INDEX attempts_by_commit ON attempts (commit_id, fingerprint) WHERE baseline;
CREATE INDEX attempts_open ON attempts (host) WHERE stage != 'closed';

-- One task of an attempt: a suite at one rank count, or some tests of it again. Task 0 is the build,
-- with the suite "build"; it has a result only when it failed (the error "(build)") or is the whole
-- job. On a Jenkins host task 0 is the suite "jenkins".
CREATE TABLE tries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    attempt_id INTEGER NOT NULL REFERENCES attempts,
    task INTEGER NOT NULL,
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,     -- 0: no launcher
    number INTEGER NOT NULL,    -- 1 for the first try of this suite and rank count: the one to list
    alone INTEGER NOT NULL,     -- single tests, apart from their suite
    format TEXT,
    finished INTEGER NOT NULL,
    host_fault TEXT,
    -- With the tests that the log counts but does not name.
    passed INTEGER NOT NULL, failed INTEGER NOT NULL, error INTEGER NOT NULL,
    skipped INTEGER NOT NULL, xfail INTEGER NOT NULL, xpass INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    altered TEXT                -- how the tree of a retry was not as the first try found it
);
CREATE INDEX tries_by_attempt ON tries (attempt_id);

CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    label TEXT NOT NULL,           -- test_id()
    name_length INTEGER NOT NULL,  -- in bytes: the name ends the label,
    group_length INTEGER NOT NULL, -- and the group starts it
    UNIQUE (label, name_length)
);

CREATE TABLE results (
    try_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    status INTEGER NOT NULL,    -- TestStatus
    ms INTEGER,
    PRIMARY KEY (try_id, name_id)
) WITHOUT ROWID;
CREATE INDEX results_by_name ON results (name_id, try_id);

-- evidence_to_json(), for the results that have any.
CREATE TABLE evidence (
    try_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (try_id, name_id)
);

-- What triage has to say about a job, rewritten as it learns more. Every test that failed on any
-- try of the job's attempt is a "failure" here, from the moment that it is known.
CREATE TABLE findings (
    job_id INTEGER NOT NULL REFERENCES jobs,
    -- failure; fixed, vanished or skipped (against the base); unexpected_pass; or unused_rule, whose
    -- name is the rule's pattern.
    kind TEXT NOT NULL,
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    verdict TEXT,               -- new, base, flaky, known or unknown; NULL while it is being decided
    blocking INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    note TEXT NOT NULL,         -- plain text: "passes on main", or a rule's reason
    signature TEXT,             -- equal for failures that failed in the same, telling way; else NULL
    try_id INTEGER,             -- where its result and evidence are; of an earlier job when carried
    -- Whether a pass apart from its suite can settle it: it failed that way too, every time, and
    -- kept no other test from running.
    separable INTEGER NOT NULL DEFAULT 0,
    carried INTEGER NOT NULL    -- a failure that a narrowed run did not rerun, and which stands
);
CREATE INDEX findings_by_job ON findings (job_id);
-- For `mpitally history`: one test's verdict in one job, where either may have thousands of failures.
CREATE INDEX findings_by_job_and_name ON findings (job_id, name_id) WHERE kind = 'failure';
-- For `mpitally flaky`, which must not read every failure that there ever was.
CREATE INDEX findings_flaky ON findings (job_id) WHERE verdict = 'flaky';

-- Tests that both failed and passed in an attempt on the base, which has no findings.
CREATE TABLE base_flakes (
    attempt_id INTEGER NOT NULL REFERENCES attempts,
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    failures INTEGER NOT NULL
);

-- Only hosts that something has happened to.
CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    drained INTEGER NOT NULL DEFAULT 0,
    benched_ms INTEGER,         -- since when, or NULL
    probe_ms INTEGER,           -- when it is tried again
    reason TEXT
) WITHOUT ROWID;
