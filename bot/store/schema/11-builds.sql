-- One commit, built in one environment on one host, in the folder store_build_dir(). An import has
-- one, with no folder.
CREATE TABLE builds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id INTEGER NOT NULL REFERENCES jobs,
    side TEXT NOT NULL CHECK (side IN ('head', 'base', 'bisect', 'extra')),
    commit_id TEXT NOT NULL,
    fingerprint TEXT NOT NULL,   -- of the job's configuration and sources
    baseline INTEGER NOT NULL,   -- whether it is a branch's own commit, with no pull request in it
    host TEXT,                   -- NULL until it has a slot
    wanted_host TEXT,            -- the only one that it may have; or NULL
    environment TEXT,            -- a digest of that host's settings
    is_early INTEGER NOT NULL DEFAULT 0, -- a base that was begun while its head still ran
    is_for_timing INTEGER NOT NULL DEFAULT 0, -- it only times the tests that seem slower
    plan TEXT,                   -- plan_print(): fixed, so that a reload changes nothing halfway
    state TEXT NOT NULL CHECK (state IN
        ('queued', 'checkout', 'building', 'ready', 'failed', 'releasing', 'released')),
    outcome TEXT CHECK (outcome IN ('done', 'build_failed', 'conflict', 'suspect', 'site_error',
        'host_error', 'cancelled', 'restarted')),
    message TEXT,
    -- As they were when it was queued, to prefer a host that may have kept such a build.
    build_key TEXT,
    base_key TEXT,
    origin TEXT CHECK (origin IN ('fresh', 'reused', 'incremental')), -- NULL until it is built
    started_ms INTEGER,
    ended_ms INTEGER,
    CHECK ((outcome IS NOT NULL) = (state IN ('releasing', 'released')))
);
CREATE INDEX builds_by_job ON builds (job_id);
CREATE INDEX builds_by_commit ON builds (commit_id, fingerprint) WHERE baseline;
CREATE INDEX builds_by_key ON builds (build_key) WHERE origin IS NOT NULL;
CREATE INDEX builds_open ON builds (host) WHERE state != 'released';

-- One suite, or some of its tests, at one rank count on one build.
CREATE TABLE suite_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    build_id INTEGER NOT NULL REFERENCES builds,
    step INTEGER NOT NULL,      -- its number in the build's folder
    purpose TEXT NOT NULL CHECK (purpose IN
        ('build', 'whole_job', 'first_try', 'retry', 'sample', 'base', 'shard', 'bisection',
        'recent', 'timing')),
    state TEXT NOT NULL CHECK (state IN ('running', 'done', 'lost')),
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,     -- 0: no launcher
    number INTEGER NOT NULL,    -- 1 for the first try of this suite and rank count: the one to list
    alone INTEGER NOT NULL,     -- single tests, apart from their suite
    selection TEXT,             -- selection_to_json()
    reset_to INTEGER NOT NULL DEFAULT 0, -- the step whose starting files it gets
    -- Shards become one first try, which has their results too, and the first one's step.
    is_joined INTEGER NOT NULL DEFAULT 0,
    joined_into INTEGER REFERENCES suite_runs,
    list_digest TEXT,           -- of all the tests that its harness listed
    -- While it runs: a line on how far it is, and in JSON the head's failures that no rule expects.
    progress TEXT,
    progress_due_ms INTEGER NOT NULL DEFAULT 0, -- until then, only other failures replace the line
    provisional TEXT,
    -- The rest is its result. format is NULL where it has no tests.
    format TEXT,
    finished INTEGER NOT NULL DEFAULT 0,
    host_fault TEXT,
    cut_short TEXT,             -- why tests may not have run, although it is finished
    exit_code INTEGER NOT NULL DEFAULT 0,
    altered TEXT,               -- how the tree of a retry was not as the first try found it
    -- With the tests that the log counts but does not name.
    passed INTEGER NOT NULL DEFAULT 0, failed INTEGER NOT NULL DEFAULT 0,
    error INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0,
    xfail INTEGER NOT NULL DEFAULT 0, xpass INTEGER NOT NULL DEFAULT 0,
    started_ms INTEGER NOT NULL DEFAULT 0,
    duration_ms INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX suite_runs_by_build ON suite_runs (build_id);

-- Only hosts that something has happened to.
CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    drained INTEGER NOT NULL DEFAULT 0,
    unhealthy_ms INTEGER,       -- since when, or NULL
    probe_ms INTEGER,           -- when it is tried again
    reason TEXT
) WITHOUT ROWID;
