"""Requests that change the queue."""

from __future__ import annotations

import time
from typing import Any

from tui_bench.agent.outcome import FAILED, UNFINISHED
from tui_bench.agent.protocol import to_json
from tui_bench.agent.run import Entry, Run
from tui_bench.agent.session import Session
from tui_bench.agent.stamps import digest_text

_INTERRUPTED = (129, 130, 137, 143)  # by HUP, INT, KILL and TERM, which come from outside a job


def submit(session: Session, id: str, age: float, alone: bool, **request: Any) -> None:
    """The body has a job a line. A like run is the user's own if it was unfinished `age` seconds ago."""
    engine, text = session.engine, session.body.decode()
    digest = digest_text(to_json([request["plan"], request["options"], alone and id]) + text)
    repeated = engine.store.find_run(id)
    twin = repeated or engine.store.find_twin(digest, time.time() - age)
    if twin is None:
        engine.admit(engine.store.add_run(id, digest, request, text.split("\n") if text else []))
    elif not repeated:
        run = engine.load(twin.id)
        engine.retry(run, filter(_was_interrupted, run.entries), force=False)
    session.reply({"run": twin.id if twin else id, "attached": bool(twin and twin.id != id)})


def pause(session: Session, paused: bool) -> None:
    session.engine.scheduler.paused = paused
    session.engine.store.save_setting("paused", paused)
    session.reply({})


def cancel(session: Session, run: str, positions: list[int] | None) -> None:
    engine = session.engine
    found = engine.runs.get(engine.store.get_run(run).id)
    entries = [entry for entry in _chosen(found, positions) if entry.state in UNFINISHED] if found else []
    if found and positions is None:
        found.cancelled = True
        engine.store.save_run(found)
    engine.cancel(entries)
    session.reply({"count": len(entries)})


def retry(session: Session, run: str, positions: list[int], force: bool) -> None:
    found = session.engine.load(run)
    again = session.engine.retry(found, _chosen(found, positions), force)
    session.reply({"positions": [entry.position for entry in again]})


def top(session: Session, run: str, positions: list[int]) -> None:
    if run in session.engine.runs:
        session.engine.scheduler.promote(_chosen(session.engine.runs[run], positions))
    session.reply({})


def _chosen(run: Run, positions: list[int] | None) -> list[Entry]:
    return run.entries if positions is None else [run.entries[position] for position in positions]


def _was_interrupted(entry: Entry) -> bool:
    outcome = entry.outcome
    return entry.state == FAILED and (
        outcome.get("cause") == "lost" or outcome.get("exit_code") in _INTERRUPTED
    )
