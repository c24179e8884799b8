"""The store's tables. A change raises FORMAT, and comes with a migration from every earlier one."""

FORMAT = 1

SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL,      -- equal for the same command, which attaches instead of queuing twice
    about TEXT NOT NULL,       -- JSON: the plan without its jobs and groups
    setup TEXT NOT NULL,       -- JSON: groups, context, options and how many GPUs it may use
    provenance TEXT NOT NULL,
    queued REAL NOT NULL,
    ended REAL,
    counts TEXT NOT NULL DEFAULT 'null',  -- JSON: its jobs by state, once it has ended
    cancelled INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE jobs (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    keeper TEXT NOT NULL DEFAULT '',
    rounds INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    forced INTEGER NOT NULL DEFAULT 0,
    stopping INTEGER NOT NULL DEFAULT 0,
    spec TEXT NOT NULL,        -- JSON: plan.Job
    outcome TEXT NOT NULL DEFAULT '{{}}',
    PRIMARY KEY (run, position)
);
CREATE INDEX jobs_by_revision ON jobs (run, revision);
CREATE TABLE attempts (      -- those that have ended
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    attempt INTEGER NOT NULL,  -- counts on through a job's repeats
    state TEXT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (run, position, attempt)
) WITHOUT ROWID;
CREATE TABLE successes (     -- each job's last
    key TEXT PRIMARY KEY,
    command BLOB NOT NULL,
    success TEXT NOT NULL,
    outcome TEXT NOT NULL
);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
