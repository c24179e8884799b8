"""A way to reach one host's agent."""

import socket
from typing import Protocol

from tui_bench.agent.context import Context


class Transport(Protocol):
    def prepare(self) -> None:
        """Begin the slow part of `open`, without waiting for it."""

    def open(self) -> socket.socket:
        """A byte stream to the agent, which is started if need be. Raises HostError."""

    def context(self) -> Context:
        """What jobs queued from here inherit."""

    def home(self) -> str: ...

    def python(self) -> str: ...

    def default_workdir(self) -> str: ...
