"""Requests that change the queue."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Any

from tui_bench.agent.queue.after_attempt import pruned_by
from tui_bench.agent.queue.engine import Engine
from tui_bench.agent.queue.review import has_changed_outputs, result_key
from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.queue.scheduler import closure
from tui_bench.agent.resume import seal
from tui_bench.agent.resume.stamps import digest_text
from tui_bench.agent.server.admission import examine
from tui_bench.agent.server.session import Session
from tui_bench.core.outcome import BLOCKED, SUCCEEDED, UNFINISHED, UNSUCCESSFUL
from tui_bench.core.protocol import Message, to_json
from tui_bench.core.stand_ins import ELSEWHERE


def submit(session: Session, id: str, age: float, alone: bool, **request: Any) -> None:
    """The body has a job a line. A like run is the user's own if it was unfinished `age` seconds ago."""
    engine, text = session.engine, session.body.decode()
    masks = sorted(item for item in request["context"]["env"].items() if item[0].endswith("_VISIBLE_DEVICES"))
    digest = digest_text(to_json([request["plan"], request["options"], masks, alone and id]) + text)
    specs = text.split("\n")[:-1]
    since = time.time() - age

    def attach() -> bool:
        repeated = engine.store.find_run(id)
        twin = repeated or engine.store.find_twin(digest, since)
        if twin and not repeated:
            engine.revive(engine.load(twin.id))
        if twin:
            session.reply({"run": twin.id, "attached": not repeated})
        return twin is not None

    def admit(found: Message) -> None:
        if "error" in found:
            session.reply(found)
        elif not attach():  # Another client may have been quicker.
            _queue(engine, id, digest, {**request, **found}, specs)
            session.reply({"run": id, "attached": False})

    if not attach():
        examine(engine, request, digest, specs, admit)


def _queue(engine: Engine, run_id: str, digest: str, request: Message, specs: list[str]) -> None:
    if not seal.keep_all(engine, run_id, digest, request):
        run = engine.store.new_run(engine.store.add_run(run_id, digest, request), specs)
        run.seal = None if engine.runs or run.plan.slurm else seal.Seal()
        engine.admit(run)


def pause(session: Session, paused: bool) -> None:
    session.engine.scheduler.paused = paused
    session.engine.store.save_setting("paused", paused)
    session.engine.dispatcher.interrupt_waits()
    session.reply({})


def cancel(session: Session, run: str, positions: list[int] | None) -> None:
    engine = session.engine
    found = engine.runs.get(engine.store.get_run(run).id)
    entries = [entry for entry in _chosen(found, positions) if entry.state in UNFINISHED] if found else []
    if found and positions is None:
        found.cancelled = True
        engine.store.save_run(found)
    engine.cancel(_chosen(found, positions) if found else [])
    session.reply({"count": len(entries)})


def retry(session: Session, run: str, positions: list[int], force: bool) -> None:
    found = session.engine.load(run)
    afar = _tied_to_other_hosts(found)
    chosen = [entry for entry in _chosen(found, positions) if entry not in afar]
    prunings = {pruned_by(entry) for entry in chosen if "tolerated" in entry.outcome}
    chosen += (entry for entry in found.entries if entry.outcome.get("reason") in prunings)
    # To retry a job that succeeded can only mean to run it again.
    succeeded = [entry for entry in chosen if force or entry.state in SUCCEEDED]
    rest = [entry for entry in chosen if not force and entry.state not in SUCCEEDED]
    rest += _undone_needs(session.engine, found, chosen)
    again = session.engine.retry(found, succeeded, True) + session.engine.retry(found, rest, False)
    session.reply({"positions": [entry.position for entry in again]})


def _undone_needs(engine: Engine, run: Run, entries: list[Entry]) -> set[Entry]:
    """Jobs that these need, whose work may be gone: by an edit, or by the same set-up for other values."""
    undone = {other for entry in entries for other in entry.needed_set_ups() if other.job.params}
    for other in {other for entry in entries for other in entry.suppliers() if not other.job.elsewhere}:
        if has_changed_outputs(other.job, engine.store.last_success(result_key(run.plan, other.job))):
            undone.add(other)
    return undone


def _tied_to_other_hosts(run: Run) -> set[Entry]:
    """Stand-ins, and the jobs that they have blocked. Only a client that has the profile can run those."""

    def blocked_by(entry: Entry) -> Iterable[Entry]:
        return (e for e in entry.affected() if e.state == BLOCKED) if entry.state in UNSUCCESSFUL else ()

    afar = {e for e in run.entries if e.job.elsewhere or e.outcome.get("reason", "").startswith(ELSEWHERE)}
    return closure(afar, blocked_by)


def top(session: Session, run: str, positions: list[int]) -> None:
    if run in session.engine.runs:
        session.engine.scheduler.promote(_chosen(session.engine.runs[run], positions))
        session.engine.dispatcher.interrupt_waits()
    session.reply({})


def _chosen(run: Run, positions: list[int] | None) -> list[Entry]:
    return run.entries if positions is None else [run.entries[position] for position in positions]
