"""Runs one command to its end, and leaves none of its processes behind."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tui_bench.agent import processes
from tui_bench.agent.processes import MARKER, Process
from tui_bench.agent.streams import Streams, Tap
from tui_bench.agent.usage import Usage

GRACE_SECONDS = 5.0  # from TERM to KILL
_STRAGGLER_SECONDS = 0.5  # lets the `tee` of `> >(tee file)` finish after the shell has
_FIRST_SAMPLE_SECONDS = 0.02
_SAMPLE_SECONDS = 1.0


@dataclass
class Ending:
    status: int  # as `wait` gives it
    seconds: float
    usage: Usage
    timed_out: bool
    stopped: bool


class Supervisor:
    """One to a keeper. `listen` is called when `control` can be read, and says if it is still open."""

    def __init__(self, control: int, listen: Callable[[], bool]) -> None:
        self.stop_requests = 0
        self._listen = listen
        self._control = control
        self._is_subreaper = processes.become_subreaper()
        self._no_input = os.open(os.devnull, os.O_RDONLY)
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        self._poll = select.poll()
        self._poll.register(self._woken, select.POLLIN)
        self._poll.register(control, select.POLLIN)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self.request_stop)

        self._taps: dict[int, Tap] = {}
        self._leader = 0
        self._born: float | None = None
        self._marker = ""
        self._status: int | None = None
        self._ended_at = 0.0
        self._has_children = False
        self._usage = Usage()

    def request_stop(self, *_signal: Any) -> None:
        """The first request ends the command gently, and a second at once."""
        self.stop_requests += 1

    def run(
        self,
        arguments: Sequence[str],
        env: Mapping[str, str],
        streams: Streams,
        timeout: float,
        on_start: Callable[[int, float | None], None],
    ) -> Ending:
        """`on_start` is given the session that the command leads, and when its leader was born."""
        earlier_requests = self.stop_requests
        self._status, self._usage, self._marker = None, Usage(), env[MARKER]
        started = time.monotonic()
        self._leader = self._spawn(arguments, env, streams)
        leader = processes.inspect(self._leader, dead_too=True)
        self._born = leader.born if leader else None
        self._taps = {tap.source: tap for tap in streams.taps}
        for source in self._taps:
            self._poll.register(source, select.POLLIN)
        try:
            on_start(self._leader, self._born)
            self._watch(started, started + (timeout or float("inf")), earlier_requests)
            interrupted = self._status is None
            stopped = interrupted and self.stop_requests > earlier_requests
        finally:
            self._end_tree(earlier_requests)
            for source in self._taps:
                self._poll.unregister(source)
            self._taps = {}
        seconds = (time.monotonic() if self._status is None else self._ended_at) - started
        return Ending(self._status or 0, seconds, self._usage, interrupted and not stopped, stopped)

    def _spawn(self, arguments: Sequence[str], env: Mapping[str, str], streams: Streams) -> int:
        actions: list[tuple[Any, ...]] = [
            (os.POSIX_SPAWN_DUP2, self._no_input, 0),
            (os.POSIX_SPAWN_DUP2, streams.stdout, 1),
            (os.POSIX_SPAWN_DUP2, streams.stderr, 2),
        ]
        if streams.tty:  # A session's leader takes control of the first terminal that it opens by name.
            actions[1] = (os.POSIX_SPAWN_OPEN, 1, os.ttyname(streams.stdout), os.O_RDWR, 0)
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        try:
            return os.posix_spawn(
                arguments[0],
                list(arguments),
                env,
                file_actions=actions,
                setsid=True,
                setsigdef=ignored_by_python,
            )
        except NotImplementedError:  # Python was built against a C library with no POSIX_SPAWN_SETSID.
            return _fork_and_execute(arguments, env, actions, ignored_by_python)

    def _watch(self, started: float, deadline: float, earlier_requests: int) -> None:
        next_sample = started + _FIRST_SAMPLE_SECONDS
        while self._status is None and self.stop_requests == earlier_requests:
            now = time.monotonic()
            if now >= deadline:
                return
            if now >= next_sample:
                self._usage.sampled(processes.descendants())
                next_sample = now + min(now - started, _SAMPLE_SECONDS)
            self._wait(min(deadline, next_sample) - now)

    def _end_tree(self, earlier_requests: int) -> None:
        if self._status is not None and self._wait_for_tree(_STRAGGLER_SECONDS, earlier_requests):
            return
        self._signal_tree(signal.SIGTERM)
        self._signal_tree(signal.SIGCONT)
        if self._wait_for_tree(GRACE_SECONDS, earlier_requests + 1):
            return
        # What cannot be signalled, such as a child of sudo, would be waited for without end.
        while self._signal_tree(signal.SIGKILL) and not self._wait_for_tree(0.05, float("inf")):
            pass
        self._reap()

    def _wait_for_tree(self, seconds: float, patience: float) -> bool:
        """Whether the whole tree went in time, and before there were more stop requests than `patience`."""
        deadline = time.monotonic() + seconds
        while self._status is None or self._has_children or (not self._is_subreaper and self._tree()):
            left = deadline - time.monotonic()
            if left <= 0 or self.stop_requests > patience:
                return False
            self._wait(min(left, 0.05))
        return True

    def _tree(self) -> list[Process]:
        if self._is_subreaper:
            return processes.descendants()
        return processes.strays(self._marker, self._leader, self._born)

    def _signal_tree(self, number: int) -> bool:
        reached = processes.send(self._tree(), number)
        if not reached and not processes.HAS_PROC:
            with contextlib.suppress(OSError):
                os.killpg(self._leader, number)
                return True
        return reached > 0

    def _wait(self, seconds: float) -> None:
        for file, _ in self._poll.poll(max(seconds, 0) * 1000):
            if file == self._woken:
                os.read(file, 4096)
                self._reap()
            elif file == self._control:
                if not self._listen():
                    self._poll.unregister(file)
            elif self._taps[file].copy() is None:
                self._poll.unregister(self._taps.pop(file).source)

    def _reap(self) -> None:
        while True:
            try:
                pid, status, used = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self._has_children = False
                return
            if pid == 0:
                self._has_children = True
                return
            if pid == self._leader:
                self._status, self._ended_at = status, time.monotonic()
            self._usage.reaped(used)


def _fork_and_execute(
    arguments: Sequence[str], env: Mapping[str, str], actions: list[tuple[Any, ...]], signals: Sequence[int]
) -> int:
    pid = os.fork()
    if pid:
        return pid
    try:
        os.setsid()
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        for target, action in enumerate(actions):
            os.dup2(action[1] if action[0] == os.POSIX_SPAWN_DUP2 else os.open(*action[2:]), target)
        os.execve(arguments[0], list(arguments), env)
    except OSError as error:
        os.write(2, f"could not start {arguments[0]}: {error.strerror}\n".encode())
    finally:
        os._exit(126)
