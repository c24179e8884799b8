"""Follows attempts through Slurm. Their keepers' files say how they went, and one `squeue` the rest."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from tui_bench.agent.executors.slurm import admission, commands, verdict
from tui_bench.agent.executors.slurm.commands import SlurmError, Task
from tui_bench.agent.executors.slurm.mailbox import LATE_SECONDS, Mailbox
from tui_bench.agent.executors.slurm.submitter import NODES_SEE_STATE, Batch, Submitter, wait_for_sbatch
from tui_bench.agent.keeper.journal import Notes, read_notes
from tui_bench.agent.keeper.order import Report
from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.resume.decision import Decision
from tui_bench.agent.system.machine import read_text
from tui_bench.core.outcome import QUEUED, RUNNING, Outcome, failure
from tui_bench.core.text import excerpt

if TYPE_CHECKING:
    from tui_bench.agent.queue.engine import Engine

_NEWS_SECONDS = 0.25
# Between calls of squeue: at first and when an end needs explaining; then; and while it fails.
_URGENT_SECONDS, _ROUTINE_SECONDS, _FAILING_SECONDS = 3.0, 30.0, 120.0


class _Flight:
    """An attempt that is in Slurm's hands, or may be."""

    def __init__(self, entry: Entry, is_revoked: bool) -> None:
        self.entry = entry
        self.task = entry.keeper
        self.since = time.monotonic()  # only a later `squeue` can speak of it
        self.report: Report | None = None  # held until Slurm has had its say
        self.over_at: float | None = None  # when Slurm was first seen to be done with it
        self.last_state = ""
        self.cancel_sent = False
        self.is_revoked = is_revoked  # by this agent or an earlier one, before it started


