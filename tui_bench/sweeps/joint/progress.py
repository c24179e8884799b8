"""How a joint sweep stands on all its hosts."""

import threading
import time
from collections.abc import Iterable

from tui_bench.core.outcome import FAILED, QUEUED, UNFINISHED
from tui_bench.core.record import JobView
from tui_bench.core.stand_ins import destination_of, stands_in, was_moved

_ARRIVAL_SECONDS = 10  # for a run that work has moved to; its client may have died before queuing it


class Board:
    """What the stewards, a thread each, know together. Hold `lock` to read or write it."""

    def __init__(self, fail_fast: bool) -> None:
        self.lock = threading.Lock()
        self.fail_fast = fail_fast
        self.ended: dict[str, dict[str, JobView]] = {}  # by job id, then host
        self.queued: dict[str, dict[str, JobView]] = {}  # not yet started; by host, then job id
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

    def post(self, host: str, changed: Iterable[JobView]) -> None:
        for job in changed:
            self.queued[host].pop(job["id"], None)
            if was_moved(job):
                taker, run_id = destination_of(job)
                self.expected.get(taker, {})[run_id] = time.monotonic() + _ARRIVAL_SECONDS
            if stands_in(job):
                continue
            if job["state"] not in UNFINISHED:
                self.ended.setdefault(job["id"], {})[host] = dict(job)
                self.has_failure |= job["state"] == FAILED and not job["tolerated"]
            elif job["state"] == QUEUED and not job["attempts"]:
                self.queued[host][job["id"]] = job
