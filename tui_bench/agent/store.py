"""The queue and its history, in SQLite. Only the agent opens it."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tui_bench.agent.errors import HostError, UserError
from tui_bench.agent.outcome import QUEUED, Outcome, Success
from tui_bench.agent.outputs import sync
from tui_bench.agent.plan import Job, Plan
from tui_bench.agent.protocol import to_json
from tui_bench.agent.run import Entry, Run

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL,      -- equal for the same command, which attaches instead of queuing twice
    about TEXT NOT NULL,       -- JSON: the plan without its jobs and groups
    setup TEXT NOT NULL,       -- JSON: groups, context and options
    queued REAL NOT NULL,
    ended REAL,
    cancelled INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE jobs (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    rank INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    forced INTEGER NOT NULL DEFAULT 0,
    stopping INTEGER NOT NULL DEFAULT 0,
    spec TEXT NOT NULL,        -- JSON: plan.Job
    outcome TEXT NOT NULL DEFAULT '{{}}',
    PRIMARY KEY (run, position)
);
CREATE INDEX jobs_by_revision ON jobs (run, revision);
CREATE TABLE attempts (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    repeat INTEGER NOT NULL,
    attempt INTEGER NOT NULL,  -- counts on through a job's repeats
    keeper TEXT NOT NULL,
    state TEXT NOT NULL,
    outcome TEXT,
    PRIMARY KEY (run, position, attempt)
) WITHOUT ROWID;
CREATE TABLE successes (key TEXT PRIMARY KEY, success TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class RunRow(NamedTuple):
    number: int
    id: str
    digest: str
    about: str
    queued: float
    ended: float | None
    cancelled: int


class JobRow(NamedTuple):
    position: int
    revision: int
    state: str
    attempts: int
    spec: str
    outcome: str


_RUN_ROWS = f"SELECT {', '.join(RunRow._fields)} FROM runs"
_JOB_ROWS = f"SELECT {', '.join(JobRow._fields)} FROM jobs"


class Store:
    """Writes gather in one transaction until `commit`."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._db = sqlite3.connect(path)
        # Set first, this keeps WAL's index out of shared memory, which NFS cannot offer.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise HostError(
                f"{path} is in format {found}, and this tui-bench reads up to {FORMAT}. Upgrade tui-bench."
            )
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not found:
            self._db.executescript(_SCHEMA)

    def commit(self, durable: bool = False) -> None:
        self._db.commit()
        if durable:
            sync(f"{self._path}-wal")

    def close(self) -> None:
        self._db.close()

    def add_run(self, run_id: str, digest: str, request: Mapping[str, Any], specs: Sequence[str]) -> Run:
        about = dict(request["plan"])
        setup = {"groups": about.pop("groups"), "context": request["context"], "options": request["options"]}
        run = _build_run(run_id, 0, about, setup, specs)
        added = self._db.execute(
            "INSERT INTO runs (id, digest, about, setup, queued) VALUES (?, ?, ?, ?, ?)",
            (run_id, digest, to_json(about), to_json(setup), time.time()),
        )
        run.number = added.lastrowid or 0
        self._db.executemany(
            "INSERT INTO jobs (run, position, revision, state, spec) VALUES (?, ?, ?, ?, ?)",
            ((run.number, position, position + 1, QUEUED, spec) for position, spec in enumerate(specs)),
        )
        return run

    def load_run(self, number: int) -> Run:
        query = "SELECT id, about, setup, cancelled FROM runs WHERE number = ?"
        run_id, about, setup, cancelled = self._db.execute(query, (number,)).fetchone()
        rows = self._db.execute(
            "SELECT spec, outcome, revision, state, rank, attempts, failures, forced, stopping"
            " FROM jobs WHERE run = ? ORDER BY position",
            (number,),
        ).fetchall()
        run = _build_run(run_id, number, json.loads(about), json.loads(setup), [row[0] for row in rows])
        run.cancelled = bool(cancelled)
        for entry, (_, outcome, revision, *standing) in zip(run.entries, rows):
            entry.state, entry.rank, entry.attempts, entry.failures, entry.forced, entry.stopping = standing
            entry.outcome = json.loads(outcome)
            run.revision = max(run.revision, revision)
        return run

    def save_run(self, run: Run) -> None:
        self._db.execute(
            "UPDATE runs SET ended = CASE ? WHEN 0 THEN coalesce(ended, ?) END, cancelled = ? WHERE number = ?",
            (run.unfinished, time.time(), run.cancelled, run.number),
        )

    def save_entries(self, entries: Iterable[Entry]) -> None:
        for e in entries:
            e.run.revision += 1
            standing = (e.state, e.rank, e.attempts, e.failures, e.forced, e.stopping)
            self._db.execute(
                "UPDATE jobs SET outcome = ?, revision = ?, state = ?, rank = ?, attempts = ?, failures = ?,"
                " forced = ?, stopping = ? WHERE run = ? AND position = ?",
                (to_json(e.outcome), e.run.revision, *standing, e.run.number, e.position),
            )

    def save_attempt(self, entry: Entry, keeper: str, state: str, outcome: Outcome | None = None) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO attempts VALUES (?, ?, 1, ?, ?, ?, ?)",
            (entry.run.number, entry.position, entry.attempts, keeper, state, outcome and to_json(outcome)),
        )

    def attempts(self, run: int, position: int) -> list[dict[str, Any]]:
        query = (
            "SELECT repeat, attempt, state, outcome FROM attempts WHERE run = ? AND position = ? ORDER BY 2"
        )
        return [
            {"repeat": repeat, "attempt": attempt, "state": state, **json.loads(outcome or "{}")}
            for repeat, attempt, state, outcome in self._db.execute(query, (run, position))
        ]

    def keeper_of(self, entry: Entry) -> str:
        query = "SELECT keeper FROM attempts WHERE run = ? AND position = ? AND attempt = ?"
        return str(self._db.execute(query, (entry.run.number, entry.position, entry.attempts)).fetchone()[0])

    def last_success(self, key: str) -> Success | None:
        row = self._db.execute("SELECT success FROM successes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def save_success(self, key: str, success: Success) -> None:
        self._db.execute("INSERT OR REPLACE INTO successes VALUES (?, ?)", (key, to_json(success)))

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def save_setting(self, name: str, value: Any) -> None:
        self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, to_json(value)))

    def runs(self, after: int = 0) -> Iterator[RunRow]:
        return map(RunRow._make, self._db.execute(f"{_RUN_ROWS} WHERE number > ? ORDER BY number", (after,)))

    def newest_run(self) -> int:
        return int(self._db.execute("SELECT max(number) FROM runs").fetchone()[0] or 0)

    def unfinished_runs(self) -> list[int]:
        return [row[0] for row in self._db.execute("SELECT number FROM runs WHERE ended IS NULL ORDER BY 1")]

    def find_run(self, run_id: str) -> RunRow | None:
        row = self._db.execute(f"{_RUN_ROWS} WHERE id = ?", (run_id,)).fetchone()
        return RunRow._make(row) if row else None

    def get_run(self, run_id: str) -> RunRow:
        found = self.find_run(run_id)
        if found is None:
            raise UserError(f"there is no run {run_id}. `tui-bench status --all` lists them.")
        return found

    def find_twin(self, digest: str, ended_after: float) -> RunRow | None:
        row = self._db.execute(
            f"{_RUN_ROWS} WHERE digest = ? AND NOT cancelled AND (ended IS NULL OR ended > ?)"
            " ORDER BY number DESC",
            (digest, ended_after),
        ).fetchone()
        return RunRow._make(row) if row else None

    def jobs_since(self, run: int, revision: int, most: int) -> list[JobRow]:
        query = f"{_JOB_ROWS} WHERE run = ? AND revision > ? ORDER BY revision LIMIT ?"
        return list(map(JobRow._make, self._db.execute(query, (run, revision, most))))


def _build_run(
    run_id: str, number: int, about: Mapping[str, Any], setup: Mapping[str, Any], specs: Sequence[str]
) -> Run:
    # One call reads a batch much faster, and its jobs share their keys' strings.
    batches = (json.loads(f"[{','.join(specs[at : at + 1000])}]") for at in range(0, len(specs), 1000))
    plan = Plan(jobs=[Job.from_json(spec) for batch in batches for spec in batch], groups=setup["groups"], **about)
    return Run(run_id, number, plan, setup["context"], setup["options"])
