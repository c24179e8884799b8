"""Turns jobs that are ready into job arrays, at a pace that a shared controller can bear."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shlex
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tui_bench.agent import start
from tui_bench.agent.executors.interface import Events, Task
from tui_bench.agent.executors.slurm import commands
from tui_bench.agent.executors.slurm.commands import SlurmError
from tui_bench.agent.executors.slurm.mailbox import Mailbox, NodeOrder
from tui_bench.agent.records import Order
from tui_bench.agent.system.loop import Loop
from tui_bench.core.protocol import to_json

_GATHER_SECONDS = 0.05
_CALL_SECONDS, _BURST = 3.0, 10  # on average one sbatch in so long, after a burst of so many
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 120.0
_MOST_TASKS = 1000  # Slurm's usual MaxArraySize


class Batch(NamedTuple):
    name: str
    orders: list[tuple[Task, Order]]
    slurm_id: str  # empty if sbatch failed
    error: SlurmError | None


class Submitter:
    def __init__(
        self, events: Events, loop: Loop, mailbox: Mailbox, on_submitted: Callable[[Batch], None]
    ) -> None:
        self.ready: dict[Task, None] = {}
        self.nodes_see_state = False  # Until a job has shown that, jobs go one at a time.
        self.awaits_first = False  # One has gone ahead to show it.
        self.under_way = ""  # the batch that sbatch has been called for
        self._events = events
        self._loop = loop
        self._mailbox = mailbox
        self._on_submitted = on_submitted
        self._busy = False
        self._most_tasks = _MOST_TASKS
        self._pause = 0.0
        self._not_before = 0.0
        self._paid_until = 0.0  # when the calls so far will have been earned

    def add(self, task: Task) -> None:
        self.ready[task] = None
        self.go_on()

    def go_on(self) -> None:
        if self.ready and not self._busy and not self.awaits_first:
            self._busy = True
            earned = self._paid_until - _BURST * _CALL_SECONDS
            self._loop.later(
                max(_GATHER_SECONDS, max(earned, self._not_before) - time.monotonic()), self._submit
            )

    def _submit(self) -> None:
        name = f"tui-bench-{os.urandom(5).hex()}"
        orders: list[tuple[Task, Order]] = []
        for task in self._like_tasks():
            del self.ready[task]
            if order := self._events.begin(task, f"{name}/{len(orders)}", at_once=False):
                orders.append((task, order))
        if not orders:
            self._busy = False
            self.go_on()
            return
        self.under_way, self.awaits_first = name, not self.nodes_see_state
        self._paid_until = max(self._paid_until, time.monotonic()) + _CALL_SECONDS
        lines = [
            to_json(NodeOrder(job=task.job.to_json(), order=order, umask=task.context["settings"]["umask"]))
            for task, order in orders
        ]
        work = partial(self._call_sbatch, name, orders, lines)
        self._events.once_stored(partial(self._loop.in_thread, work, self._submitted))

    def _like_tasks(self) -> list[Task]:
        first = next(iter(self.ready), None)
        if first is None:
            return []
        options = commands.options_for(first.job)
        alike = [t for t in self.ready if t.run == first.run and commands.options_for(t.job) == options]
        return alike[: self._most_tasks if self.nodes_see_state else 1]

    def _call_sbatch(self, name: str, orders: list[tuple[Task, Order]], lines: list[str]) -> Batch:
        first = orders[0][0]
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
            with open(mailbox.file(name, "orders"), "w") as file:
                file.write("\n".join(lines))
            with open(mailbox.file(name, "lock"), "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                slurm_id = commands.sbatch(
                    [*flags, *commands.options_for(first.job)], script, first.context["env"], [lock.fileno()]
                )
        except SlurmError as error:
            return Batch(name, orders, "", error)
        except OSError as error:
            return Batch(name, orders, "", SlurmError(f"cannot write in {mailbox.path}: {error.strerror}"))
        return Batch(name, orders, slurm_id, None)

    def _submitted(self, batch: Batch) -> None:
        self._busy, self.under_way = False, ""
        too_many = (
            batch.error
            and len(batch.orders) > 1
            and ("Submit" in str(batch.error) or "job array" in str(batch.error))
        )
        if too_many:  # A smaller array may fit under the limit.
            self._most_tasks = len(batch.orders) // 2
            batch = batch._replace(error=SlurmError(f"{batch.error}; will try again"))
        elif batch.error:
            self._pause = min(2 * self._pause or _FIRST_PAUSE, _LONGEST_PAUSE) if batch.error.may_pass else 0
            self._not_before = time.monotonic() + self._pause
        else:
            self._pause, self._most_tasks = 0, min(2 * self._most_tasks, _MOST_TASKS)
        self.awaits_first &= not batch.error
        self._on_submitted(batch)
        self.go_on()


def wait_for_sbatch(mailbox: Mailbox, batches: set[str]) -> None:
    """An sbatch that an earlier agent started may still be about to succeed."""
    for batch in batches:
        with contextlib.suppress(OSError), open(mailbox.file(batch, "lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
