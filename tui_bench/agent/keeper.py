"""A keeper: the process that owns one running job at a time, and outlives the agent.

It also does the agent's slow reading, such as hashing and parsing, which must not hold up the queue.
"""

from __future__ import annotations

import contextlib
import os
import socket
from collections import deque
from collections.abc import Mapping
from typing import Any

from tui_bench.agent import processes
from tui_bench.agent.attempt import DURABLE_SECONDS, Attempt, Order
from tui_bench.agent.context import apply_settings, reset_signals
from tui_bench.agent.journal import Journal
from tui_bench.agent.outcome import KEPT
from tui_bench.agent.outputs import Output, receipt_for
from tui_bench.agent.plan import Job
from tui_bench.agent.protocol import FrameReader, Message, decode, encode
from tui_bench.agent.resume import Situation, decide
from tui_bench.agent.supervisor import Supervisor


class Keeper:
    def __init__(self, agent: socket.socket, journal: Journal) -> None:
        self._agent = agent
        self._journal = journal
        self._reader = FrameReader()
        self._inbox: deque[Message] = deque()
        self._supervisor = Supervisor(agent.fileno(), self._listen)
        self._boot = processes.boot_id()
        self._env: Mapping[str, str] = {}
        self._refused_settings: list[str] | None = None

    def serve(self) -> None:
        """Returns once the agent has gone and the work in hand is finished."""
        while self._inbox or self._listen():
            if self._inbox:
                message = self._inbox.popleft()
                reply = getattr(self, f"_{message.pop('op')}")(**message)
                if reply is not None:
                    with contextlib.suppress(OSError):
                        self._agent.sendall(encode(reply))

    def _listen(self) -> bool:
        try:
            data = self._agent.recv(1 << 16)
        except OSError:
            return False
        self._reader.feed(data)
        for head, _ in self._reader:
            message = decode(head)
            if message["op"] == "stop":
                self._supervisor.request_stop()
            else:
                self._supervisor.stop_requests = 0  # Any so far came too late for the work before.
                self._inbox.append(message)
        return bool(data)

    def _context(self, env: Mapping[str, str], settings: Any) -> None:
        self._env = env
        if self._refused_settings is None:
            self._refused_settings = apply_settings(settings)

    def _run(self, job: Message, order: Message, notes: Any = None) -> Mapping[str, Any]:
        """With the `notes` of a keeper that died, clears up after its attempt instead of running one."""
        given = Order(**order)
        if self._refused_settings:
            given.outcome["warnings"] = [*given.outcome.get("warnings", ()), *self._refused_settings]
        attempt = Attempt(Job.from_json(job), given, self._env, self._supervisor, self._journal)
        self._journal.begin(given.attempt, {"keeper": os.getpid(), "boot": self._boot})
        report = attempt.run() if notes is None else attempt.recover(notes)
        os.chdir("/")
        with contextlib.suppress(OSError):  # On a full disk the agent can still be told.
            self._journal.note({"report": report}, report["outcome"].get("seconds", 0) > DURABLE_SECONDS)
        return report

    def _review(self, job: Message, situation: Message) -> Mapping[str, Any]:
        reviewed = Job.from_json(job)
        decision = decide(reviewed, Situation(**situation))
        if decision.state == KEPT and decision.success:
            for name in reviewed.outputs:
                with contextlib.suppress(OSError):  # Results in a read-only folder can be kept too.
                    Output(reviewed, name).write_receipt(receipt_for(decision.success))
        return vars(decision)

    def _preview(self, **plan: Any) -> Mapping[str, Any]:
        from tui_bench.agent.preview import preview

        return {"jobs": preview(**plan)}


def main(agent: str, journal: str) -> None:
    """Both arguments are descriptors that the agent has opened."""
    for file in (agent, journal):
        os.set_inheritable(int(file), False)
    reset_signals()
    Keeper(socket.socket(fileno=int(agent)), Journal(int(journal))).serve()
