"""A plan in the queue: each job's state, and who waits for whom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypedDict

from tui_bench.agent.resume.seal import Seal
from tui_bench.agent.resume.stamps import Stamp
from tui_bench.core.context import Context
from tui_bench.core.outcome import (
    BLOCKED,
    FAILED,
    QUEUED,
    SKIPPED,
    SUCCEEDED,
    UNFINISHED,
    UNSUCCESSFUL,
    Outcome,
)
from tui_bench.core.plan import Job, Plan

_OUTSIDE_SIGNALS = (129, 130, 137, 143)  # HUP, INT, KILL and TERM, as exit codes


class Options(TypedDict, total=False):
    force: bool
    keep_existing: bool
    share_gpus: bool


class Group:
    """Jobs waited for as a whole: by followers until all have succeeded, by gatherers until all end."""

    def __init__(self, members: list[Entry]) -> None:
        self.members = members
        self.followers: list[Entry] = []
        self.gatherers: list[Entry] = []
        self.remaining = sum(member.state in UNFINISHED for member in members)
        self.obstacle = next((member for member in members if member.state in UNSUCCESSFUL), None)


class Entry:
    """A job's place in a run."""

    __slots__ = (
        *("attempts", "dependants", "failures", "forced", "groups", "is_stale", "job", "keeper", "needs"),
        *("outcome", "position", "rank", "recall", "rounds", "run", "state", "stopping", "ticket", "waiting"),
    )

    def __init__(self, run: Run, position: int, job: Job) -> None:
        self.run = run
        self.position = position
        self.job = job
        self.state = QUEUED
        self.outcome: Outcome = {}
        self.rank = 0  # lower goes first
        self.attempts = 0
        self.keeper = ""  # that has its attempt; a job that is pending in Slurm has one while queued
        self.rounds = 0  # repeats in this run
        self.failures = 0  # that `retries` has forgiven
        self.forced = False
        self.stopping = False
        self.is_stale = False  # a job that it reads was queued again while it ran
        self.recall: tuple[str, str] | None = None  # the state and reason to end with, unless it starts first

        self.needs: Sequence[Entry] = ()
        self.dependants: Sequence[Entry] = ()
        self.groups: Sequence[Group] = ()  # that it is a member of
        self.waiting = 0  # jobs and groups
        self.ticket = 0

    @property
    def attempt_name(self) -> str:
        return f"{self.run.id}/{self.position}-{self.attempts}"

    @property
    def was_interrupted(self) -> bool:
        cause, code = self.outcome.get("cause"), self.outcome.get("exit_code")
        return self.state == FAILED and (cause == "lost" or (cause == "signal" and code in _OUTSIDE_SIGNALS))

    @property
    def is_set_up(self) -> bool:
        """As an install or a build in place is: its effect lasts only until the next one."""
        job = self.job
        is_awaited = self.dependants or any(group.followers for group in self.groups)
        has_result = job.outputs or job.parse or job.metrics or job.repeat
        return bool(is_awaited) and not (has_result or job.skip or job.elsewhere)

    def shed_outcome(self) -> None:
        """Once a success is stored, only what other jobs read of it need stay in memory."""
        if self.state in SUCCEEDED and not self.groups:
            self.outcome = {"digests": self.outcome.get("digests", {})} if self.dependants else {}

    def obstacle(self) -> Entry | None:
        """A job whose end means that this one cannot run."""
        for need in self.needs:
            if need.state in UNSUCCESSFUL or need.state == SKIPPED:
                return need
        return next(filter(None, (self.run.groups[number].obstacle for number in self.job.after)), None)

    def gathered(self) -> list[Entry]:
        return [member for number in self.job.gather for member in self.run.groups[number].members]

    def prerequisites(self) -> Iterator[Entry]:
        yield from self.needs
        for number in self.job.after:
            yield from self.run.groups[number].members
        if self.state in UNFINISHED:  # Once finished, a gatherer was held up by nothing.
            yield from self.gathered()

    def affected(self) -> Iterator[Entry]:
        """Finished jobs whose state may differ if this one runs again."""
        yield from (entry for entry in self.readers() if entry.state not in UNFINISHED)
        for group in self.groups:
            yield from (entry for entry in group.followers if entry.state == BLOCKED)

    def readers(self) -> Iterator[Entry]:
        yield from self.dependants
        for group in self.groups:
            yield from group.gatherers

    def suppliers(self) -> list[Entry]:
        """The jobs whose outputs it depends on. A need with none, such as an install, hands on its own."""
        return [need for need in self._needs_up_to_outputs() if need.job.outputs]

    def needed_set_ups(self) -> list[Entry]:
        return [need for need in self._needs_up_to_outputs() if need.is_set_up]

    def _needs_up_to_outputs(self) -> list[Entry]:
        found = list(self.needs)
        for need in found:
            if not need.job.outputs:
                found += (other for other in need.needs if other not in found)
        return found


class Run:
    def __init__(self, run_id: str, number: int, plan: Plan, context: Context, options: Options) -> None:
        self.id = run_id
        self.number = number  # in order of arrival
        self.plan = plan
        self.context = context
        self.options = options
        self.entries = [Entry(self, position, job) for position, job in enumerate(plan.jobs)]
        self.groups: list[Group] = []
        self.unfinished = len(self.entries)
        self.gpus = 0  # that its jobs may use
        self.seal: Seal | None = None  # while it has had the queue to itself
        self.file_stamps: dict[str, Stamp] = {}  # of the plan's `live_files`, as last seen
        self.set_ups: list[int] = []  # positions of jobs that others wait for, but that declare no result
        self.has_company = False  # another run may have written the same files since it began
        self.is_revived = False
        self.halted = False  # by fail_fast
        self.cancelled = False  # as a whole
        self.revision = len(self.entries)  # counts changes, so that a client can ask for the new ones

    def link(self) -> None:
        """Work out from the entries' states who still waits for whom."""
        by_id = {entry.job.id: entry for entry in self.entries}
        self.unfinished = sum(entry.state in UNFINISHED for entry in self.entries)
        self.groups = [Group([by_id[name] for name in names]) for names in self.plan.groups]
        for entry in self.entries:
            entry.groups = ()
            entry.waiting = int(entry.job.elsewhere)  # Such a job only ends when a client says that it has.
        for group in self.groups:
            for member in group.members:
                member.groups = (*member.groups, group)
        dependants: dict[Entry, list[Entry]] = {}
        for entry in self.entries:
            if entry.job.needs:
                entry.needs = [by_id[name] for name in entry.job.needs]
            for need in entry.needs:
                need.dependants = dependants.setdefault(need, [])
                dependants[need].append(entry)
                entry.waiting += need.state in UNFINISHED
            for number in entry.job.after:
                self.groups[number].followers.append(entry)
                entry.waiting += self.groups[number].remaining > 0
            for number in entry.job.gather:
                self.groups[number].gatherers.append(entry)
                entry.waiting += self.groups[number].remaining > 0
        self.set_ups = [entry.position for entry in self.entries if entry.is_set_up]
