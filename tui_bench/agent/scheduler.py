"""Which job goes next. A pure state machine: no process, file or clock.

Its user calls `take` for the next job, `move` as that job changes state, and `release` when it lets go of
the host. What a job costs here does not grow with the queue.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Tuple

from tui_bench.agent.outcome import (
    BLOCKED,
    CANCELLED,
    FAILED,
    QUEUED,
    RUNNING,
    SKIPPED,
    UNFINISHED,
    UNSUCCESSFUL,
    Outcome,
)
from tui_bench.agent.run import Entry, Run

# Rank, run, position, then a ticket: a place is void once its entry holds a newer ticket.
_Place = Tuple[int, int, int, int, Entry]


class Scheduler:
    def __init__(self) -> None:
        self.paused = False
        self.active: dict[Entry, list[str]] = {}  # taken and not yet released, with what each holds
        self._changed: dict[Entry, None] = {}
        self._ready: list[_Place] = []
        self._parked: dict[str, list[_Place]] = {}  # by the lock or output that each waits for
        self._held: Counter[str] = Counter()
        self._limits: Counter[int] = Counter()  # of the active jobs
        self._tickets = itertools.count(1)
        self._best_rank = 0

    def add(self, run: Run) -> None:
        """Take on a run in whatever state it is: new, read back from the store, or with jobs queued again."""
        run.link()
        for entry in run.entries:
            self._best_rank = min(self._best_rank, entry.rank)
            if entry.state == RUNNING and entry not in self.active:
                self._occupy(entry, _resources(entry))
        for entry in run.entries:
            obstacle = entry.obstacle() if entry.state == QUEUED and entry not in self.active else None
            if obstacle:
                self.move(entry, *_consequence(entry, obstacle))
            else:
                self._offer(entry)

    def take(self) -> Entry | None:
        """The next job whose turn it is. It stays queued, but holds its slot until it is released."""
        while self._ready and not self.paused:
            place = self._ready[0]
            entry = place[-1]
            live = place[-2] == entry.ticket
            # Nothing overtakes a job that waits for room, or it might wait for ever.
            if live and len(self.active) >= min([_limit(entry), *self._limits]):
                return None
            heapq.heappop(self._ready)
            resources = _resources(entry)
            busy = next((name for name in resources if name in self._held), None)
            if live and busy is None:
                entry.ticket = 0
                self._occupy(entry, resources)
                return entry
            if live and busy is not None:
                heapq.heappush(self._parked.setdefault(busy, []), place)
            self._wake(resources)  # It may have been woken for one that it now leaves free.
        return None

    def release(self, entry: Entry) -> None:
        resources = self.active.pop(entry)
        _count_down(self._limits, _limit(entry))
        for name in resources:
            _count_down(self._held, name)
        self._wake(resources)
        self._offer(entry)

    def move(self, entry: Entry, state: str, outcome: Outcome) -> None:
        """Make a transition, and all that follow from it. Every change of state passes through here."""
        moves = [(entry, state, outcome)]
        for entry, state, outcome in moves:
            if entry.state not in UNFINISHED and state != QUEUED:
                continue  # Two causes reached it, and the first has settled it.
            run = entry.run
            run.unfinished += (state in UNFINISHED) - (entry.state in UNFINISHED)
            entry.state, entry.outcome, entry.ticket = state, outcome, 0
            self._changed[entry] = None
            if state in UNFINISHED:
                continue
            moves += ((other, *_consequence(other, entry)) for other in self._settle_dependants(entry))
            if state == FAILED and run.plan.fail_fast and not run.halted:
                run.halted = True
                moves += self._halt(entry)

    def fail(self, entry: Entry, outcome: Outcome) -> None:
        """An attempt has failed: the job is cancelled if that was asked for, or tries again if it may."""
        if entry.stopping:
            outcome.pop("cause", None)
            self.move(entry, CANCELLED, {**outcome, "reason": "cancelled while it ran"})
        elif entry.failures < entry.job.retries and not entry.run.halted:
            entry.failures += 1
            reason = f"retry {entry.failures} of {entry.job.retries}, after: {outcome['reason']}"
            self.move(entry, QUEUED, {"reason": reason})
        else:
            self.move(entry, FAILED, outcome)

    def cancel(self, entries: Iterable[Entry]) -> list[Entry]:
        """Cancel those not started. Returns the running ones, which end when their processes have."""
        chosen = [entry for entry in entries if entry.state in UNFINISHED]
        for entry in chosen:
            entry.stopping = True
            self._changed[entry] = None
        for entry in chosen:
            if entry.state == QUEUED:
                self.move(entry, CANCELLED, {"reason": "cancelled before it started"})
        return [entry for entry in chosen if entry.state == RUNNING]

    def retry(self, run: Run, entries: Iterable[Entry], force: bool) -> list[Entry]:
        """Queue finished jobs again, with what stood in their way and what waited on them."""
        chosen = {entry for entry in entries if entry.state not in UNFINISHED}
        again = _closure(chosen, lambda entry: (e for e in entry.prerequisites() if e.state in UNSUCCESSFUL))
        again = _closure(again, Entry.affected)
        for entry in again:
            entry.forced = entry in chosen and (force or entry.state not in UNSUCCESSFUL)
            entry.failures, entry.stopping = 0, False
            self.move(entry, QUEUED, {})
        if again:
            run.halted = run.cancelled = False
        self.add(run)
        return sorted(again, key=lambda entry: entry.position)

    def promote(self, entries: Iterable[Entry]) -> None:
        """Move queued jobs to the front, along with whatever they wait for."""
        self._best_rank -= 1
        queued = {entry for entry in entries if entry.state == QUEUED}
        for entry in _closure(queued, lambda entry: (e for e in entry.prerequisites() if e.state == QUEUED)):
            entry.rank = self._best_rank
            self._changed[entry] = None
            self._offer(entry)

    def drain_changes(self) -> list[Entry]:
        changed, self._changed = list(self._changed), {}
        return changed

    def _offer(self, entry: Entry) -> None:
        if entry.state != QUEUED or entry in self.active:
            return
        entry.ticket = 0 if entry.waiting else next(self._tickets)
        if entry.ticket:
            heapq.heappush(self._ready, (entry.rank, entry.run.number, entry.position, entry.ticket, entry))

    def _occupy(self, entry: Entry, resources: list[str]) -> None:
        self.active[entry] = resources
        self._limits[_limit(entry)] += 1
        for name in resources:
            self._held[name] += 1

    def _wake(self, resources: list[str]) -> None:
        for name in resources:
            if name in self._parked and name not in self._held:
                heapq.heappush(self._ready, heapq.heappop(self._parked[name]))
                if not self._parked[name]:
                    del self._parked[name]

    def _settle_dependants(self, ended: Entry) -> Iterator[Entry]:
        """Count the job off for those that wait on it. Yields the ones that can no longer run."""
        stops_followers = ended.state in UNSUCCESSFUL
        freed: list[Entry] = []
        for dependant in ended.dependants:
            if stops_followers or ended.state == SKIPPED:
                yield from self._idle([dependant])
            else:
                freed.append(dependant)
        for group in ended.groups:
            group.remaining -= 1
            if stops_followers and group.obstacle is None:
                group.obstacle = ended
                yield from self._idle(group.followers)
            if not group.remaining:
                freed += group.gatherers if group.obstacle else group.gatherers + group.followers
        for entry in freed:
            entry.waiting -= 1
            self._offer(entry)

    def _halt(self, failed: Entry) -> Iterator[tuple[Entry, str, Outcome]]:
        for entry in failed.run.entries:
            if entry.state == QUEUED:
                yield (
                    entry,
                    CANCELLED,
                    {"reason": f"not started, as {failed.job.id} failed and fail_fast is on"},
                )

    def _idle(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if entry.state == QUEUED and entry not in self.active)


def _consequence(entry: Entry, obstacle: Entry) -> tuple[str, Outcome]:
    if entry.stopping:
        return CANCELLED, {"reason": "cancelled before it started"}
    how = "failed" if obstacle.state == FAILED else f"was {obstacle.state}"
    return SKIPPED if obstacle.state == SKIPPED else BLOCKED, {"reason": f"{obstacle.job.id} {how}"}


def _limit(entry: Entry) -> int:
    return 1 if entry.job.exclusive else entry.run.plan.limit


def _resources(entry: Entry) -> list[str]:
    job = entry.job
    return [*map(job.path, job.outputs), *(f"lock {name}" for name in job.locks)]


def _count_down(counter: Counter[Any], key: object) -> None:
    counter[key] -= 1
    if not counter[key]:
        del counter[key]


def _closure(start: set[Entry], neighbours: Callable[[Entry], Iterable[Entry]]) -> set[Entry]:
    found, pending = set(start), list(start)
    while pending:
        for entry in neighbours(pending.pop()):
            if entry not in found:
                found.add(entry)
                pending.append(entry)
    return found
