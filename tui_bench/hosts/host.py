"""A host's queue. Every request is safe to repeat, so a lost agent is simply started again."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tui_bench.agent.errors import HostError, UserError
from tui_bench.agent.protocol import Message
from tui_bench.hosts.connection import Connection, dump
from tui_bench.hosts.local import LocalTransport
from tui_bench.hosts.transport import Transport

if TYPE_CHECKING:
    from tui_bench.agent.plan import Plan
    from tui_bench.agent.run import Options

_TRIES = 6
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


class Forecast(NamedTuple):
    action: str  # run, keep or skip
    reason: str
    seconds: float | None  # how long the job took last time


class LogPiece(NamedTuple):
    start: int
    data: bytes
    size: int  # of the whole log


class Host:
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self.transport = transport
        self._connection: Connection | None = None
        self._created = time.monotonic()

    def request(self, op: str, body: bytes = b"", **arguments: Any) -> tuple[Message, bytes]:
        for attempt in range(_TRIES):
            try:
                self._connection = self._connection or Connection(self.transport.open())
                return self._connection.request({"op": op, **arguments}, body)
            except ConnectionError as error:
                self.close()
                cause = error
                time.sleep(0.02 * attempt**2)
        raise HostError(
            f"the agent on {self.name} keeps stopping: {cause}. See agent.log in its state folder."
        )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def submit(self, plan: "Plan", options: "Options", *, alone: bool = False) -> tuple[str, bool]:
        """The run's id, and whether it was there already. A run queued `alone` never attaches to its like."""
        run_id = "r" + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(6))
        age = time.monotonic() - self._created
        reply, _ = self._send_plan("queue.submit", plan, options, id=run_id, age=age, alone=alone)
        return reply["run"], reply["attached"]

    def preview(self, plan: "Plan", options: "Options") -> list[Forecast]:
        return [Forecast(*job) for job in self._send_plan("planning.preview", plan, options)[0]["jobs"]]

    def runs(self) -> list[Message]:
        """Oldest first."""
        return list(self.request("watching.runs")[0]["runs"])

    def read_log(self, name: str, offset: int, most: int = 1 << 20) -> LogPiece:
        """A negative offset counts from the end."""
        reply, data = self.request("watching.log", name=name, offset=offset, most=most)
        return LogPiece(reply["start"], data, reply["size"])

    def attempts(self, run: str, position: int) -> list[Message]:
        """Each has `repeat` (0 for a warm-up), `attempt`, `state` and its outcome's fields. Oldest first."""
        return list(self.request("watching.attempts", run=run, position=position)[0]["attempts"])

    def series(self, log: str) -> dict[str, list[float | None]]:
        """Samples over the time of the attempt that has this log: "seconds", and a list for each reading."""
        return dict(self.request("watching.series", log=log)[0]["series"])

    def gauges(self) -> Message:
        """The host just now: `gpus` with their `holder`, `source`, `driver`, `cpu_pct` and memory in MiB."""
        return self.request("watching.gauges")[0]

    def pause(self, paused: bool) -> None:
        self.request("queue.pause", paused=paused)

    def cancel(self, run: str, positions: Sequence[int] | None = None) -> int:
        """Returns how many were unfinished. Cancelling a running job again kills it at once."""
        return int(self.request("queue.cancel", run=run, positions=positions)[0]["count"])

    def retry(self, run: str, positions: Sequence[int], force: bool = False) -> list[int]:
        """Returns the positions of all that were queued again."""
        return list(self.request("queue.retry", run=run, positions=positions, force=force)[0]["positions"])

    def top(self, run: str, positions: Sequence[int]) -> None:
        self.request("queue.top", run=run, positions=positions)

    def ask(self, question: str, calls: Sequence[Sequence[Any]]) -> list[Any]:
        """One round trip answers the question for each list of arguments."""
        return list(self.request("planning.ask", question=question, calls=calls)[0]["answers"])

    def _send_plan(self, op: str, plan: "Plan", options: "Options", **more: Any) -> tuple[Message, bytes]:
        header = {name: value for name, value in vars(plan).items() if name != "jobs"}
        body = bytearray()
        for job in plan.jobs:
            body += dump(job.to_json()) + b"\n"
        return self.request(
            op, bytes(body[:-1]), plan=header, context=self.transport.context(), options=options, **more
        )


def open_host(name: str | None) -> Host:
    """Nothing is reached until the first request."""
    if name not in (None, "local"):
        raise UserError(f"--host {name}: only 'local' is available.")
    return Host("local", LocalTransport())
