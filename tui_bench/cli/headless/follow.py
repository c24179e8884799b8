"""Follows a run to its end, telling a printer what happens."""

import signal
from collections.abc import Iterable
from typing import Any

from tui_bench.agent.outcome import RUNNING, UNFINISHED
from tui_bench.agent.views import JobView
from tui_bench.cli.exit_code import INTERRUPTED, exit_code_of
from tui_bench.cli.headless.log_lines import LogLines
from tui_bench.cli.headless.printer import Printer
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror

_TICK_SECONDS = 0.1
_RECENT_BYTES = 4096


class Interrupts:
    """Counts Ctrl-C instead of raising, which could cut a request in half."""

    def __init__(self) -> None:
        self.count = 0
        signal.signal(signal.SIGINT, self._note)

    def _note(self, *_signal: Any) -> None:
        self.count += 1
        if self.count > 2:
            raise KeyboardInterrupt


class _Follower:
    def __init__(self, host: Host, printer: Printer, interrupts: Interrupts) -> None:
        self._host = host
        self._printer = printer
        self._interrupts = interrupts
        self._attempts: dict[int, int] = {}  # the last one seen of each job
        self._logs: dict[int, LogLines] = {}

    def catch_up(self, jobs: Iterable[JobView]) -> None:
        """Show a run that was under way before we came, without the logs of what is over."""
        for job in jobs:
            self._attempts[job["position"]] = job["attempts"]
            if job["state"] == RUNNING:
                self._start(job, max(0, (job["log_bytes"] or 0) - _RECENT_BYTES))
            elif job["state"] not in UNFINISHED:
                self._printer.ended(job)

    def show(self, changed: Iterable[JobView]) -> None:
        for job in changed:
            position = job["position"]
            if job["attempts"] > self._attempts.get(position, 0):
                self._attempts[position] = job["attempts"]
                self._close_log(job)
                if job["log"]:
                    self._start(job, 0)
            if job["state"] != RUNNING:
                self._close_log(job)
            if job["state"] not in UNFINISHED:
                self._printer.ended(job)

    def show_logs(self, running: Iterable[JobView]) -> dict[str, str]:
        """Returns each job's unfinished last line."""
        partial = {}
        for job in running:
            log = self._logs.get(job["position"])
            if log:
                if job["log_bytes"] != log.offset:
                    self._printer.logged(job, log.read())
                partial[job["id"]] = log.partial
        return partial

    def _start(self, job: JobView, offset: int) -> None:
        self._printer.started(job)
        if self._printer.shows_logs:
            self._logs[job["position"]] = LogLines(self._host, job["log"], offset, self._printer.skips_floods)

    def _close_log(self, job: JobView) -> None:
        log = self._logs.pop(job["position"], None)
        if log is None or (log.name == job["log"] and job["log_bytes"] == 0):
            return
        while not log.at_end_after(lambda lines: self._printer.logged(job, lines)):
            log.skips_floods |= self._interrupts.count > 0


def follow(host: Host, run_id: str, attached: bool, printer: Printer, interrupts: Interrupts) -> int:
    """Returns the command's exit code."""
    mirror = Mirror(host, [run_id])
    follower = _Follower(host, printer, interrupts)
    changed = mirror.update()
    printer.begin(mirror.runs[run_id], len(changed), attached)
    (follower.catch_up if attached else follower.show)(changed)
    cancelled = 0
    try:
        while not mirror.finished:
            printer.tick(mirror, follower.show_logs(mirror.running))
            if interrupts.count > cancelled:
                cancelled = interrupts.count
                printer.notice("Cancelling. Ctrl-C again kills at once." if cancelled == 1 else "Killing.")
                host.cancel(run_id)
            follower.show(mirror.update(_TICK_SECONDS))
    finally:
        printer.close()
    jobs = mirror.jobs()
    code = INTERRUPTED if cancelled else exit_code_of(jobs, mirror.runs.values())
    printer.finish(mirror.runs[run_id], jobs, code)
    return code
