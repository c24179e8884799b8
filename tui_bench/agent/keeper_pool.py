"""The agent's side of its keepers: starting them, reusing them, and adopting those of an earlier agent."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping
from typing import Any

from tui_bench.agent import start
from tui_bench.agent.context import Context
from tui_bench.agent.journal import Notes, read_notes
from tui_bench.agent.loop import Channel, Loop
from tui_bench.agent.protocol import Message

# Called once, with the reply, or with None if the keeper died first.
OnReply = Callable[["Message | None"], None]


class OwnKeeper:
    def __init__(self, pool: KeeperPool, context: Context) -> None:
        self.name = os.urandom(6).hex()
        self.settings = context["settings"]
        self._pool = pool
        self._context: Context | None = None
        self._on_reply: OnReply | None = None
        # Locked here and inherited, so that there is no moment when the keeper lives but looks dead.
        with open(pool.journal_path(self.name), "ab") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            ours, theirs = socket.socketpair()
            with theirs:
                files = (theirs.fileno(), journal.fileno())
                self._process = subprocess.Popen(
                    start.command("keeper", *map(str, files)), pass_fds=files, start_new_session=True
                )
        self._channel = Channel(pool.loop, ours, self._replied, self._died)

    def ask(self, context: Context, request: Mapping[str, Any], on_reply: OnReply) -> None:
        self._on_reply = on_reply
        if context is not self._context:
            self._context = context
            self._channel.send({"op": "context", **context})
        self._channel.send(request)

    def stop(self) -> None:
        self._channel.send({"op": "stop"})

    def _replied(self, reply: Message | None, _body: bytes = b"") -> None:
        on_reply, self._on_reply = self._on_reply, None
        if reply is not None:
            self._pool.idle.append(self)
        if on_reply:
            on_reply(reply)

    def _died(self) -> None:
        with contextlib.suppress(ValueError):
            self._pool.idle.remove(self)
        self._process.kill()
        self._process.wait()
        self._replied(None)


class AdoptedKeeper:
    """An earlier agent's. It exits when its job has ended, which frees the lock on its journal."""

    def __init__(self, pool: KeeperPool, name: str, attempt: str, on_exit: Callable[[], None]) -> None:
        self.name = name
        self._pool = pool
        self._attempt = attempt
        if self._lives():
            pool.loop.in_thread(lambda: self._lives(wait=True), lambda _: on_exit())
        else:
            pool.loop.later(0, on_exit)

    def stop(self) -> None:
        pid = self._pool.notes(self.name, self._attempt).get("keeper")
        if not self._lives():
            return
        if pid is None:  # It has not read its order yet.
            self._pool.loop.later(0.05, self.stop)
            return
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)

    def _lives(self, wait: bool = False) -> bool:
        try:
            with open(self._pool.journal_path(self.name), "rb") as journal:
                fcntl.flock(journal, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


class KeeperPool:
    def __init__(self, loop: Loop, folder: str) -> None:
        self.loop = loop
        self.idle: list[OwnKeeper] = []
        self._folder = folder
        os.makedirs(folder, exist_ok=True)

    def borrow(self, context: Context) -> OwnKeeper:
        """A keeper for one request. It comes back by itself when it has replied."""
        for keeper in reversed(self.idle):
            if keeper.settings == context["settings"]:
                self.idle.remove(keeper)
                return keeper
        return OwnKeeper(self, context)

    def journal_path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def notes(self, name: str, attempt: str) -> Notes:
        return read_notes(self.journal_path(name), attempt)

    def remove_journals(self, but: set[str]) -> None:
        for name in set(os.listdir(self._folder)) - but:
            with contextlib.suppress(OSError):
                os.unlink(self.journal_path(name))
