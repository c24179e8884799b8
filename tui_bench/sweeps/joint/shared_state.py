"""How a joint sweep stands on all its hosts."""

import threading
import time
from collections.abc import Iterable

from tui_bench.core.record import JobRecord
from tui_bench.core.states import FAILED, QUEUED, UNFINISHED

_ARRIVAL_SECONDS = 10  # for a run that work has moved to; its client may have died before queuing it


class SharedState:
    """What the coordinators, a thread each, know together. Hold `lock` to read or write it."""

    def __init__(self, fail_fast: bool) -> None:
        self.lock = threading.Lock()
        self.fail_fast = fail_fast
        self.ended: dict[str, dict[str, JobRecord]] = {}  # by job id, then host
        self.queued: dict[str, dict[str, JobRecord]] = {}  # not yet started; by host, then job id
        self.busy: set[str] = set()  # hosts that have work
        self.occupied: dict[str, bool] = {}  # by host: whether something keeps it from starting a job
        self.expected: dict[str, dict[str, float]] = {}  # by host: runs that work moved to, and until when
        self.fetching: set[str] = set()  # hosts that are taking work from another
        self.stranded: dict[str, str] = {}  # jobs of hosts that cannot be followed any more, and why not
        self.has_failure = False
        self.is_stopped = False
        self.crash: Exception | None = None

    def open(self, hosts: Iterable[str]) -> None:
        self.queued = {host: {} for host in hosts}
        self.expected = {host: {} for host in self.queued}
        self.busy = set(self.queued)

    def is_complete(self) -> bool:
        if self.crash:
            raise self.crash
        with self.lock:
            has_work = self.busy or any(self.expected.values())
            return not self.fetching and (self.is_stopped or not has_work)

    def record(self, host: str, changed: Iterable[JobRecord]) -> None:
        for job in changed:
            if job["moved_to"] or not job["elsewhere"]:  # A placeholder may be on the same host as its job.
                self.queued[host].pop(job["id"], None)
            if to := job["moved_to"]:
                self.expected.get(to["host"], {})[to["run"]] = time.monotonic() + _ARRIVAL_SECONDS
            if job["elsewhere"]:
                continue
            if job["state"] not in UNFINISHED:
                self.ended.setdefault(job["id"], {})[host] = job.copy()
                self.has_failure |= job["state"] == FAILED and not job["tolerated"]
            elif job["state"] == QUEUED and not job["attempts"]:
                self.queued[host][job["id"]] = job
