"""The queue and its history, in SQLite. Only the agent opens it."""

from __future__ import annotations

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.resume.outputs import sync
from tui_bench.agent.store.schema import FORMAT, SCHEMA
from tui_bench.core.errors import HostError, UserError
from tui_bench.core.outcome import KEPT, UNCHANGED, Outcome, Success
from tui_bench.core.plan import Job, Plan, read_jobs
from tui_bench.core.protocol import from_json, to_json


class RunRow(NamedTuple):
    number: int
    id: str
    digest: str
    about: str
    queued: float
    ended: float | None
    cancelled: int
    counts: str


_RUN_ROWS = f"SELECT {', '.join(RunRow._fields)} FROM runs"
# Stored JSON goes out as it is: parsing it here would cost more than all the rest.
_CHANGES = """
    SELECT revision, CAST(printf('[%d,"%s",%d,%s,%s]', position, state, attempts, spec, outcome) AS BLOB)
    FROM jobs WHERE run = ? AND revision > ? ORDER BY revision LIMIT ?
"""
# An entry's attributes that have a column each.
_STANDING = ("state", "rank", "attempts", "keeper", "rounds", "failures", "forced", "stopping")
_standing_of = attrgetter(*_STANDING)
_COLUMNS = ", ".join(_STANDING)
_INSERT_JOB = f"INSERT INTO jobs (run, position, revision, spec, outcome, {_COLUMNS}) VALUES (?{', ?' * 12})"
_UPDATE_JOB = (
    f"UPDATE jobs SET outcome = ?, revision = ?, {' = ?, '.join(_STANDING)} = ?"
    " WHERE run = ? AND position = ?"
)


