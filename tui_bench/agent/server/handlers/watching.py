"""Requests that show the queue. Clients ask at their own pace, so a slow one costs the agent nothing."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping

from tui_bench.agent.queue.engine import Engine
from tui_bench.agent.server.session import Session
from tui_bench.agent.store.store import RunRow
from tui_bench.agent.system.logs import glance, log_path, read_log
from tui_bench.core.outcome import RUNNING
from tui_bench.core.protocol import Message

_PAGE_JOBS = 2500  # A client takes ten times a page's size to parse it.


def runs(session: Session) -> None:
    session.reply({"runs": [_describe(row) for row in session.engine.store.runs()]})


def changes(
    session: Session,
    since: Mapping[str, int],
    linger: float,
    follows_queue: bool = False,
    newest: int | None = None,
) -> None:
    """The jobs of these runs that changed after these revisions: in `linger` seconds, or when the runs end.

    The body has a list of jobs for each of the reply's `runs`.
    A client that `follows_queue` is also given the unfinished runs, and those that came after `newest`.
    """
    engine = session.engine
    for run_id in since:
        engine.store.get_run(run_id)

    def answer() -> None:
        if session.on_change is answer_if_ended:
            session.on_change = None
            later = engine.store.runs(after=newest) if follows_queue and newest is not None else ()
            others = [*engine.runs, *(run.id for run in later)] if follows_queue else []
            session.channel.send(*_changes(engine, {**dict.fromkeys(others, 0), **since}))

    def answer_if_ended() -> None:
        if not follows_queue and not any(run_id in engine.runs for run_id in since):
            answer()

    session.on_change = answer_if_ended
    engine.loop.later(linger, lambda: engine.once_stored(answer))


def log(session: Session, name: str, offset: int, most: int) -> None:
    size, start, data = read_log(session.engine.folder.logs, name, offset, most)
    session.channel.send({"size": size, "start": start}, data)


def attempts(session: Session, run: str, position: int) -> None:
    store = session.engine.store
    session.reply({"attempts": store.attempts(store.get_run(run).number, position)})


def series(session: Session, log: str) -> None:
    from tui_bench.agent.system.series import read

    path = log_path(session.engine.folder.logs, log)
    session.reply({"series": read(f"{path}.usage", f"{path}.gpus")})


def gauges(session: Session, env: Mapping[str, str] | None = None) -> None:
    session.engine.gauges.read(env, session.reply)


def provenance(session: Session, runs: list[str]) -> None:
    """Of those of these runs that are still stored."""
    store = session.engine.store
    found = {
        run.id: {**json.loads(run.about), **store.provenance(run.number)}
        for run in map(store.find_run, runs)
        if run
    }
    session.reply({"runs": found})


def _changes(engine: Engine, since: Mapping[str, int]) -> tuple[Message, bytes]:
    described, room = [], _PAGE_JOBS
    lists: list[bytes] = []
    for run_id, revision in since.items():
        run = engine.store.get_run(run_id)
        rows = engine.store.changes_since(run.number, revision, room)
        room -= len(rows)
        described.append({**_describe(run), "revision": rows[-1][0] if rows else revision})
        lists.append(b"[%s]" % b",".join([job for _, job in rows]))
    running = [
        {
            "run": entry.run.id,
            "position": entry.position,
            "seconds": time.time() - entry.outcome["started"],
            **glance(engine.folder.logs, entry.outcome["log"]),
        }
        for entry in engine.scheduler.active
        if entry.state == RUNNING and entry.run.id in since
    ]
    reply = {"runs": described, "running": running, "more": not room, "paused": engine.scheduler.paused}
    reply["cooling"] = (
        max(engine.cooling.values(), default=0) and max(engine.cooling.values()) - time.monotonic()
    )
    reply["newest"] = engine.store.newest_run()
    reply["ahead"] = [run_id for run_id in engine.runs if run_id not in since]
    return reply, b"[%s]" % b",".join(lists)


def _describe(run: RunRow) -> Message:
    standing = {"queued": run.queued, "ended": run.ended, "cancelled": bool(run.cancelled)}
    return {
        "id": run.id,
        "digest": run.digest,
        "counts": json.loads(run.counts),
        **standing,
        **json.loads(run.about),
    }
