"""Requests for a sweep that spans hosts. Agents never speak to each other: a client carries the news."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from tui_bench.agent.queue.run import Entry
from tui_bench.agent.queue.scheduler import Scheduler
from tui_bench.agent.server.call import Call, handles
from tui_bench.core import replies, requests
from tui_bench.core.reasons import Reason
from tui_bench.core.states import QUEUED, SKIPPED
from tui_bench.core.status import IN_TURN, Finished, NotRun


@handles(requests.find_sweep)
def find(call: Call[replies.Runs], digest: str) -> None:
    own = (run for run in call.agent.engine.runs.values() if run.options.get("sweep") == digest)
    call.reply({"runs": [call.agent.store.get_run(run.id).record() for run in own]})


@handles(requests.explain_waits)
def explain(call: Call[replies.Empty], run: str) -> None:
    engine = call.agent.engine
    for entry in engine.runs[run].entries if run in engine.runs else ():
        if entry.job.elsewhere and entry.state == QUEUED:
            job = entry.job
            _give_reason(engine.scheduler, entry, {"kind": "runs_elsewhere", "name": job.on})
            for other in _behind(entry):
                _give_reason(
                    engine.scheduler, other, {"kind": "waits_elsewhere", "job": job.id, "host": job.on}
                )
    call.reply({})


@handles(requests.settle)
def settle(call: Call[replies.Empty], run: str, ends: Sequence[tuple[int, Finished]]) -> None:
    engine = call.agent.engine
    for position, status in ends if run in engine.runs else ():
        entry = engine.runs[run].entries[position]
        if entry.job.elsewhere and entry.state == QUEUED:
            for other in _behind(entry):
                why = other.status["reason"] if other.status["state"] == QUEUED else None
                if why and why["kind"] == "waits_elsewhere" and why["job"] == entry.job.id:
                    _give_reason(engine.scheduler, other, IN_TURN["reason"])
            engine.scheduler.move(entry, status)
    call.reply({})


@handles(requests.move)
def move(
    call: Call[replies.Taken], run: str, bundles: Sequence[Sequence[int]], to_host: str, to_run: str
) -> None:
    scheduler, entries = call.agent.engine.scheduler, call.agent.engine.load(run).entries
    moved: NotRun = {"state": SKIPPED, "reason": {"kind": "moved", "host": to_host, "run": to_run}}
    taken = []
    for positions in bundles:
        bundle = [entries[position] for position in positions]
        if all(e.state == QUEUED and not e.attempts and e not in scheduler.active for e in bundle):
            scheduler.move_all(bundle, moved)
        taken.append(all(entry.status == moved for entry in bundle))
    call.reply({"taken": taken})


@handles(requests.mark)
def mark(call: Call[replies.Marks], folders: Sequence[str], marker: str) -> None:
    def work() -> replies.Marks:
        names, marked = [], {}
        for folder in map(os.path.realpath, folders):
            nearest = folder
            while not os.path.isdir(nearest):
                nearest = os.path.dirname(nearest)
            if nearest not in marked:
                marked[nearest] = _read_or_leave(os.path.join(nearest, marker))
            names.append(marked[nearest] + folder[len(nearest) :])
        return {"names": names, "marked": list(marked)}

    call.reply_from_thread(work)


@handles(requests.unmark)
def unmark(call: Call[replies.Empty], folders: Sequence[str], marker: str) -> None:
    def work() -> replies.Empty:
        for folder in folders:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(folder, marker))
        return {}

    call.reply_from_thread(work)


def _read_or_leave(marker: str) -> str:
    name = os.urandom(8).hex()
    with contextlib.suppress(OSError), open(marker, "x") as file:
        file.write(name)
    with contextlib.suppress(OSError), open(marker) as file:
        return file.read()
    return name  # No job can write there either.


def _behind(entry: Entry) -> list[Entry]:
    """Jobs that wait for a group count as behind its last member alone, or N after M would cost N x M."""
    groups = [group for group in entry.groups if group.members[-1] is entry]
    return [*entry.dependants, *(other for group in groups for other in group.followers + group.gatherers)]


def _give_reason(scheduler: Scheduler, entry: Entry, reason: Reason) -> None:
    # Moving a job that is ready would cost it its place.
    if entry.state == QUEUED and entry.waiting:
        scheduler.move(entry, {"state": QUEUED, "reason": reason})
