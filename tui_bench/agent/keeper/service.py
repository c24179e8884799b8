"""A keeper's service: a server that is up while its jobs run. It has a small keeper of its own."""

from __future__ import annotations

import contextlib
import os
import re
import select
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence

from tui_bench.agent import start
from tui_bench.agent.keeper.ending import failure_of, tail_of
from tui_bench.agent.keeper.streams import Streams
from tui_bench.agent.keeper.supervisor import Supervisor
from tui_bench.agent.resume.outputs import create
from tui_bench.agent.system import processes
from tui_bench.agent.system.processes import MARKER, Process
from tui_bench.agent.system.shell import in_shell
from tui_bench.core import plan
from tui_bench.core.context import reset_signals
from tui_bench.core.protocol import decode, to_json
from tui_bench.core.text import excerpt, plain
from tui_bench.core.wording import sentence

READY_SECONDS = 300.0


class ServiceError(Exception):
    """The service did not come up."""


class RunningService:
    def __init__(self, spec: plan.Service, env: Mapping[str, str], log: str, marker: str) -> None:
        self.spec = spec
        self.log = log
        self.port = spec.get("env", {}).get("PORT") or str(_free_port())
        self._marker = marker
        self._ending = ""
        os.makedirs(spec["cwd"], exist_ok=True)
        os.close(create(log))
        self._link, theirs = socket.socketpair()
        with theirs:
            # Leases are the only inheritable descriptors, and the service must hold them too.
            self._process = subprocess.Popen(start.command("service"), stdin=theirs.fileno(), close_fds=False)
        env = {**env, "PWD": spec["cwd"], "PORT": self.port, MARKER: marker}
        self._link.sendall(
            to_json({"command": spec["run"], "cwd": spec["cwd"], "env": env, "log": log}).encode() + b"\n"
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until_ready(self, supervisor: Supervisor) -> None:
        """Returns early when the keeper is asked to stop."""
        limit = self.spec.get("timeout") or READY_SECONDS
        began = time.monotonic()
        while not supervisor.stop_requests:
            ready = self._answers()
            if not self.is_up():
                raise ServiceError(self.describe_end("before it was ready"))
            if ready:
                return
            waited = time.monotonic() - began
            if waited > limit:
                raise ServiceError(
                    f"its service {self.spec['name']} was not ready within {limit:g} s{self._last_line()}"
                )
            supervisor.pause(min(0.02 + waited / 10, 0.5))

    def is_up(self, settle: float = 0) -> bool:
        if not self._ending and select.select([self._link], [], [], settle)[0]:
            with contextlib.suppress(OSError):
                self._ending = self._link.recv(4096).decode()
            self._ending = self._ending or "was lost"
        return not self._ending

    def has_lasted(self) -> bool:
        """A client can notice a server's death, and exit 0, sooner than the news reaches us."""
        # A server that is merely busy may not answer either, but it still listens a second later.
        doubtful = "log" not in self.spec.get("ready", {}) and not self._answers()
        if doubtful and self.is_up(settle=1) and not _accepts(*self._address()):
            self._ending = "stopped listening"
        return self.is_up(settle=0.05)

    def describe_end(self, when: str) -> str:
        return f"its service {self.spec['name']} {self._ending} {when}{self._last_line()}"

    def stop(self) -> None:
        """Returns once its whole tree has gone."""
        self._link.close()
        self._process.wait()
        processes.end_strays(self._marker)  # Its keeper may have been killed first.

    def _answers(self) -> bool:
        ready = self.spec.get("ready", {})
        if "log" in ready:
            from tui_bench.agent.metrics.extraction import InvalidError, read_result, time_limit

            try:
                with time_limit():
                    return bool(re.search(ready["log"], plain(read_result(self.log)), re.MULTILINE))
            except InvalidError as error:
                raise ServiceError(f"the `ready` of its service {self.spec['name']}: {error}") from error
        return _accepts(*self._address()) and ("http" not in ready or _serves(self._url()))

    def _url(self) -> str:
        url = self._with_port(self.spec["ready"]["http"])
        if url.startswith("/"):
            return f"http://127.0.0.1:{self.port}{url}"
        return url if "://" in url else f"http://{url}"

    def _address(self) -> tuple[str, int]:
        from urllib.parse import urlsplit

        ready = self.spec.get("ready", {})
        port = ready.get("port", "true")
        written = self.port if port == "true" else self._with_port(port)
        try:
            url = urlsplit(self._url() if "http" in ready else f"//localhost:{written}")
            return url.hostname or "localhost", url.port or (443 if url.scheme == "https" else 80)
        except ValueError as error:
            raise ServiceError(f"the `ready` of its service {self.spec['name']}: {error}") from error

    def _with_port(self, text: str) -> str:
        return text.replace("${PORT}", self.port).replace("$PORT", self.port)

    def _last_line(self) -> str:
        line = excerpt(plain(tail_of(self.log)).strip().rpartition("\n")[2])
        return line and f"; its last line: {line}"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _accepts(host: str, port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=2) as connection:
        # With nobody listening, a connection from a port to itself succeeds.
        return bool(connection.getsockname() != connection.getpeername())
    return False


def _serves(url: str) -> bool:
    import http.client
    import urllib.request

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException), direct.open(url, timeout=2):
        return True
    return False


class _Unobserved:
    def started(self, session: int, born: float) -> None:
        pass

    def looked(self, seconds: float, tree: Sequence[Process]) -> bool:
        return True


def main() -> None:
    """The service's own keeper. It ends the service when its link closes, or says how the service ended."""
    reset_signals()
    link = socket.socket(fileno=0)
    with link.makefile("rb") as lines:
        order = decode(lines.readline() or b"{}")
    if not order:
        return

    def closed() -> bool:
        supervisor.request_stop()
        return False

    supervisor = Supervisor(0, closed)
    os.chdir(order["cwd"])
    streams = Streams(os.open(order["log"], os.O_WRONLY | os.O_APPEND))
    launch = in_shell(order["env"], "-c", order["command"])
    failure = failure_of(supervisor.run([launch], order["env"], streams, 0, _Unobserved()), 0)
    how = f"{'was ' * (failure['cause'] == 'signal')}{sentence(failure['reason'])}" if failure else "exited"
    with contextlib.suppress(OSError):
        link.sendall(how.encode())
