"""Requests for a sweep that spans hosts. Agents never speak to each other: a client carries the news."""

from __future__ import annotations

import contextlib
import os

from tui_bench.agent.queue.run import Entry
from tui_bench.agent.server.session import Session
from tui_bench.core.outcome import IN_TURN, QUEUED, SKIPPED, Outcome
from tui_bench.core.protocol import Message
from tui_bench.core.stand_ins import ELSEWHERE, moved_to

_NEEDS_A_CLIENT = "Only a client brings it over: if none is attached, give the same command again"


def find(session: Session, sweep: str) -> None:
    """The unfinished runs that were queued with this `sweep` among their options."""
    runs = session.engine.runs.values()
    session.reply({"runs": [run.id for run in runs if dict(run.options).get("sweep") == sweep]})


def explain(session: Session, run: str) -> None:
    """Say in the queue why placeholders, and the jobs behind them, wait."""
    for entry in session.engine.runs[run].entries if run in session.engine.runs else ():
        if entry.job.elsewhere and entry.state == QUEUED:
            where = entry.job.on or "another host"
            _give_reason(session, entry, f"{ELSEWHERE}it runs on {where}. {_NEEDS_A_CLIENT}")
            for other in _behind(entry):
                _give_reason(session, other, f"waits for {entry.job.id} on {where}. {_NEEDS_A_CLIENT}")
    session.reply({})


def settle(session: Session, run: str, ends: list[tuple[int, str, Outcome]]) -> None:
    """End placeholders as their jobs ended."""
    engine = session.engine
    for position, state, outcome in ends if run in engine.runs else ():
        entry = engine.runs[run].entries[position]
        if entry.job.elsewhere and entry.state == QUEUED:
            for other in _behind(entry):
                if other.outcome.get("reason", "").startswith(f"waits for {entry.job.id} on "):
                    _give_reason(session, other, IN_TURN)
            engine.scheduler.move(entry, state, outcome)
    session.reply({})


def withdraw(session: Session, run: str, bundles: list[list[int]], to: tuple[str, str]) -> None:
    """Give each bundle of which no job has started `to` a host and a run.

    The reply says which went to that run, which holds if it is asked twice or another client was quicker.
    """
    scheduler, entries = session.engine.scheduler, session.engine.load(run).entries
    reason, taken = moved_to(*to), []
    for positions in bundles:
        bundle = [entries[position] for position in positions]
        if all(e.state == QUEUED and not e.attempts and e not in scheduler.active for e in bundle):
            for entry in bundle:
                scheduler.move(entry, SKIPPED, {})
            for entry in bundle:  # Some were skipped for the want of others, and say so.
                entry.outcome = {"reason": reason}
        taken.append(all(entry.outcome.get("reason") == reason for entry in bundle))
    session.reply({"taken": taken})


def mark(session: Session, folders: list[str], marker: str) -> None:
    """Name each folder alike on all hosts that share it, by a marker file that the first one leaves."""

    def work() -> Message:
        names, marked = [], {}
        for folder in map(os.path.realpath, folders):
            nearest = folder
            while not os.path.isdir(nearest):
                nearest = os.path.dirname(nearest)
            if nearest not in marked:
                marked[nearest] = _read_or_leave(os.path.join(nearest, marker))
            names.append(marked[nearest] + folder[len(nearest) :])
        return {"names": names, "marked": list(marked)}

    session.reply_from_thread(work)


def unmark(session: Session, folders: list[str], marker: str) -> None:
    def work() -> Message:
        for folder in folders:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(folder, marker))
        return {}

    session.reply_from_thread(work)


def _read_or_leave(marker: str) -> str:
    name = os.urandom(8).hex()
    with contextlib.suppress(OSError), open(marker, "x") as file:
        file.write(name)
    with contextlib.suppress(OSError), open(marker) as file:
        return file.read()
    return name  # No job can write there either.


def _behind(entry: Entry) -> list[Entry]:
    """A group speaks through its last member, so that N jobs after M do not cost N x M."""
    groups = [group for group in entry.groups if group.members[-1] is entry]
    return [*entry.dependants, *(other for group in groups for other in group.followers + group.gatherers)]


def _give_reason(session: Session, entry: Entry, reason: str) -> None:
    # Moving a job that is ready would cost it its place.
    if entry.state == QUEUED and entry.waiting:
        session.engine.scheduler.move(entry, QUEUED, {"reason": reason})