class Cluster:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mailbox = Mailbox(os.path.join(engine.folder.path, "slurm"))
        self._submitter = Submitter(engine, self._mailbox, self._submitted)
        self._flights: dict[str, _Flight] = {}
        self._unlanded: Counter[str] = Counter()  # by batch
        self._adopted: set[str] = set()  # batches
        self._ticking = self._asking = False
        self._asked_at, self._pause = -_URGENT_SECONDS, _URGENT_SECONDS
        self._urgent = False

    def start(self, entry: Entry, decision: Decision) -> None:
        self._submitter.add(entry, decision)

    def stop(self, entry: Entry) -> None:
        if self._submitter.ready.pop(entry, None):
            self._engine.scheduler.release(entry)

    def adopt(self, entry: Entry) -> None:
        self._adopted.add(_batch_of(entry.keeper))
        self._follow(entry)

    def forget(self, run: Run) -> None:
        admission.forget(self._engine.folder, self._engine.store.get_run(run.id).digest)

    def _submitted(self, batch: Batch) -> None:
        for index, entry in enumerate(batch.entries):
            if not batch.error:
                self._follow(entry)
                self._show(entry, QUEUED, slurm_id=f"{batch.slurm_id}_{index}", reason="submitted to Slurm")
            elif not self._mailbox.revoke(entry.keeper):  # sbatch only failed to hear the answer.
                self._follow(entry)
            elif batch.error.may_pass:
                self._engine.withdraw(entry, f"Slurm is not taking it yet: {batch.error}")
            else:
                self._engine.refuse(entry, "invalid", f"Slurm refused it: {batch.error}")
        if batch.error and not self._unlanded[batch.name]:
            self._mailbox.remove_batch(batch.name)

    def _follow(self, entry: Entry) -> None:
        self._flights[entry.keeper] = _Flight(entry, self._mailbox.is_revoked(entry.keeper))
        self._unlanded[_batch_of(entry.keeper)] += 1
        if not self._ticking:
            self._ticking, self._pause = True, _URGENT_SECONDS
            self._engine.loop.later(0, self._tick)

    def _tick(self) -> None:
        for task, event in sorted(self._mailbox.news(), reverse=True):  # "started" before "ended"
            if task in self._flights:
                self._heard(self._flights[task], event)
            elif _batch_of(task) != self._submitter.under_way:
                self._mailbox.clear_news(task)
        to_cancel = [flight for flight in self._flights.values() if self._revoke_if_unwanted(flight)]
        if self._flights and not self._asking and self._is_time_to_ask(bool(to_cancel)):
            self._asking, self._urgent, self._asked_at = True, False, time.monotonic()
            env = next(iter(self._flights.values())).entry.run.context["env"]
            adopted, self._adopted = self._adopted, set()
            ids = [flight.entry.outcome["slurm_id"] for flight in to_cancel]
            self._engine.loop.in_thread(
                partial(self._ask, env, adopted, ids), partial(self._answered, to_cancel)
            )
        self._ticking = bool(self._flights)
        if self._ticking:
            self._engine.loop.later(_NEWS_SECONDS, self._tick)

    def _is_time_to_ask(self, has_cancels: bool) -> bool:
        waited = time.monotonic() - self._asked_at
        is_urgent = self._urgent and self._pause <= _ROUTINE_SECONDS  # A longer one is for a failing squeue.
        return (
            waited > self._pause or (is_urgent and waited > _URGENT_SECONDS) or (has_cancels and waited > 1)
        )

    def _revoke_if_unwanted(self, flight: _Flight) -> bool:
        """Returns whether Slurm has yet to be told to cancel it."""
        entry = flight.entry
        must_not_start = entry.stopping or entry.recall or self._engine.scheduler.paused
        if must_not_start and entry.state == QUEUED and not flight.is_revoked:
            flight.is_revoked = self._mailbox.revoke(flight.task)
        return (
            (entry.stopping or flight.is_revoked) and not flight.cancel_sent and "slurm_id" in entry.outcome
        )

    def _ask(self, env: Mapping[str, str], adopted: set[str], to_cancel: list[str]) -> dict[str, Task] | None:
        wait_for_sbatch(self._mailbox, adopted)
        try:
            if to_cancel:
                commands.scancel(to_cancel, env)
            return commands.squeue(env, os.getuid())
        except SlurmError:
            return None

    def _answered(self, cancelled: list[_Flight], tasks: dict[str, Task] | None) -> None:
        self._asking = False
        self._pause = min(2 * self._pause, _FAILING_SECONDS if tasks is None else _ROUTINE_SECONDS)
        if tasks is None:  # A controller that is away has forgotten nothing.
            return
        for flight in cancelled:
            flight.cancel_sent = True
        for flight in [flight for flight in self._flights.values() if flight.since <= self._asked_at]:
            # An array that was cancelled before any task of it started is one row, with no index.
            task = tasks.get(flight.task) or tasks.get(f"{_batch_of(flight.task)}/N/A")
            if task and task.state not in verdict.ENDED:
                self._urgent |= bool(flight.report or flight.cancel_sent)
                self._show_pending(flight.entry, task)
            else:
                flight.last_state = task.state if task else flight.last_state
                self._slurm_is_done(flight)

    def _show_pending(self, entry: Entry, task: Task) -> None:
        reason = (
            f"pending in Slurm as {task.id}: {task.reason}"
            if task.state == "PENDING"
            else "starting in Slurm"
        )
        if entry.state == QUEUED and entry.outcome["reason"] != reason:
            self._show(entry, QUEUED, slurm_id=task.id, reason=reason)
        elif "slurm_id" not in entry.outcome:
            self._show(entry, entry.state, slurm_id=task.id)

    def _heard(self, flight: _Flight, event: str) -> None:
        entry = flight.entry
        if entry.state == QUEUED:
            self._show(entry, RUNNING, reason=entry.outcome["why_run"], started=time.time())
            if not self._engine.store.setting(NODES_SEE_STATE):
                self._engine.store.save_setting(NODES_SEE_STATE, True)
                self._submitter.is_scouting = False
                self._submitter.go_on()
        report = self._notes(flight).get("report") if event == "ended" and not flight.report else None
        if report and verdict.is_suspect(report) and not entry.stopping:
            flight.report, self._urgent = report, True
        elif report:
            self._land(flight)
            self._engine.settle(entry, report)

    def _slurm_is_done(self, flight: _Flight) -> None:
        entry, notes, state = flight.entry, self._notes(flight), flight.last_state
        flight.over_at = flight.over_at or time.monotonic()
        given = entry.run.context["env"].get("TUI_BENCH_LATE_SECONDS", "")
        late = int(given) if given.isdecimal() else LATE_SECONDS
        never_submitted = not state and "slurm_id" not in entry.outcome  # The agent died before sbatch.
        if "report" in notes:
            report = notes["report"]
            self._land(flight)
            self._engine.settle(entry, verdict.amend(report, state) if verdict.is_suspect(report) else report)
        elif flight.is_revoked or (never_submitted and self._mailbox.revoke(flight.task)):
            self._land(flight)
            self._engine.withdraw(entry)
        elif state in verdict.ENDED_BY_SLURM or time.monotonic() - flight.over_at >= late:
            self._lose(flight, notes)
        else:
            self._urgent = True

    def _lose(self, flight: _Flight, notes: Notes) -> None:
        entry, state = flight.entry, flight.last_state
        never_started = self._mailbox.revoke(flight.task)
        said = excerpt(read_text(self._mailbox.file(f"{flight.task}.out")).rpartition("\n")[2], 300)
        reason = f"Slurm ended it as {state or 'unknown'}, and it left no result" + (said and f": {said}")
        if never_started and state not in verdict.ENDED_BY_SLURM:
            reason += f". The nodes must see this Python and {self._engine.folder.path}"
            reason += "; set TUI_BENCH_HOME to a folder that they share"
            if self._submitter.is_scouting:
                self._engine.scheduler.halt(
                    entry.run, f"not submitted, as {entry.job.id} could not start on its node"
                )

        def recovered(report: Report) -> None:
            report["outcome"].update(failure("lost", reason))
            self._engine.settle(entry, verdict.amend(report, state))

        self._land(flight)
        self._engine.dispatcher.recover(entry, notes, recovered)

    def _land(self, flight: _Flight) -> None:
        del self._flights[flight.task]
        batch = _batch_of(flight.task)
        self._unlanded[batch] -= 1
        self._engine.once_stored(partial(self._mailbox.clear_news, flight.task))
        if not self._unlanded[batch]:
            del self._unlanded[batch]
            self._engine.loop.later(
                1, partial(self._engine.once_stored, partial(self._mailbox.remove_batch, batch))
            )
        self._submitter.is_scouting = False
        self._submitter.go_on()

    def _notes(self, flight: _Flight) -> Notes:
        return read_notes(self._mailbox.file(flight.task), flight.entry.attempt_name)

    def _show(self, entry: Entry, state: str, **changes: object) -> None:
        outcome: Outcome = {**entry.outcome, **changes}  # type: ignore[typeddict-item]
        self._engine.scheduler.move(entry, state, outcome)


def _batch_of(task: str) -> str:
    return task.partition("/")[0]
