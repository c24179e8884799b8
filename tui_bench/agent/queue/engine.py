"""Carries out the scheduler's choices: reviews each job, hands it to an executor, and stores what comes back.

Nothing leaves the agent before it is stored, so the next agent can always tell what this one had begun.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from tui_bench.agent.executors.local import Dispatcher
from tui_bench.agent.keeper.order import DURABLE_SECONDS, Order, Report
from tui_bench.agent.queue import line_up
from tui_bench.agent.queue.after_attempt import conclude
from tui_bench.agent.queue.review import has_new_inputs, result_key, situation_of, was_overwritten
from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.queue.scheduler import Scheduler
from tui_bench.agent.resume.decision import Decision, Situation, decide
from tui_bench.agent.resume.outputs import create
from tui_bench.agent.store.store import Store
from tui_bench.agent.system.loop import Loop
from tui_bench.agent.system.machine import machine_name
from tui_bench.agent.system.state_folder import StateFolder
from tui_bench.core.outcome import (
    CANCELLED,
    DONE,
    FAILED,
    KEPT,
    QUEUED,
    RUNNING,
    SUCCEEDED,
    Outcome,
    Success,
    failure,
    warn,
)
from tui_bench.core.protocol import Message, to_json
from tui_bench.core.record import JobView, job_view

if TYPE_CHECKING:
    from tui_bench.agent.executors.slurm.cluster import Cluster
    from tui_bench.agent.gpus.gauges import Gauges
    from tui_bench.agent.queue.index import Indexes

_TURN_SECONDS = 0.1  # of reviewing, so that clients are answered while a long run is being kept


class Executor(Protocol):
    """Calls `Engine.begin` as an attempt gets its keeper, and `settle` or `withdraw` when it is over."""

    def start(self, entry: Entry, decision: Decision) -> None: ...

    def stop(self, entry: Entry) -> None:
        """For an active entry, whether or not it has begun."""

    def adopt(self, entry: Entry) -> None:
        """Take on an attempt that an earlier agent began."""


class Engine:
    def __init__(self, folder: StateFolder, loop: Loop) -> None:
        self.folder = folder
        self.loop = loop
        self.host = machine_name()
        self.store = Store(folder.store)
        self.scheduler = Scheduler()
        self.runs: dict[str, Run] = {}  # the unfinished ones
        self.cooling: dict[Entry, float] = {}  # jobs that keep their slot after an attempt, and until when
        self.dispatcher = Dispatcher(self)
        self.pool = self.dispatcher.pool
        self._indexes: dict[str, Indexes] = {}
        self._once_stored: list[Callable[[], None]] = []
        self._running_at_attach: set[Entry] = set()
        self._durable = False

        self.scheduler.paused = bool(self.store.setting("paused"))
        for number in self.store.unfinished_runs():
            run = self.store.load_run(number)
            line_up.restore(run)
            self.admit(run)
        for entry in list(self.scheduler.active):
            self.scheduler.move(entry, entry.state, entry.outcome)  # Stores what has been restored.
            self._executor(entry).adopt(entry)
        self.dispatcher.clear_away_others()

    @cached_property
    def cluster(self) -> Cluster:
        from tui_bench.agent.executors.slurm.cluster import Cluster

        return Cluster(self)

    @cached_property
    def gauges(self) -> Gauges:
        from tui_bench.agent.gpus.gauges import Gauges

        return Gauges(self.loop)

    def admit(self, run: Run) -> None:
        for other in self.runs.values():
            other.seal = None
            other.has_company = run.has_company = True
        self.store.save_setting("seal", None)
        self.runs[run.id] = run
        self.scheduler.add(run)

    def load(self, run_id: str) -> Run:
        """A run that has ended comes back into the queue, and leaves again unless it is given work."""
        if run_id not in self.runs:
            self.admit(self.store.load_run(self.store.get_run(run_id).number))
        return self.runs[run_id]

    def retry(self, run: Run, entries: Iterable[Entry], force: bool) -> list[Entry]:
        again = self.scheduler.retry(run, entries, force)
        if again:
            run.seal = None
        self.store.save_run(run)
        return again

    def revive(self, run: Run) -> None:
        """The run's command has been given again, so what was cut short or is out of date gets a new turn."""
        run.is_revived = True
        again = [entry for entry in run.entries if entry.was_interrupted]
        if again and run.plan.fail_fast:
            again += (entry for entry in run.entries if entry.state == CANCELLED and not entry.stopping)
        if not run.options.get("force"):
            self._running_at_attach.update(e for e in self.scheduler.active if e.run is run and e.keeper)
            again += (
                entry for entry in run.entries if entry.state in SUCCEEDED and self._has_new_inputs(entry)
            )
        self.retry(run, again, force=False)

    def cancel(self, entries: Sequence[Entry]) -> None:
        for entry in entries if self.cooling else ():
            self._cooled(entry, self.cooling.get(entry))
        for entry in self.scheduler.cancel(entries):
            self.once_stored(partial(self._executor(entry).stop, entry))

    def once_stored(self, action: Callable[[], None]) -> None:
        self._once_stored.append(action)

    def advance(self) -> bool:
        """Start what can be started, and store every change. Returns whether there is more to do at once."""
        deadline, more = time.monotonic() + _TURN_SECONDS, False
        while not more and (entry := self.scheduler.take()):
            self._review(entry)
            more = time.monotonic() > deadline
        settled = more or self.dispatcher.end_the_unwanted()
        changed = self.scheduler.drain_changes()
        self.store.save_entries(changed)
        for entry in changed:
            entry.shed_outcome()
        for run in [run for run in self.runs.values() if not run.unfinished and settled]:
            self._close(run)
        self.store.commit(self._durable)
        self._durable = False
        actions, self._once_stored = self._once_stored, []
        for action in actions:
            action()
        return more or bool(self._once_stored) or self.scheduler.has_changes

    def may_begin(self, entry: Entry) -> bool:
        """Whether nothing has changed since the entry was taken. If something has, it is released."""
        if entry.state == QUEUED and not entry.waiting and not self.scheduler.paused:
            return True
        self.scheduler.release(entry)
        return False

    def begin(self, entry: Entry, decision: Decision, keeper: str, state: str | None = RUNNING) -> Order:
        """The order must not be sent until it is stored. With no state, that is left to the caller."""
        job, before = entry.job, entry.outcome
        entry.attempts += 1
        entry.keeper = keeper
        outcome = decision.outcome
        outcome.update({"started": round(time.time(), 4), "log": f"{entry.attempt_name}.log"})
        if entry.failures:
            warn(outcome, f"it took {entry.failures + 1} tries")
        if entry.rounds and "why_run" in before:
            outcome["why_run"] = before["why_run"]
        if job.repeat and "repeats" not in outcome:
            outcome["repeats"] = {
                "done": 0,
                "failed": before["repeats"]["failed"] if entry.rounds else 0,
                "reached": None,
            }
        entry.outcome = outcome
        if state:
            self.scheduler.move(entry, state, outcome)
        if job.index:
            self._list_in_index(entry)
        order = self.order_for(entry)
        order["success"] = decision.success or {}
        if job.warmup and (not entry.rounds or entry.run.plan.slurm):  # In Slurm each repeat starts cold.
            order["warmup"] = job.warmup
        return order

    def next_in_line(self, first: Entry) -> tuple[Entry, Decision] | None:
        """A job that is sure to run, and may follow `first` with no word from the agent in between."""
        entry = self.scheduler.take_behind(first, line_up.can_line_up)
        if entry is None:
            return None
        with contextlib.suppress(Exception):  # It will be reviewed again, by itself.
            decision = decide(entry.job, self._situation(entry), quick=True)
            if decision.state == RUNNING:
                return entry, decision
        self.scheduler.release(entry)
        return None

    def order_for(self, entry: Entry) -> Order:
        log = f"{self.folder.logs}/{entry.outcome['log']}"
        order: Order = {"attempt": entry.attempt_name, "log": log, "outcome": entry.outcome}
        if entry.job.gather:
            order["env"] = {"TUI_BENCH_GATHERED": f"{log}.gathered.json"}
            with open(create(f"{log}.gathered.json"), "w") as file:
                file.write(to_json([self._view(other) for other in entry.gathered()]))
        return order

    def settle(self, entry: Entry, report: Report) -> None:
        self.store.save_attempt(entry, report["state"], report["outcome"])
        self._durable |= report["outcome"].get("seconds", 0) > DURABLE_SECONDS
        entry.keeper = ""
        conclude(entry, report, self.scheduler, self.store, self._may_be_kept)
        if entry in self._running_at_attach:
            self._running_at_attach.remove(entry)
            entry.is_stale |= entry.state == DONE and self._has_new_inputs(entry)
        if entry.is_stale and not entry.stopping:
            self.retry(entry.run, [entry], force=False)
        entry.is_stale = False
        if entry.job.cooldown and not entry.stopping and not entry.run.plan.slurm:
            until = self.cooling[entry] = time.monotonic() + entry.job.cooldown
            self.loop.later(entry.job.cooldown, partial(self._cooled, entry, until))
        else:
            self.scheduler.release(entry)

    def withdraw(self, entry: Entry, reason: str = "") -> None:
        """The attempt never began, so the job is as it was before."""
        entry.attempts -= 1
        entry.keeper = ""
        outcome: Outcome = {"repeats": entry.outcome["repeats"]} if entry.job.repeat else {}
        self.scheduler.move(entry, QUEUED, {**outcome, "reason": reason} if reason else outcome)
        if entry.recall:
            self.scheduler.call_off(entry, *entry.recall)
        elif entry.stopping or entry.run.halted:
            self.scheduler.cancel([entry])
        self.scheduler.release(entry)

    def refuse(self, entry: Entry, cause: str, reason: str) -> None:
        """Fail an active job that has no keeper."""
        entry.keeper = ""
        self.scheduler.move(entry, FAILED, {**failure(cause, reason), "ended": time.time()})
        self.scheduler.release(entry)

    def _cooled(self, entry: Entry, until: float | None) -> None:
        if until and self.cooling.get(entry) == until:
            del self.cooling[entry]
            self.scheduler.release(entry)

    def _view(self, entry: Entry) -> JobView:
        standing = entry.run.id, entry.position, entry.state, entry.attempts
        view = job_view(self.host, *standing, entry.job.to_json(), entry.outcome)
        return {**view, **entry.outcome.get("original", {})}

    def _executor(self, entry: Entry) -> Executor:
        return self.cluster if entry.run.plan.slurm else self.dispatcher

    def _situation(self, entry: Entry) -> Situation:
        last = self.store.last_success(result_key(entry.run.plan, entry.job))
        return situation_of(entry, last, self.host, self.folder.logs)

    def _review(self, entry: Entry) -> None:
        situation = self._situation(entry)
        try:
            decision = decide(entry.job, situation, quick=True)
        except Exception:  # Usually TooSlowError. Any other fault then costs a keeper, and not the queue.
            request = {"op": "review", "job": entry.job.to_json(), "situation": situation._asdict()}
            self.pool.ask_any(entry.run.context, request, partial(self._reviewed, entry, situation.last))
        else:
            self._follow(entry, decision, situation.last)

    def _reviewed(self, entry: Entry, last: Success | None, reply: Message | None) -> None:
        if reply is None:
            self.refuse(entry, "lost", f"no keeper could compare its files; see {self.folder.agent_log}")
        elif self.may_begin(entry):
            self._follow(entry, Decision(**reply), last)

    def _follow(self, entry: Entry, decision: Decision, last: Success | None) -> None:
        if decision.state == RUNNING:
            suppliers = entry.suppliers() if entry.run.has_company else []
            overwritten = list(filter(was_overwritten, suppliers))
            if overwritten:
                self.retry(entry.run, overwritten, force=True)
                self.scheduler.release(entry)
            else:
                self._executor(entry).start(entry, decision)
            return
        if decision.success:
            record: Any = dict(decision.success)
            stored: Outcome = record.pop("outcome")
            self.store.save_success(result_key(entry.run.plan, entry.job), record, stored, entry.job.command)
        if entry.run.seal and decision.state == KEPT:
            entry.run.seal.add(entry.job, decision.success or last or {})
        decision.outcome.pop("why_run", None)
        self.scheduler.move(entry, decision.state, decision.outcome)
        if entry.job.index and decision.state == KEPT:
            self._list_in_index(entry)
        self.scheduler.release(entry)

    def _may_be_kept(self, entry: Entry) -> bool:
        """Whether a queued job has a result, or some repeats, that are not yet known to be out of date."""
        situation = self._situation(entry)
        if situation.last is None or situation.force:
            return False
        if entry.waiting:  # What it depends on is still to be written or kept.
            return not entry.job.always and situation.last["command"] == entry.job.command
        try:
            decision = decide(entry.job, situation, quick=True)
        except Exception:  # As in `_review`, which will settle it.
            return True
        return decision.state == KEPT or "repeats" in decision.outcome

    def _has_new_inputs(self, entry: Entry) -> bool:
        job = entry.job
        return bool(job.inputs) and has_new_inputs(
            job, self.store.last_success(result_key(entry.run.plan, job))
        )

    def _list_in_index(self, entry: Entry) -> None:
        from tui_bench.agent.queue.index import Indexes

        try:
            self._indexes.setdefault(entry.run.id, Indexes(entry.run)).add(entry)
        except OSError as error:
            warn(entry.outcome, f"could not write the index {error.filename}: {error.strerror}")

    def _close(self, run: Run) -> None:
        if run.id in self._indexes:
            with contextlib.suppress(OSError):  # Its jobs already carry the warning.
                self._indexes.pop(run.id).finish()
        if run.plan.slurm:
            self.cluster.forget(run)
        files = run.seal.to_json(len(run.entries)) if run.seal else None
        if files is not None:
            digest = self.store.get_run(run.id).digest
            self.store.save_setting("seal", {"digest": digest, "run": run.number, "files": files})
        self.store.save_run(self.runs.pop(run.id))
