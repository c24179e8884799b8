"""Entries in a queue that only stand for a job on another host: placeholders, and jobs that have moved."""

from __future__ import annotations

from tui_bench.core.outcome import FAILED
from tui_bench.core.record import JobView

PLACEHOLDER = "# runs on another host"  # its command
ELSEWHERE = "elsewhere: "  # the start of a reason
_MOVED = f"{ELSEWHERE}moved to "


def stands_in(job: JobView) -> bool:
    """A placeholder whose outputs could not be carried is this host's own failure."""
    return bool(
        job["reason"].startswith(ELSEWHERE) or (job["command"] == PLACEHOLDER and job["state"] != FAILED)
    )


def was_moved(job: JobView) -> bool:
    return bool(job["reason"].startswith(_MOVED))


def moved_to(host: str, run_id: str) -> str:
    return f"{_MOVED}{host}, run {run_id}"


def destination_of(job: JobView) -> tuple[str, str]:
    """The host and the run that a job has moved to."""
    host, _, run_id = job["reason"][len(_MOVED) :].rpartition(", run ")
    return host, run_id
