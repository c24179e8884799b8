"""A keeper's requests. Besides running jobs it does the agent's slow reading: hashing and parsing."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from tui_bench.agent.keeper.attempt import Attempt
from tui_bench.agent.keeper.journal import Journal, Notes
from tui_bench.agent.keeper.order import Order
from tui_bench.agent.keeper.resources import Premises
from tui_bench.agent.keeper.supervisor import Supervisor
from tui_bench.agent.resume.outputs import Output, receipt_for
from tui_bench.agent.system import processes
from tui_bench.core.context import Settings, apply_settings, reset_signals
from tui_bench.core.outcome import DONE, KEPT
from tui_bench.core.plan import Job
from tui_bench.core.protocol import FrameReader, Message, decode, frame, to_json

_LINE_SECONDS = 0.05


class Keeper:
    """Each `_op` method is a request, and returns its reply as JSON."""

    def __init__(self, agent: socket.socket, journal: Journal) -> None:
        self._agent = agent
        self._connected = True
        self._journal = journal
        self._reader = FrameReader()
        self._inbox: deque[Message] = deque()
        self._supervisor = Supervisor(agent.fileno(), self._listen)
        self._premises = Premises(self._supervisor, journal)
        self._has_settings = False

    def serve(self) -> None:
        """Returns once the agent has gone and the work in hand is finished."""
        try:
            while self._inbox or self._listen():
                if self._inbox:
                    message = self._inbox.popleft()
                    self._tell(getattr(self, f"_{message.pop('op')}")(**message))
        finally:
            self._premises.close()

    def _tell(self, reply: str | None) -> None:
        try:
            if reply:
                self._agent.sendall(frame(reply.encode()))
        except OSError:
            self._connected = False

    def _listen(self) -> bool:
        try:
            data = self._agent.recv(1 << 16)
        except OSError:
            data = b""
        self._reader.feed(data)
        for head, _ in self._reader:
            message = decode(head)
            if message["op"] == "stop":
                self._supervisor.request_stop()
            else:
                self._supervisor.stop_requests = 0  # Any so far came too late for the work before.
                self._inbox.append(message)
        self._connected = bool(data)
        return self._connected

    def _context(self, env: Mapping[str, str], settings: Settings) -> None:
        self._premises.env = env
        if not self._has_settings:
            self._has_settings = True
            self._premises.warnings = apply_settings(settings)

    def _lease(self, job: Message, share: bool) -> str:
        """While it waits, it tells the agent why."""
        from tui_bench.agent.gpus.request import ShortageError

        told = ""

        def keep_waiting(reason: str, seconds: float) -> bool:
            nonlocal told
            if reason != told:
                told = reason
                self._tell(to_json({"news": reason}))
            self._supervisor.pause(seconds)
            return self._connected and not self._supervisor.stop_requests

        try:
            return to_json({"leased": self._premises.lease(Job.from_json(job), share, keep_waiting)})
        except (ShortageError, OSError) as error:
            return to_json({"refused": f"it could not lease a GPU: {error}"})

    def _vacate(self) -> str:
        self._premises.vacate()
        return "{}"

    def _run(self, jobs: list[tuple[Message, Order]]) -> str:
        """The jobs in turn, for as long as they are quick and succeed. The rest are left to the agent."""
        line, deadline = deque(jobs), time.monotonic() + _LINE_SECONDS
        reports: list[str] = []

        def break_line() -> None:
            self._supervisor.on_slow = None
            self._tell(f'{{"news":[{",".join(reports)}]}}')
            line.clear()
            reports.clear()

        self._supervisor.on_slow = break_line if len(jobs) > 1 else None
        self._journal.make_room()
        while line:
            job, order = line.popleft()
            order["outcome"]["started"] = round(time.time(), 4)
            self._journal.begin(order["attempt"])
            report = Attempt(Job.from_json(job), order, self._premises).run()
            if "service" not in job:
                self._premises.vacate()
            reports.append(self._journal.finish(report))
            if report["state"] != DONE or time.monotonic() > deadline or not self._connected:
                break
        self._supervisor.on_slow = None
        return f'{{"reports":[{",".join(reports)}]}}'

    def _recover(self, job: Message, order: Order, notes: Notes) -> str:
        rebooted = notes.get("boot") != processes.boot_id()
        reason = "the machine restarted while it ran" if rebooted else "its keeper process was killed"
        return to_json(Attempt(Job.from_json(job), order, self._premises).recover(notes, reason))

    def _review(self, job: Message, situation: Message) -> str:
        from tui_bench.agent.resume.decision import Situation, decide

        reviewed = Job.from_json(job)
        decision = decide(reviewed, Situation(**situation))
        if decision.state == KEPT and decision.success:
            for name in reviewed.outputs:
                with contextlib.suppress(OSError):  # Results in a read-only folder can be kept too.
                    Output(reviewed, name).write_receipt(receipt_for(decision.success))
        return to_json(decision._asdict())

    def _preview(self, **plan: Any) -> str:
        from tui_bench.agent.queue.dry_run import preview

        return to_json({"jobs": preview(**plan)})


def main(agent: str, journal: str) -> None:
    """Both arguments are descriptors that the agent has opened."""
    for file in (agent, journal):
        os.set_inheritable(int(file), False)
    reset_signals()
    Keeper(socket.socket(fileno=int(agent)), Journal(int(journal))).serve()
