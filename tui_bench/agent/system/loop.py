"""The agent's event loop: sockets, timers, and results from threads. asyncio would double its start-up."""

from __future__ import annotations

import heapq
import itertools
import os
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tui_bench.core.protocol import FrameReader, Message, decode, encode

_T = TypeVar("_T")


class Loop:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._from_threads: deque[Callable[[], None]] = deque()
        self._woken, self._wake = os.pipe()
        self.on_readable(self._woken, self._take_from_threads)

    def on_readable(self, file: int | socket.socket, callback: Callable[[], None]) -> None:
        self.selector.register(file, selectors.EVENT_READ, lambda _events: callback())

    def later(self, seconds: float, callback: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), callback))

    def in_thread(self, work: Callable[[], _T], then: Callable[[_T], None]) -> None:
        """Do blocking `work`, which must not raise, and hand its result to `then` on the loop."""

        def run() -> None:
            result = work()
            self._from_threads.append(lambda: then(result))
            os.write(self._wake, b".")

        import threading

        threading.Thread(target=run, daemon=True).start()

    def turn(self, block: bool) -> None:
        """Handle what has happened; with `block`, wait until something has."""
        timeout: float | None = 0
        if block:
            # Selectors overflow on very long waits.
            timeout = min(max(0, self._timers[0][0] - time.monotonic()), 3600) if self._timers else None
        for key, events in self.selector.select(timeout):
            key.data(events)
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()

    def _take_from_threads(self) -> None:
        os.read(self._woken, 4096)
        while self._from_threads:
            self._from_threads.popleft()()


class Channel:
    """Frames over a socket. It never blocks, so a slow peer holds up nobody else."""

    def __init__(
        self,
        loop: Loop,
        stream: socket.socket,
        on_frame: Callable[[Message, bytes], None],
        on_close: Callable[[], None],
    ) -> None:
        self.closed = False
        self._selector = loop.selector
        self._stream = stream
        self._on_frame = on_frame
        self._on_close = on_close
        self._reader = FrameReader()
        self._unsent = bytearray()
        self._wanted = selectors.EVENT_READ
        stream.setblocking(False)
        self._selector.register(stream, self._wanted, self._ready)

    def send(self, message: Mapping[str, Any], body: bytes = b"") -> None:
        if not self.closed:
            self._unsent += encode(message, body)
            self._write()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._selector.unregister(self._stream)
            self._stream.close()
            self._on_close()

    def _ready(self, events: int) -> None:
        if events & selectors.EVENT_WRITE and not self.closed:
            self._write()
        if events & selectors.EVENT_READ and not self.closed:
            self._read()

    def _read(self) -> None:
        try:
            data = self._stream.recv(1 << 16)
            self._reader.feed(data)
            frames = [(decode(head), body) for head, body in self._reader]
        except BlockingIOError:
            return
        except OSError:
            data, frames = b"", []
        for message, body in frames:
            self._on_frame(message, body)
        if not data:
            self.close()

    def _write(self) -> None:
        # A peer that has gone shows as the end of the stream on the next read.
        try:
            del self._unsent[: self._stream.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        wanted = selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unsent else 0)
        if wanted != self._wanted:
            self._wanted = wanted
            self._selector.modify(self._stream, wanted, self._ready)
