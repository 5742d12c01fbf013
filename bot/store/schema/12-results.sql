-- Tests, their results, and what triage makes of them.
CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    label TEXT NOT NULL,           -- test_id()
    name_length INTEGER NOT NULL,  -- in bytes: the name ends the label,
    group_length INTEGER NOT NULL, -- and the group starts it
    UNIQUE (label, name_length)
);

CREATE TABLE results (
    suite_run_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    status INTEGER NOT NULL,    -- TestStatus
    ms INTEGER,
    synthetic INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (suite_run_id, name_id)
) WITHOUT ROWID;
CREATE INDEX results_by_name ON results (name_id, suite_run_id);

-- evidence_to_json(), for the results that have any.
CREATE TABLE evidence (
    suite_run_id INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (suite_run_id, name_id)
);

-- What triage has to say about a job, rewritten as it learns more. Every test that failed on any
-- try of the job's build is a "failure" here, from the moment that it is known.
CREATE TABLE findings (
    job_id INTEGER NOT NULL REFERENCES jobs,
    -- fixed, vanished and skipped are against the base. The name of an unused_rule is its pattern.
    kind TEXT NOT NULL CHECK (kind IN
        ('failure', 'fixed', 'vanished', 'skipped', 'unexpected_pass', 'unused_rule',
         'diagnosis', 'slower')),
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    -- NULL while it is being decided.
    verdict TEXT CHECK (verdict IN ('new', 'base', 'flaky', 'known', 'unknown')),
    blocking INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    note TEXT NOT NULL,         -- plain text: "passes on main", or a rule's reason
    signature TEXT,             -- equal for failures that failed in the same, specific way; else NULL
    suite_run_id INTEGER,       -- where its result and evidence are; of an earlier job when carried
    -- Whether a pass apart from its suite can settle it: it failed that way too, every time, and
    -- kept no other test from running.
    fails_alone INTEGER NOT NULL DEFAULT 0,
    carried INTEGER NOT NULL    -- a failure that a narrowed run did not rerun, and which stands
);
CREATE INDEX findings_by_job ON findings (job_id);
-- For `mpitally history`: one test's verdict in one job, where either may have thousands of failures.
CREATE INDEX findings_by_job_and_name ON findings (job_id, name_id) WHERE kind = 'failure';
-- For `mpitally flaky`, which must not read every failure that there ever was.
CREATE INDEX findings_flaky ON findings (job_id) WHERE verdict = 'flaky';

-- Tests that both failed and passed in a build of the base, which has no findings.
CREATE TABLE base_flakes (
    build_id INTEGER NOT NULL REFERENCES builds,
    suite TEXT NOT NULL,
    ranks INTEGER NOT NULL,
    name_id INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    failures INTEGER NOT NULL
);

-- Tests that passed on a watched branch and now fail there, until they are mended.
CREATE TABLE breaks (
    bisect_run_id INTEGER PRIMARY KEY REFERENCES runs,
    job_id INTEGER NOT NULL REFERENCES jobs, -- the one that found it
    suite TEXT NOT NULL,
    name_id INTEGER NOT NULL,
    since TEXT                               -- the commit with its subject, once that is known
);