class Store:
    """Writes gather in one transaction until `commit`."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._encoded: dict[int, tuple[Outcome, str]] = {}  # by identity, which holding each keeps unique
        self._unsaved: dict[Run, Sequence[str]] = {}  # new runs' specs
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
            self._db.executescript(SCHEMA)

    def commit(self, durable: bool = False) -> None:
        self._db.commit()
        self._encoded.clear()
        if durable:
            sync(f"{self._path}-wal")

    def close(self) -> None:
        self._db.close()

    def add_run(self, run_id: str, digest: str, request: Mapping[str, Any]) -> int:
        """Returns its number. Its jobs follow, with `new_run`."""
        about = dict(request["plan"])
        setup = {
            "groups": about.pop("groups"),
            **{key: request[key] for key in ("context", "options", "gpus")},
        }
        added = self._db.execute(
            "INSERT INTO runs (id, digest, about, setup, provenance, queued) VALUES (?, ?, ?, ?, ?, ?)",
            (run_id, digest, to_json(about), to_json(setup), to_json(request["provenance"]), time.time()),
        )
        return added.lastrowid or 0

    def new_run(self, number: int, specs: Sequence[str]) -> Run:
        run = self._build_run(number, specs)
        self._unsaved[run] = specs  # Most jobs of a second run are kept by the time that they are saved.
        return run

    def request_of(self, number: int) -> dict[str, Any]:
        """What `add_run` was given, but for the provenance."""
        texts = self._db.execute("SELECT about, setup FROM runs WHERE number = ?", (number,)).fetchone()
        about, setup = map(from_json, texts)
        return {"plan": {**about, "groups": setup.pop("groups")}, **setup}

    def add_kept_run(self, run_id: str, digest: str, request: Mapping[str, Any], earlier: int) -> int:
        """A run with every job kept from an earlier one. Returns how many; 0 if SQLite has no JSON."""
        try:
            self._db.execute("SELECT json('1')")
        except sqlite3.OperationalError:
            return 0
        number = self.add_run(run_id, digest, request)
        copied = self._db.execute(
            "INSERT INTO jobs (run, position, revision, state, spec, outcome)"
            " SELECT ?, position, position + 1, ?, spec,"
            " json_set(outcome, '$.reason', ?, '$.why_run', NULL) FROM jobs WHERE run = ?",
            (number, KEPT, UNCHANGED, earlier),
        )
        values = (time.time(), to_json({KEPT: copied.rowcount}), number)
        self._db.execute("UPDATE runs SET ended = ?, counts = ? WHERE number = ?", values)
        return copied.rowcount

    def has_findings(self, run: int) -> bool:
        """Whether any of its jobs has a metric, a GPU's figures or a warning."""
        marks = ('"metrics":[{', '"gpu":{', '"warnings":["')
        query = f"SELECT 1 FROM jobs WHERE run = ? AND ({' OR '.join(['instr(outcome, ?)'] * len(marks))})"
        return self._db.execute(query, (run, *marks)).fetchone() is not None

    def load_run(self, number: int) -> Run:
        query = f"SELECT spec, outcome, revision, {_COLUMNS} FROM jobs WHERE run = ? ORDER BY position"
        rows = self._db.execute(query, (number,)).fetchall()
        run = self._build_run(number, [row[0] for row in rows])
        run.has_company = True
        for entry, (_, outcome, revision, *standing) in zip(run.entries, rows):
            for name, value in zip(_STANDING, standing):
                setattr(entry, name, value)
            entry.outcome = from_json(outcome)
            run.revision = max(run.revision, revision)
        return run

    def save_run(self, run: Run) -> None:
        counts = "null" if run.unfinished else to_json(Counter(entry.state for entry in run.entries))
        self._db.execute(
            "UPDATE runs SET ended = CASE ? WHEN 0 THEN coalesce(ended, ?) END, cancelled = ?, counts = ?"
            " WHERE number = ?",
            (run.unfinished, time.time(), run.cancelled, counts, run.number),
        )

    def save_entries(self, entries: Iterable[Entry]) -> None:
        """Those that have changed, and all of a new run's."""
        for entry in entries:
            run = entry.run
            if run not in self._unsaved:
                run.revision += 1
                values = (
                    self._encode(entry.outcome),
                    run.revision,
                    *_standing_of(entry),
                    run.number,
                    entry.position,
                )
                self._db.execute(_UPDATE_JOB, values)
        while self._unsaved:
            run, specs = self._unsaved.popitem()
            rows = (
                (
                    run.number,
                    e.position,
                    e.position + 1,
                    spec,
                    to_json(e.outcome) if e.outcome else "{}",
                    *_standing_of(e),
                )
                for e, spec in zip(run.entries, specs)
            )
            self._db.executemany(_INSERT_JOB, rows)

    def save_attempt(self, entry: Entry, state: str, outcome: Outcome) -> None:
        # Earlier repeats' samples would make a job's attempts grow with the square of their number.
        own: Any = outcome
        if "repeat_logs" in outcome:
            own = {**outcome, "seconds": outcome["repeat_seconds"][-1], "metrics": []}
            del own["repeat_logs"], own["repeat_seconds"]
        self._db.execute(
            "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?)",
            (entry.run.number, entry.position, entry.rounds + 1, entry.attempts, state, self._encode(own)),
        )

    def attempts(self, run: int, position: int) -> list[dict[str, Any]]:
        rows = self._db.execute(
            "SELECT repeat, attempt, state, outcome FROM attempts WHERE run = ? AND position = ? ORDER BY 2",
            (run, position),
        )
        return [{"repeat": row[0], "attempt": row[1], "state": row[2], **json.loads(row[3])} for row in rows]

    def last_success(self, key: str) -> Success | None:
        success: Success | None = from_json(self.last_success_as_json(key))
        return success

    def last_success_as_json(self, key: str) -> str:
        query = "SELECT command, success, outcome FROM successes WHERE key = ?"
        for command, success, outcome in self._db.execute(query, (key,)):
            return (
                f'{success[:-1]},"outcome":{outcome},"command":{to_json(command.decode(errors="replace"))}}}'
            )
        return "null"

    def save_success(self, key: str, success: Success, outcome: Outcome, command: str) -> None:
        """`success` is without its outcome."""
        success.pop("command", None)
        values = (key, command.encode(errors="replace"), to_json(success), self._encode(outcome))
        self._db.execute("INSERT OR REPLACE INTO successes VALUES (?, ?, ?, ?)", values)

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def save_setting(self, name: str, value: Any) -> None:
        self._db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, to_json(value)))

    def provenance(self, run: int) -> dict[str, Any]:
        return dict(
            json.loads(self._db.execute("SELECT provenance FROM runs WHERE number = ?", (run,)).fetchone()[0])
        )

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

    def changes_since(self, run: int, revision: int, most: int) -> list[tuple[int, bytes]]:
        """Each job's revision, and its position, state, attempts, spec and outcome as a JSON array."""
        return self._db.execute(_CHANGES, (run, revision, most)).fetchall()

    def attempted_jobs(self, run: int) -> Iterator[Job]:
        rows = self._db.execute("SELECT spec FROM jobs WHERE run = ? AND attempts", (run,))
        return read_jobs(spec for (spec,) in rows.fetchall())

    def _encode(self, outcome: Outcome) -> str:
        """A plain success is written to three tables, and never changes in between."""
        if "why_run" not in outcome or "digests" not in outcome or "repeats" in outcome or "cause" in outcome:
            return to_json(outcome)
        if id(outcome) not in self._encoded:
            self._encoded[id(outcome)] = (outcome, to_json(outcome))
        return self._encoded[id(outcome)][1]

    def _build_run(self, number: int, specs: Sequence[str]) -> Run:
        run_id, cancelled = self._db.execute(
            "SELECT id, cancelled FROM runs WHERE number = ?", (number,)
        ).fetchone()
        request = self.request_of(number)
        plan = Plan(jobs=list(read_jobs(specs)), **request["plan"])
        run = Run(run_id, number, plan, request["context"], request["options"])
        run.gpus, run.cancelled = request["gpus"], bool(cancelled)
        return run
