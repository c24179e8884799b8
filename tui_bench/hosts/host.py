"""A host's queue. Every request is safe to repeat, so a lost agent or link is simply reached again."""

import io
import os
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tui_bench.core.errors import HostError
from tui_bench.core.protocol import Message
from tui_bench.hosts.access import CONNECTED, UNREACHABLE, LinkState, UnreachableError
from tui_bench.hosts.connection import Connection, dump
from tui_bench.hosts.local import LocalTransport, local_transport
from tui_bench.hosts.transport import Transport

if TYPE_CHECKING:
    from tui_bench.agent.queue.run import Options
    from tui_bench.core.plan import Job, Plan
    from tui_bench.profile import Choices, Profile

LOCAL = "local"
SPREAD_RUN = "s"  # starts the id of a run that --spread made

_TRIES = 6
_PIECES_AHEAD = 2
_BLIP_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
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
    """For one thread at a time. All that have the same name share one SSH channel and one `link`.

    `patient` says what a request does while the host is unreachable. True: it tries for ever, with
    back-off. False: it raises UnreachableError at once. None: first contact fails at once, a later drop
    is given some seconds to pass, and once the host is being followed it is as for True.
    Other faults, such as a refused login or a changed host key, always raise HostError.
    """

    def __init__(
        self, name: str, transport: Transport, link: LinkState | None = None, patient: bool | None = None
    ) -> None:
        self.name = name
        self.transport = transport
        self.link = link or LinkState(name)
        self.patient = patient
        self._connection: Connection | None = None
        self._created = time.monotonic()
        self._was_reached = False
        self._log_position: tuple[str, int] | None = None  # if the last request read a log, where it ended
        self._abandoned = threading.Event()

    @property
    def is_local(self) -> bool:
        return isinstance(self.transport, LocalTransport)

    def twin(self, patient: bool | None = None) -> "Host":
        """The same host, for another thread."""
        return Host(self.name, LocalTransport() if self.is_local else self.transport, self.link, patient)

    def request(self, op: str, body: bytes = b"", **arguments: Any) -> tuple[Message, bytes]:
        if self.patient is None and arguments.get("linger"):
            self.patient = True
        pause, waited, self._log_position = _FIRST_PAUSE, 0.0, None
        while True:
            began = time.monotonic()
            try:
                reply = self._exchange({"op": op, **arguments}, body)
            except UnreachableError as error:
                self.close()
                if self._was_reached or self.patient is not None:
                    self.link.note(UNREACHABLE, str(error))
                waited += time.monotonic() - began + pause
                is_blip = self.patient is None and self._was_reached and waited < _BLIP_SECONDS
                if not (self.patient or is_blip) or self._abandoned.wait(pause):
                    raise
                pause = min(pause * 2, _LONGEST_PAUSE)
            else:
                self._was_reached = True
                self.link.note(CONNECTED)
                return reply

    def abandon(self) -> None:
        """From any thread: a request that waits for the host to come back raises instead."""
        self._abandoned.set()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def submit(
        self, plan: "Plan", options: "Options", *, alone: bool = False, run_id: str | None = None
    ) -> tuple[str, bool]:
        """The run's id, and whether it was there already. A run queued `alone` never attaches to its like."""
        age = time.monotonic() - self._created
        reply, _ = self._send_plan(
            "queue.submit", plan, options, id=run_id or new_run_id(), age=age, alone=alone
        )
        return reply["run"], reply["attached"]

    def preview(self, plan: "Plan", options: "Options") -> list[Forecast]:
        return [Forecast(*job) for job in self._send_plan("planning.preview", plan, options)[0]["jobs"]]

    def runs(self) -> list[Message]:
        """Oldest first."""
        return list(self.request("watching.runs")[0]["runs"])

    def read_log(self, name: str, offset: int, most: int = 1 << 20) -> LogPiece:
        """A negative offset counts from the end."""
        goes_on = self._log_position == (name, offset)
        reply, data = self.request("watching.log", name=name, offset=offset, most=most)
        self._log_position = name, offset + most
        if goes_on and self._connection and not self.is_local:  # Keep the link full while the caller works.
            for later in range(offset + most, reply["size"] - most, most)[:_PIECES_AHEAD]:
                self._connection.send_ahead(
                    {"op": "watching.log", "name": name, "offset": later, "most": most}
                )
        return LogPiece(reply["start"], data, reply["size"])

    def read_logs(self, ranges: Sequence[tuple[str, int, int]]) -> list[LogPiece]:
        """`read_log` for each (name, offset, most), in one round trip."""
        reply, data = self.request("transfer.logs", ranges=ranges)
        pieces, at = [], 0
        for size, start, length in reply["pieces"]:
            pieces.append(LogPiece(start, data[at : at + length], size))
            at += length
        return pieces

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

    def _exchange(self, message: Message, body: bytes) -> tuple[Message, bytes]:
        for attempt in range(_TRIES):
            try:
                self._connection = self._connection or Connection(self.transport.open())
                return self._connection.request(message, body)
            except ConnectionError as error:
                self.close()
                cause = error
                time.sleep(0.02 * attempt**2)
        raise HostError(
            f"the agent on {self.name} keeps stopping: {cause}. See agent.log in its state folder."
        )

    def _send_plan(self, op: str, plan: "Plan", options: "Options", **more: Any) -> tuple[Message, bytes]:
        header = {name: value for name, value in plan._asdict().items() if name != "jobs"}
        context = self.transport.context()
        return self.request(op, _lines(plan.jobs), plan=header, context=context, options=options, **more)


def _lines(jobs: Sequence["Job"]) -> bytes:
    body = io.BytesIO()  # Not a list to join: each result of orjson keeps a kilobyte.
    for job in jobs:
        body.write(dump(job.to_json()) + b"\n")
    return body.getvalue()


def new_run_id(kind: str = "r") -> str:
    return kind + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(6))


def sweep_of(run_id: str) -> str:
    """What the ids of one command's runs have in common, on every host."""
    return run_id.partition("-")[0]


def open_host(
    name: str | None,
    profile: "Profile | None" = None,
    choices: "Choices | None" = None,
    *,
    patient: bool | None = None,
) -> Host:
    """Nothing is reached until the first request. With no name, it is the profile's `host`, or else local."""
    if name != LOCAL:
        from tui_bench.hosts.directory import look_up

        if found := look_up(name, profile, choices):
            return Host(found.link.host, found, found.link, patient)
    return Host(LOCAL, local_transport(), None, patient)


def open_hosts(names: Sequence[str], profile: "Profile | None" = None) -> dict[str, Host]:
    """Each host by its name. With no names, the one that `open_host` takes for none."""
    hosts = [open_host(name, profile) for name in names] or [open_host(None, profile)]
    return {host.name: host for host in hosts}
