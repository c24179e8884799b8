"""A way to reach one host's agent."""

from typing import Protocol

from tui_bench.core.context import Context


class Stream(Protocol):
    """As a socket behaves."""

    def sendall(self, data: bytes, /) -> None: ...

    def recv(self, size: int, /) -> bytes: ...

    def close(self) -> None: ...


class Transport(Protocol):
    def prepare(self) -> None:
        """Begin the slow part of `open`, without waiting for it."""

    def open(self) -> Stream:
        """A byte stream to the agent, which is started if need be. Raises HostError."""

    def context(self) -> Context:
        """What jobs queued from here inherit."""

    def home(self) -> str: ...

    def python(self) -> str: ...

    def default_workdir(self) -> str: ...
