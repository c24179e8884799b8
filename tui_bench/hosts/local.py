"""This machine, reached without SSH."""

import contextlib
import os
import socket
import sys
from typing import TYPE_CHECKING

from tui_bench.agent import start
from tui_bench.agent.system.state_folder import StateFolder, is_outdated, state_home
from tui_bench.core.context import Context, current_context
from tui_bench.core.errors import HostError, UserError

if TYPE_CHECKING:
    import subprocess


class LocalTransport:
    def __init__(self) -> None:
        self._folder = StateFolder.create(state_home(os.environ))
        self._stream: socket.socket | None = None
        self._starter: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        if self._stream is None and self._starter is None:
            self._stream = self._folder.connect()
            if self._stream is None:
                self._starter = self._start_agent()

    def open(self) -> socket.socket:
        self.prepare()
        stream, starter, self._stream, self._starter = self._stream, self._starter, None, None
        if stream and is_outdated(stream):  # Ours takes over from it.
            stream.close()
            starter = self._start_agent()
        if starter:
            said = starter.communicate()[0].decode(errors="replace").strip()
            if starter.returncode:
                raise HostError(said or f"the agent exited with {starter.returncode} as it started")
            stream = self._folder.connect()
        if stream is None:
            raise ConnectionError("the agent left as it was being reached")
        return stream

    def context(self) -> Context:
        return current_context()

    def home(self) -> str:
        return os.path.expanduser("~")

    def python(self) -> str:
        return sys.executable

    def default_workdir(self) -> str:
        try:
            return os.getcwd()
        except FileNotFoundError:
            raise UserError("the current folder has been removed. Change to one that exists.") from None

    def _start_agent(self) -> "subprocess.Popen[bytes]":
        import subprocess

        from tui_bench.hosts.bundle import install

        try:
            script = install(self._folder.code)
        except OSError as error:
            raise HostError(f"cannot copy the agent to {self._folder.code}: {error.strerror}") from error
        return subprocess.Popen(
            start.command("agent", self._folder.path, script=script),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


_started_early: list[LocalTransport] = []


def start_early() -> None:
    with contextlib.suppress(UserError):  # It comes again when the host is opened.
        transport = LocalTransport()
        transport.prepare()
        _started_early.append(transport)


def local_transport() -> LocalTransport:
    return _started_early.pop() if _started_early else LocalTransport()
