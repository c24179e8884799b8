"""Runs attempts on this machine: gives each a keeper, GPUs and service, and clears up after a dead one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from tui_bench.agent.executors.keeper_pool import AdoptedKeeper, KeeperPool, OwnKeeper
from tui_bench.agent.keeper.journal import Notes
from tui_bench.agent.keeper.order import Report
from tui_bench.agent.queue.line_up import MOST_JOBS, QUICK_SECONDS, can_line_up
from tui_bench.agent.queue.run import Entry
from tui_bench.agent.resume.decision import Decision
from tui_bench.core.outcome import DONE, FAILED, QUEUED, RUNNING, UNFINISHED, failure
from tui_bench.core.protocol import Message

if TYPE_CHECKING:
    from tui_bench.agent.queue.engine import Engine


class Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.pool = KeeperPool(engine.loop, engine.folder.keepers)
        self._keepers: dict[Entry, OwnKeeper | AdoptedKeeper] = {}
        self._clearing = 0  # services that are being ended
        self._once_clear: list[Callable[[], None]] = []

    def start(self, entry: Entry, decision: Decision) -> None:
        job, context = entry.job, entry.run.context
        # A server that nobody needs must be gone before the next job is measured.
        for idle in [
            keeper for keeper in self.pool.idle if keeper.service and not keeper.serves(job, context)
        ]:
            self._vacate(idle)
        if self._clearing:
            self._once_clear.append(
                lambda: self.start(entry, decision) if self._engine.may_begin(entry) else None
            )
            return
        try:
            keeper = self._keepers[entry] = self.pool.borrow(context, job)
        except OSError as error:
            self._engine.refuse(entry, "lost", f"no keeper process could start: {error.strerror}")
            return
        if job.wanted_gpus():
            request = {
                "op": "lease",
                "job": job.to_json(),
                "share": entry.run.options.get("share_gpus", False),
            }
            keeper.ask(
                context, request, partial(self._leased, entry, decision, keeper), partial(self._waits, entry)
            )
        else:
            self._launch(entry, decision, keeper)

    def stop(self, entry: Entry) -> None:
        if entry in self._keepers:
            self._keepers[entry].stop()

    def interrupt_waits(self) -> None:
        """Jobs that wait for a GPU go back to the queue, whose order or state has changed."""
        for entry, keeper in self._keepers.items():
            if not entry.keeper:
                keeper.stop()

    def adopt(self, entry: Entry) -> None:
        keeper = AdoptedKeeper(self.pool, entry.keeper, entry.attempt_name)
        self._keepers[entry] = keeper
        keeper.when_gone(partial(self._adopted_has_gone, entry))
        if entry.stopping:
            keeper.stop()

    def clear_away_others(self) -> None:
        """An earlier agent's idle keepers leave by themselves, unless they were killed with a service up."""
        for name in self.pool.journals() - {keeper.name for keeper in self._keepers.values()}:
            self._clear_away(name)

    def end_the_unwanted(self) -> bool:
        """Ends settled jobs' waits for a GPU, and idle services. Returns whether all of those have gone."""
        for entry, keeper in self._keepers.items():
            if entry.state not in UNFINISHED:
                keeper.stop()
        serving = [keeper for keeper in self.pool.idle if keeper.service]
        # A job that has no keeper yet may turn out to want one.
        active = self._engine.scheduler.active
        if serving and all(e.keeper or e in self._keepers or not e.run.unfinished for e in active):
            for keeper in serving:
                self._vacate(keeper)
        return not self._clearing

    def recover(self, entry: Entry, notes: Notes, then: Callable[[Report], None]) -> None:
        """End what is left of an attempt whose keeper has gone, and put its outputs back."""
        lost: Report = {"state": FAILED, "outcome": {**entry.outcome}}
        lost["outcome"].update(failure("lost", f"its keeper ended; see {self._engine.folder.agent_log}"))
        if notes:
            request = {
                "op": "recover",
                "job": entry.job.to_json(),
                "order": self._engine.order_for(entry),
                "notes": notes,
            }
            self.pool.ask_any(entry.run.context, request, lambda report: then(report or lost))
        else:
            then(lost)

    def _waits(self, entry: Entry, reason: str) -> None:
        if entry.state == QUEUED:
            self._engine.scheduler.move(entry, QUEUED, {**entry.outcome, "reason": reason})

    def _leased(self, entry: Entry, decision: Decision, keeper: OwnKeeper, reply: Message | None) -> None:
        del self._keepers[entry]
        if reply is None:
            self._engine.refuse(entry, "lost", f"its keeper ended; see {self._engine.folder.agent_log}")
            return
        if "refused" in reply:
            self._engine.refuse(entry, "invalid", reply["refused"])
        elif not reply["leased"]:
            self._engine.scheduler.release(entry)
        elif self._engine.may_begin(entry):
            self.pool.idle.remove(keeper)
            self._keepers[entry] = keeper
            self._launch(entry, decision, keeper)
            return
        self._vacate(keeper)

    def _launch(self, entry: Entry, decision: Decision, keeper: OwnKeeper) -> None:
        engine = self._engine
        keeper.service, keeper.gpus = entry.job.service, entry.job.wanted_gpus()
        line, orders = [entry], [(entry.job.to_json(), engine.begin(entry, decision, keeper.name))]
        step, quick_jobs = keeper.streak
        most = min(quick_jobs, MOST_JOBS) if step == entry.job.step and can_line_up(entry) else 1
        while len(line) < most and (following := engine.next_in_line(entry)):
            line.append(following[0])
            orders.append((following[0].job.to_json(), engine.begin(*following, keeper.name, None)))
        if len(line) > 1:
            entry.outcome = {**entry.outcome, "lined_up": [other.position for other in line[1:]]}
            del self._keepers[entry]  # Which of them a stop would hit is not known until the keeper tells.
        on_reply, on_news = partial(self._replied, keeper, line), partial(self._one_is_slow, keeper, line)
        engine.once_stored(
            partial(keeper.ask, entry.run.context, {"op": "run", "jobs": orders}, on_reply, on_news)
        )

    def _one_is_slow(self, keeper: OwnKeeper, line: list[Entry], reports: list[Report]) -> None:
        slow = line[len(reports)]
        self._engine.scheduler.hand_over(line[0], slow)
        slow.outcome.pop("lined_up", None)
        self._engine.scheduler.move(slow, RUNNING, slow.outcome)
        self._keepers[slow] = keeper
        if slow.stopping:
            keeper.stop()
        line.remove(slow)
        self._settle_line(keeper, line, reports)
        line[:] = [slow]

    def _replied(self, keeper: OwnKeeper, line: list[Entry], reply: Message | None) -> None:
        self._keepers.pop(line[0], None)
        if reply is not None:
            self._settle_line(keeper, line, reply["reports"])
            return
        self._clear_away(keeper.name, keep_journal=True)
        notes = [self.pool.notes(keeper.name, entry.attempt_name) for entry in line]
        last_begun = max(place for place, own in enumerate(notes) if own or not place)
        self._engine.scheduler.hand_over(line[0], line[last_begun])
        for entry, own in zip(line, notes):
            self._take_over(entry, own, may_be_unsent=entry is not line[0], is_adopted=False)

    def _settle_line(self, keeper: OwnKeeper, line: list[Entry], reports: list[Report]) -> None:
        for entry, report in zip(line, reports):
            step, quick_jobs = keeper.streak
            is_quick = report["state"] == DONE and report["outcome"]["seconds"] < QUICK_SECONDS
            keeper.streak = (entry.job.step, (quick_jobs * (step == entry.job.step) + 1) * is_quick)
            self._engine.settle(entry, report)
        for entry in line[len(reports) :]:
            self._engine.withdraw(entry)

    def _adopted_has_gone(self, entry: Entry) -> None:
        name = self._keepers.pop(entry).name
        self._clear_away(name, keep_journal=True)
        self._take_over(entry, self.pool.notes(name, entry.attempt_name), may_be_unsent=True, is_adopted=True)

    def _take_over(self, entry: Entry, notes: Notes, may_be_unsent: bool, is_adopted: bool) -> None:
        """The keeper has gone, and its journal says how far it got."""
        if "report" in notes:
            self._engine.settle(entry, notes["report"])
        elif not notes and may_be_unsent:
            self._engine.withdraw(entry)
        else:
            self.recover(entry, notes, partial(self._recovered, entry, is_adopted))

    def _recovered(self, entry: Entry, before_our_time: bool, report: Report) -> None:
        self._engine.settle(entry, report)
        if before_our_time and entry.run.is_revived:  # The command came before the loss was known.
            self._engine.revive(entry.run)

    def _vacate(self, keeper: OwnKeeper) -> None:
        self.pool.idle.remove(keeper)
        keeper.service = None
        self._clearing += 1
        keeper.ask(keeper.context, {"op": "vacate"}, lambda reply: self._vacated(keeper, reply))

    def _vacated(self, keeper: OwnKeeper, reply: Message | None) -> None:
        if reply is None:
            self._clear_away(keeper.name)
        self._cleared()

    def _clear_away(self, name: str, keep_journal: bool = False) -> None:
        self._clearing += 1
        self.pool.end_service_of(name, keep_journal, self._cleared)

    def _cleared(self) -> None:
        self._clearing -= 1
        while self._once_clear and not self._clearing:
            self._once_clear.pop(0)()
