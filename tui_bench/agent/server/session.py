"""One client's connection to the agent."""

from __future__ import annotations

import importlib
import os
import socket
from collections.abc import Callable
from functools import partial

from tui_bench import __version__
from tui_bench.agent.queue.engine import Engine
from tui_bench.agent.system.loop import Channel
from tui_bench.core.errors import UserError
from tui_bench.core.protocol import PROTOCOL, Message


class RetireError(Exception):
    """A client of a higher release has asked this agent to make way."""


class Session:
    def __init__(self, engine: Engine, stream: socket.socket, on_close: Callable[[Session], None]) -> None:
        self.engine = engine
        self.body = b""  # of the request in hand
        self.on_change: Callable[[], None] | None = None  # set by a request that waits for the queue
        self.channel = Channel(engine.loop, stream, self._handle, partial(on_close, self))
        self.channel.send({"protocol": PROTOCOL, "release": __version__, "pid": os.getpid()})

    def reply(self, reply: Message, body: bytes = b"") -> None:
        """Sent once what the request changed has been stored."""
        self.engine.once_stored(partial(self.channel.send, reply, body))

    def reply_from_thread(self, work: Callable[[], Message]) -> None:
        """For work that may block. It must not touch the queue or the store."""

        def guarded() -> Message:
            try:
                return work()
            except (OSError, ValueError, UserError) as error:
                return {"error": str(error)}

        self.engine.loop.in_thread(guarded, self.channel.send)

    def _handle(self, request: Message, body: bytes) -> None:
        op = str(request.pop("op", ""))
        if op == "retire":
            raise RetireError
        module, _, name = op.partition(".")
        try:
            handler = getattr(importlib.import_module(f"tui_bench.agent.server.handlers.{module}"), name)
        except (ModuleNotFoundError, AttributeError):
            self.channel.send({"error": f"the agent of release {__version__} has no request '{op}'"})
            return
        self.body = body
        try:
            handler(self, **request)
        except UserError as error:
            self.channel.send({"error": str(error)})
        except (TypeError, LookupError, ValueError) as error:  # One client's request must not end all.
            self.channel.send({"error": f"the agent of release {__version__} cannot take '{op}': {error!r}"})
        self.body = b""
