-- Version 1, once the newest tables are there. Every id stays, since folders are named by them.
INSERT INTO runs (id, repo_id, kind, subject, pr, branch, head, base, merged, resolved, source_dir,
    requester, cause, comment, state, message, cancel, created_ms, turn_ms, started_ms, ended_ms)
SELECT id, repo_id, kind,
    CASE kind WHEN 'watch' THEN 'branch' WHEN 'local' THEN 'working_tree' ELSE 'pull' END,
    pr, branch, head, base, merged, pin, source_dir,
    requester, cause, comment, state, message, cancel, created_ms, turn_ms, started_ms, ended_ms
FROM old_runs;

-- Every job that has not ended is planned anew.
INSERT INTO jobs (id, run_id, name, only, only_suite, only_ranks, failed_only, repeat, variant,
    whole, state, phase, message, build_id, base_note, started_ms, ended_ms)
SELECT id, run_id, name, only, only_suite, only_ranks, failed_only, repeat, variant,
    whole, state, phase, message, attempt_id, base_note, started_ms, ended_ms
FROM old_jobs;

-- A build that is under way has an agent of the old version, so it is stopped and made again.
INSERT INTO builds (id, job_id, side, commit_id, fingerprint, baseline, host, plan, state, outcome,
    message, started_ms, ended_ms)
SELECT id, job_id, side, commit_id, fingerprint, baseline, host, plan,
    CASE stage WHEN 'closed' THEN 'released' ELSE 'releasing' END, coalesce(outcome, 'restarted'),
    CASE WHEN outcome IS NULL THEN 'mpitally was upgraded' ELSE message END,
    started_ms, coalesce(ended_ms, strftime('%s', 'now') * 1000)
FROM attempts;

-- A head that waits for its base is made again too: what the old version kept of it cannot be
-- compared with a base that the new one runs.
UPDATE builds SET outcome = 'restarted', message = 'mpitally was upgraded'
WHERE side = 'head' AND outcome IN ('done', 'build_failed')
    AND job_id IN (SELECT id FROM jobs WHERE ended_ms IS NULL);

INSERT INTO suite_runs (id, build_id, step, purpose, state, suite, ranks, number, alone, format,
    finished, host_fault, altered, passed, failed, error, skipped, xfail, xpass, started_ms,
    duration_ms)
SELECT tries.id, attempt_id, tries.task,
    CASE WHEN tries.task = 0 THEN CASE suite WHEN 'build' THEN 'build' ELSE 'whole_job' END
        WHEN number > 1 THEN 'retry' WHEN side = 'base' THEN 'base'
        WHEN side = 'bisect' THEN 'bisection' ELSE 'first_try' END,
    'done', suite, ranks, number, alone, format,
    finished, host_fault, altered, passed, failed, error, skipped, xfail, xpass, tries.started_ms,
    duration_ms
FROM tries JOIN attempts ON attempts.id = attempt_id;

INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries, failures, note,
    signature, suite_run_id, fails_alone, carried)
SELECT job_id, kind, suite, ranks, name_id, verdict, blocking, tries, failures, note,
    signature, try_id, separable, carried
FROM old_findings ORDER BY rowid;

INSERT INTO pulls (repo_id, number, open, title, author, url, milestone, head, head_ref,
    head_clone_url, base_ref)
SELECT repo_id, number, open, title, author, url, milestone, head, head_ref,
    head_clone_url, base_ref
FROM old_pulls;

-- Only pull requests were published. What was posted stays on record, so it is not posted again.
INSERT INTO unpublished (id, dry, repo_id, subject, subject_id)
SELECT id, dry, repo_id, 'pull', number FROM unsent;
INSERT INTO published
SELECT dry, repo_id, place, kind, name, 'pull', pr, state, digest, doubt, was_green, writes,
    sent_ms, forge_id, job_id, external_id, annotations
FROM sent;

DROP TABLE old_pulls;
DROP TABLE unsent;
DROP TABLE sent;
DROP TABLE old_runs;
DROP TABLE old_jobs;
DROP TABLE old_findings;
DROP TABLE attempts;
DROP TABLE tries;
