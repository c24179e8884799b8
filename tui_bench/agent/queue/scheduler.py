"""Which job goes next. A pure state machine: no process, file or clock.

Its user calls `take` for the next job, `move` as that job changes state, and `release` when it lets go of
the host. What a job costs here does not grow with the queue.
"""

from __future__ import annotations

import bisect
import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Tuple

from tui_bench.agent.queue.resources import Holdings, count_down, resources_of
from tui_bench.agent.queue.run import Entry, Run
from tui_bench.core.outcome import (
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

# Rank, run, three numbers from `_turn`, then a ticket: a place is void once its entry has a newer ticket.
_Place = Tuple[int, int, int, int, int, int, Entry]


class _Lane:
    """Jobs that take room from each other: those on this machine, or those in Slurm."""

    def __init__(self) -> None:
        self.ready: list[_Place] = []
        self.limits: dict[int, int] = {}  # of its active jobs, with how many have each

    def has_room_for(self, entry: Entry) -> bool:
        return not self.limits or sum(self.limits.values()) < min(_limit(entry), *self.limits)


class Scheduler:
    def __init__(self) -> None:
        self.paused = False
        self.active: dict[Entry, list[str]] = {}  # taken and not yet released, with what each holds
        self._behind: set[Entry] = set()  # active, but without a slot of their own
        self._changed: dict[Entry, None] = {}
        self._lanes = (_Lane(), _Lane())  # by `Plan.slurm`
        self._parked: dict[str, list[_Place]] = {}  # by the lock or output that each waits for
        self._holdings = Holdings()
        self._tickets = itertools.count(1)
        self._best_rank = 0

    def add(self, run: Run) -> None:
        """Take on a run in whatever state it is: new, read back from the store, or with jobs queued again."""
        run.link()
        for entry in run.entries:
            self._best_rank = min(self._best_rank, entry.rank)
            if entry.keeper and entry not in self.active:
                self._occupy(entry, resources_of(entry))
        for entry in run.entries:
            self._offer_or_block(entry)

    def take(self) -> Entry | None:
        """The next job whose turn it is. It stays queued, but holds its slot until it is released."""
        # A place that one lane drops may wake a job in the other.
        return (
            self._take_from(self._lanes[0])
            or self._take_from(self._lanes[1])
            or self._take_from(self._lanes[0])
        )

    def _take_from(self, lane: _Lane) -> Entry | None:
        while lane.ready and not self.paused:
            place = lane.ready[0]
            entry = place[-1]
            live = place[-2] == entry.ticket
            # Nothing overtakes a job that waits for room, or it might wait for ever.
            if live and not lane.has_room_for(entry):
                return None
            heapq.heappop(lane.ready)
            resources = resources_of(entry)
            busy = self._holdings.first_busy(entry, resources)
            if live and busy is None:
                entry.ticket = 0
                self._occupy(entry, resources)
                if self._parked:  # More GPUs may have come free than it takes.
                    self._wake(resources)
                return entry
            if live and busy is not None:
                heapq.heappush(self._parked.setdefault(busy, []), place)
            self._wake(resources, busy if live else None)  # It may have been woken for one it leaves free.
        return None

    def take_behind(self, first: Entry, fits: Callable[[Entry], bool]) -> Entry | None:
        """The next job, if it is of the same step and `fits`. It is to follow in the slot of `first`."""
        ready = self._lane(first).ready
        entry = ready[0][-1] if ready and ready[0][-2] == ready[0][-1].ticket else None
        if not (entry and entry.run is first.run and entry.job.step == first.job.step and fits(entry)):
            return None
        resources = resources_of(entry)
        if self._holdings.first_busy(entry, resources):
            return None
        heapq.heappop(ready)
        entry.ticket = 0
        self.active[entry] = resources
        self._holdings.hold(resources)
        self._behind.add(entry)
        return entry

    def hand_over(self, first: Entry, entry: Entry) -> None:
        """A job that was behind another now has its slot."""
        self._behind.add(first)
        self._behind.discard(entry)

    def release(self, entry: Entry) -> None:
        resources = self.active.pop(entry)
        if entry in self._behind:
            self._behind.remove(entry)
        else:
            count_down(self._lane(entry).limits, _limit(entry))
        self._holdings.free(resources)
        if self._parked:
            self._wake(resources)
        self._offer_or_block(entry)

    def move(self, entry: Entry, state: str, outcome: Outcome) -> None:
        """Make a transition, and all that follow from it. Every change of state passes through here."""
        moves = [(entry, state, outcome)]
        halts = state == FAILED and entry.run.plan.fail_fast and "tolerated" not in outcome and entry.job.id
        for entry, state, outcome in moves:
            if entry.state not in UNFINISHED and state != QUEUED:
                continue  # Two causes reached it, and the first has settled it.
            run = entry.run
            run.unfinished += (state in UNFINISHED) - (entry.state in UNFINISHED)
            entry.state, entry.outcome, entry.ticket = state, outcome, 0
            self._changed[entry] = None
            if state in UNFINISHED:
                continue
            if entry.dependants or entry.groups:
                moves += ((other, *_consequence(other, entry)) for other in self._settle_dependants(entry))
        if halts:
            self.halt(entry.run, f"not started, as {halts} failed and fail_fast is on")

    def halt(self, run: Run, reason: str) -> None:
        """Start no more of a run's jobs."""
        if not run.halted:
            run.halted = True
            for entry in reversed(run.entries):  # So that each is cancelled, rather than blocked by another.
                self.call_off(entry, CANCELLED, reason)

    def call_off(self, entry: Entry, state: str, reason: str) -> None:
        """End a job that has not started. One that is pending in Slurm must be recalled first."""
        if entry.state == QUEUED and entry.keeper:
            entry.recall = (state, reason)
        elif entry.state == QUEUED:
            self.move(entry, state, {"reason": reason})

    def cancel(self, entries: Iterable[Entry]) -> list[Entry]:
        """Cancel those that have no keeper. Returns the active ones, which must be stopped."""
        chosen = [entry for entry in entries if entry.state in UNFINISHED]
        for entry in chosen:
            entry.stopping = True
            self._changed[entry] = None
        for entry in chosen:
            if not entry.keeper:
                self.move(entry, CANCELLED, _cancelled(entry))
        return [entry for entry in chosen if entry in self.active]

    def retry(self, run: Run, entries: Iterable[Entry], force: bool) -> list[Entry]:
        """Queue finished jobs again, with what stood in their way and what waited on them."""
        chosen = {entry for entry in entries if entry.state not in UNFINISHED}
        again = closure(chosen, lambda entry: (e for e in entry.prerequisites() if e.state in UNSUCCESSFUL))
        again = closure(again, Entry.affected)
        for entry in again:
            entry.forced = entry in chosen and force
            entry.failures, entry.rounds, entry.stopping = 0, 0, False
            entry.recall = None
            self.move(entry, QUEUED, {})
            for reader in entry.readers():
                reader.is_stale |= reader.state == RUNNING
        if again:
            run.halted = run.cancelled = False
        self.add(run)
        return sorted(again, key=lambda entry: entry.position)

    def promote(self, entries: Iterable[Entry]) -> None:
        """Move queued jobs to the front, along with whatever they wait for."""
        self._best_rank -= 1
        queued = {entry for entry in entries if entry.state == QUEUED}
        for entry in closure(queued, lambda entry: (e for e in entry.prerequisites() if e.state == QUEUED)):
            entry.rank = self._best_rank
            self._changed[entry] = None
            self._offer(entry)

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def drain_changes(self) -> list[Entry]:
        changed, self._changed = list(self._changed), {}
        return changed

    def _lane(self, entry: Entry) -> _Lane:
        return self._lanes[entry.run.plan.slurm]

    def _offer_or_block(self, entry: Entry) -> None:
        """For an entry that may have missed the end of a job that it waits on."""
        if entry.state == QUEUED and entry not in self.active:
            obstacle = entry.obstacle() if entry.needs or entry.job.after else None
            if obstacle:
                self.move(entry, *_consequence(entry, obstacle))
            else:
                self._offer(entry)

    def _offer(self, entry: Entry) -> None:
        if entry.state != QUEUED or entry in self.active:
            return
        entry.ticket = 0 if entry.waiting else next(self._tickets)
        if entry.ticket:
            heapq.heappush(
                self._lane(entry).ready, (entry.rank, entry.run.number, *_turn(entry), entry.ticket, entry)
            )

    def _occupy(self, entry: Entry, resources: list[str]) -> None:
        self.active[entry] = resources
        limit, limits = _limit(entry), self._lane(entry).limits
        limits[limit] = limits.get(limit, 0) + 1
        self._holdings.hold(resources)

    def _wake(self, resources: list[str], but: str | None = None) -> None:
        for name in self._holdings.opened(resources):
            if name in self._parked and name != but:
                place = heapq.heappop(self._parked[name])
                heapq.heappush(self._lane(place[-1]).ready, place)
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

    def _idle(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if entry.state == QUEUED and entry not in self.active)


def _consequence(entry: Entry, obstacle: Entry) -> tuple[str, Outcome]:
    if entry.stopping:
        return CANCELLED, _cancelled(entry)
    how = "failed" if obstacle.state == FAILED else f"was {obstacle.state}"
    return SKIPPED if obstacle.state == SKIPPED else BLOCKED, {"reason": f"{obstacle.job.id} {how}"}


def _cancelled(entry: Entry) -> Outcome:
    repeats = entry.outcome.get("repeats")
    if repeats and repeats["done"]:
        return {"reason": "cancelled between repeats", "repeats": repeats}
    return {"reason": "cancelled before it started"}


def _limit(entry: Entry) -> int:
    return 1 if entry.job.exclusive and not entry.run.plan.slurm else entry.run.plan.limit


def _turn(entry: Entry) -> tuple[int, int, int]:
    """Repeats go round the jobs up to the next set-up or service; back and forth, so that drift cancels."""
    if not entry.rounds:
        return entry.position, 0, 0
    entries, service = entry.run.entries, entry.job.service
    set_ups = entry.run.set_ups
    upcoming = bisect.bisect(set_ups, entry.position)
    end = set_ups[upcoming] if upcoming < len(set_ups) else len(entries)
    last = entry.position if service else end - 1
    while last + 1 < end and entries[last + 1].job.service == service:
        last += 1
    return last, entry.rounds, -entry.position if entry.rounds % 2 else entry.position


def closure(start: set[Entry], neighbours: Callable[[Entry], Iterable[Entry]]) -> set[Entry]:
    found, pending = set(start), list(start)
    while pending:
        for entry in neighbours(pending.pop()):
            if entry not in found:
                found.add(entry)
                pending.append(entry)
    return found
