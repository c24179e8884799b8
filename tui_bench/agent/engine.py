"""Carries out the scheduler's choices: reviews each job, hands it to a keeper, and stores what comes back.

Nothing leaves the agent before it is stored, so the next agent can always tell what this one had begun.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tui_bench.agent.attempt import DURABLE_SECONDS, Order
from tui_bench.agent.index import Indexes
from tui_bench.agent.journal import Notes
from tui_bench.agent.keeper_pool import AdoptedKeeper, KeeperPool, OwnKeeper
from tui_bench.agent.loop import Loop
from tui_bench.agent.machine import machine_name
from tui_bench.agent.outcome import DONE, FAILED, KEPT, QUEUED, RUNNING, Outcome, failure
from tui_bench.agent.protocol import Message, to_json
from tui_bench.agent.resume import Decision, decide
from tui_bench.agent.run import Entry, Run
from tui_bench.agent.scheduler import Scheduler
from tui_bench.agent.situation import result_key, situation_of
from tui_bench.agent.stamps import TooSlowError
from tui_bench.agent.state_folder import StateFolder
from tui_bench.agent.store import Store
from tui_bench.agent.views import job_view

_REVIEWS_PER_TURN = 500  # so that clients are answered while a long run is being kept


class Engine:
    def __init__(self, folder: StateFolder, loop: Loop) -> None:
        self.folder = folder
        self.host = machine_name()
        self.store = Store(folder.store)
        self.scheduler = Scheduler()
        self.pool = KeeperPool(loop, folder.keepers)
        self.runs: dict[str, Run] = {}  # the unfinished ones
        self.loop = loop
        self._keepers: dict[Entry, OwnKeeper | AdoptedKeeper] = {}
        self._indexes: dict[str, Indexes] = {}
        self._once_stored: list[Callable[[], None]] = []
        self._durable = False

        self.scheduler.paused = bool(self.store.setting("paused"))
        for number in self.store.unfinished_runs():
            self.admit(self.store.load_run(number))
        for entry in list(self.scheduler.active):
            self._adopt(entry)
        self.pool.remove_journals(but={keeper.name for keeper in self._keepers.values()})

    def admit(self, run: Run) -> None:
        os.makedirs(os.path.join(self.folder.logs, run.id), exist_ok=True)
        self.runs[run.id] = run
        self._indexes[run.id] = Indexes(run)
        self.scheduler.add(run)

    def load(self, run_id: str) -> Run:
        """A run that has ended comes back into the queue, and leaves again unless it is given work."""
        if run_id not in self.runs:
            self.admit(self.store.load_run(self.store.get_run(run_id).number))
        return self.runs[run_id]

    def retry(self, run: Run, entries: Iterable[Entry], force: bool) -> list[Entry]:
        again = self.scheduler.retry(run, entries, force)
        self.store.save_run(run)
        return again

    def cancel(self, entries: Iterable[Entry]) -> None:
        for entry in self.scheduler.cancel(entries):
            self.once_stored(partial(self._stop, entry))

    def once_stored(self, action: Callable[[], None]) -> None:
        self._once_stored.append(action)

    def advance(self) -> bool:
        """Start what can be started, and store every change. Returns whether there is more to do at once."""
        reviews = 0
        while reviews < _REVIEWS_PER_TURN and (entry := self.scheduler.take()):
            self._review(entry)
            reviews += 1
        self.store.save_entries(self.scheduler.drain_changes())
        for run in [run for run in self.runs.values() if not run.unfinished]:
            with contextlib.suppress(OSError):  # Its jobs already carry the warning.
                self._indexes.pop(run.id).finish()
            self.store.save_run(self.runs.pop(run.id))
        self.store.commit(self._durable)
        self._durable = False
        actions, self._once_stored = self._once_stored, []
        for action in actions:
            action()
        return reviews == _REVIEWS_PER_TURN or bool(self._once_stored)

    def _review(self, entry: Entry) -> None:
        run = entry.run
        last = self.store.last_success(result_key(run.plan, entry.job))
        situation = situation_of(entry, last, self.host, self.folder.logs)
        try:
            self._follow(entry, decide(entry.job, situation, quick=True))
        except TooSlowError:
            request = {"op": "review", "job": entry.job.to_json(), "situation": vars(situation)}
            self._ask(entry, request, partial(self._reviewed, entry))

    def _reviewed(self, entry: Entry, reply: Message | None) -> None:
        lost = failure("lost", "its keeper process ended while it compared files")
        self._follow(entry, Decision(**reply) if reply else Decision(FAILED, lost))

    def _follow(self, entry: Entry, decision: Decision) -> None:
        if entry.state != QUEUED or entry.waiting or self.scheduler.paused:  # It changed during the review.
            self.scheduler.release(entry)
        elif decision.state == RUNNING:
            self._launch(entry, decision)
        else:
            if decision.success:
                self.store.save_success(result_key(entry.run.plan, entry.job), decision.success)
            decision.outcome.pop("why_run", None)
            self.scheduler.move(entry, decision.state, decision.outcome)
            if decision.state == KEPT:
                self._list_in_index(entry)
            self.scheduler.release(entry)

    def _launch(self, entry: Entry, decision: Decision) -> None:
        entry.attempts += 1
        outcome: Outcome = {**decision.outcome, "started": time.time(), "log": f"{_attempt_name(entry)}.log"}
        if entry.failures:
            outcome["warnings"] = [*outcome.get("warnings", ()), f"this is {entry.outcome['reason']}"]
        self.scheduler.move(entry, RUNNING, outcome)
        self._list_in_index(entry)
        order = self._order(entry)
        order.success = decision.success or {}
        request = {"op": "run", "job": entry.job.to_json(), "order": vars(order)}
        keeper = self._ask(entry, request, partial(self._keeper_replied, entry))
        if keeper:
            self._keepers[entry] = keeper
            self.store.save_attempt(entry, keeper.name, RUNNING)

    def _order(self, entry: Entry) -> Order:
        log = os.path.join(self.folder.logs, entry.outcome["log"])
        env = {}
        if entry.job.gather:
            env["TUI_BENCH_GATHERED"] = f"{log}.gathered.json"
            with open(env["TUI_BENCH_GATHERED"], "w") as file:
                views = (job_view(e.job.to_json(), e.state, e.outcome, self.host) for e in entry.gathered())
                file.write(to_json(list(views)))
        return Order(_attempt_name(entry), log, entry.outcome, {}, env)

    def _ask(self, entry: Entry, request: Message, on_reply: Callable[[Any], None]) -> OwnKeeper | None:
        try:
            keeper = self.pool.borrow(entry.run.context)
        except OSError as error:
            outcome = {**entry.outcome, **failure("lost", f"no keeper process could start: {error.strerror}")}
            self.once_stored(partial(on_reply, {"state": FAILED, "outcome": outcome}))
            return None
        self.once_stored(partial(keeper.ask, entry.run.context, request, on_reply))
        return keeper

    def _keeper_replied(self, entry: Entry, report: Any) -> None:
        """`report` is None when the keeper has gone; its journal then says how far it got."""
        keeper = self._keepers.pop(entry, None)
        if report is None and keeper:
            notes = self.pool.notes(keeper.name, _attempt_name(entry))
            if "report" not in notes:
                self._recover(entry, keeper, notes)
                return
            report = notes["report"]
        self._settle(entry, keeper.name if keeper else "", report["state"], report["outcome"])
        if "success" in report:
            self.store.save_success(result_key(entry.run.plan, entry.job), report["success"])

    def _recover(self, entry: Entry, keeper: OwnKeeper | AdoptedKeeper, notes: Notes) -> None:
        if not notes and isinstance(keeper, AdoptedKeeper) and not entry.stopping:  # The order never arrived.
            self.store.save_attempt(entry, keeper.name, QUEUED)
            self.scheduler.move(entry, QUEUED, {"reason": entry.outcome["reason"]})
            self.scheduler.release(entry)
            return

        def recovered(report: Message | None) -> None:
            lost: Outcome = {
                **entry.outcome,
                **failure("lost", f"its keeper ended; see {self.folder.agent_log}"),
            }
            self._settle(entry, keeper.name, FAILED, report["outcome"] if report else lost)

        if notes:
            request = {
                "op": "run",
                "job": entry.job.to_json(),
                "order": vars(self._order(entry)),
                "notes": notes,
            }
            self._ask(entry, request, recovered)
        else:
            recovered(None)

    def _settle(self, entry: Entry, keeper: str, state: str, outcome: Outcome) -> None:
        self.store.save_attempt(entry, keeper, state, outcome)
        self._durable |= outcome.get("seconds", 0) > DURABLE_SECONDS
        if state == DONE:
            self.scheduler.move(entry, DONE, outcome)
        else:
            self.scheduler.fail(entry, outcome)
        if entry.job.cooldown and not entry.stopping:
            self.loop.later(entry.job.cooldown, partial(self.scheduler.release, entry))
        else:
            self.scheduler.release(entry)

    def _adopt(self, entry: Entry) -> None:
        on_exit = partial(self._keeper_replied, entry, None)
        keeper = AdoptedKeeper(self.pool, self.store.keeper_of(entry), _attempt_name(entry), on_exit)
        self._keepers[entry] = keeper
        if entry.stopping:
            keeper.stop()

    def _stop(self, entry: Entry) -> None:
        if entry in self._keepers:
            self._keepers[entry].stop()

    def _list_in_index(self, entry: Entry) -> None:
        if entry.job.index:
            try:
                self._indexes[entry.run.id].add(entry)
            except OSError as error:
                warning = f"could not write the index {entry.job.index['path']}: {error.strerror}"
                entry.outcome["warnings"] = [*entry.outcome.get("warnings", ()), warning]


def _attempt_name(entry: Entry) -> str:
    return f"{entry.run.id}/{entry.position}-{entry.attempts}"
