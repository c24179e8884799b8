"""Turns jobs that are ready into job arrays, at a pace that a shared controller can bear."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tui_bench.agent import start
from tui_bench.agent.executors.slurm import commands
from tui_bench.agent.executors.slurm.commands import SlurmError
from tui_bench.agent.executors.slurm.mailbox import Mailbox
from tui_bench.agent.queue.run import Entry
from tui_bench.agent.resume.decision import Decision
from tui_bench.core.outcome import QUEUED
from tui_bench.core.protocol import to_json

if TYPE_CHECKING:
    from tui_bench.agent.queue.engine import Engine

NODES_SEE_STATE = "nodes see the state folder"  # a setting in the store

_GATHER_SECONDS = 0.05
_CALL_SECONDS, _BURST = 3.0, 10  # on average one sbatch in so long, after a burst of so many
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 120.0
_MOST_TASKS = 1000  # Slurm's usual MaxArraySize


class Batch(NamedTuple):
    name: str
    entries: list[Entry]
    slurm_id: str  # empty if sbatch failed
    error: SlurmError | None


class Submitter:
    def __init__(self, engine: Engine, mailbox: Mailbox, on_submitted: Callable[[Batch], None]) -> None:
        self.ready: dict[Entry, Decision] = {}
        self.is_scouting = False  # one job has gone ahead to show that the nodes can see the state folder
        self.under_way = ""  # the batch that sbatch has been called for
        self._engine = engine
        self._mailbox = mailbox
        self._on_submitted = on_submitted
        self._busy = False
        self._most_tasks = _MOST_TASKS
        self._pause = 0.0
        self._not_before = 0.0
        self._paid_until = 0.0  # when the calls so far will have been earned

    def add(self, entry: Entry, decision: Decision) -> None:
        self.ready[entry] = decision
        self.go_on()

    def go_on(self) -> None:
        if self.ready and not self._busy and not self.is_scouting:
            self._busy = True
            earned = self._paid_until - _BURST * _CALL_SECONDS
            self._engine.loop.later(
                max(_GATHER_SECONDS, max(earned, self._not_before) - time.monotonic()), self._submit
            )

    def _submit(self) -> None:
        engine = self._engine
        entries, options = self._like_jobs()
        if not entries:
            self._busy = False
            return
        name = self.under_way = f"tui-bench-{os.urandom(5).hex()}"
        lines = []
        for index, entry in enumerate(entries):
            order = engine.begin(entry, self.ready.pop(entry), f"{name}/{index}", QUEUED)
            umask = entry.run.context["settings"]["umask"]
            lines.append(to_json({"job": entry.job.to_json(), "order": order, "umask": umask}))
        self._paid_until = max(self._paid_until, time.monotonic()) + _CALL_SECONDS
        work = partial(self._call_sbatch, name, entries, options, lines)
        engine.once_stored(partial(engine.loop.in_thread, work, self._submitted))

    def _like_jobs(self) -> tuple[list[Entry], tuple[str, ...]]:
        for entry in list(self.ready):
            if not self._engine.may_begin(entry):
                del self.ready[entry]
        first = next(iter(self.ready), None)
        if first is None:
            return [], ()
        options = commands.options_for(first.job)
        self.is_scouting = not self._engine.store.setting(NODES_SEE_STATE)
        alike = [e for e in self.ready if e.run is first.run and commands.options_for(e.job) == options]
        return alike[: 1 if self.is_scouting else self._most_tasks], options

    def _call_sbatch(
        self, name: str, entries: list[Entry], options: tuple[str, ...], lines: list[str]
    ) -> Batch:
        mailbox = self._mailbox
        output = mailbox.file(name).replace("%", "%%") + "/%a.out"
        flags = [
            f"--job-name={name}",
            f"--array=0-{len(lines) - 1}",
            f"--output={output}",
            "--chdir=/",
            "--export=ALL",
        ]
        script = f"#!/bin/sh\nexec {shlex.join(start.command('node', mailbox.path, name))}\n"
        try:
            mailbox.open_batch(name)
            with open(mailbox.file(name, "orders"), "w") as orders:
                orders.write("\n".join(lines))
            with open(mailbox.file(name, "lock"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                slurm_id = commands.sbatch(
                    [*flags, *options], script, entries[0].run.context["env"], [lock.fileno()]
                )
        except SlurmError as error:
            return Batch(name, entries, "", error)
        except OSError as error:
            return Batch(name, entries, "", SlurmError(f"cannot write in {mailbox.path}: {error.strerror}"))
        return Batch(name, entries, slurm_id, None)

    def _submitted(self, batch: Batch) -> None:
        self._busy, self.under_way = False, ""
        too_many = (
            batch.error
            and len(batch.entries) > 1
            and ("Submit" in str(batch.error) or "job array" in str(batch.error))
        )
        if too_many:  # A smaller array may fit under the limit.
            self._most_tasks = len(batch.entries) // 2
            batch = batch._replace(error=SlurmError(f"{batch.error}; will try again"))
        elif batch.error:
            self._pause = min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE) if batch.error.may_pass else 0
            self._not_before = time.monotonic() + self._pause
        else:
            self._pause, self._most_tasks = 0, min(2 * self._most_tasks, _MOST_TASKS)
        self.is_scouting &= not batch.error
        self._on_submitted(batch)
        self.go_on()


def wait_for_sbatch(mailbox: Mailbox, batches: set[str]) -> None:
    """An sbatch that an earlier agent started may still be about to succeed."""
    for batch in batches:
        with contextlib.suppress(OSError), open(mailbox.file(batch, "lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
