"""Entries in a queue that only stand for a job on another host: placeholders, and jobs that have moved."""

from __future__ import annotations

from tui_bench.agent.outcome import FAILED
from tui_bench.agent.views import JobView

PLACEHOLDER = "# runs on another host"  # its command
ELSEWHERE = "elsewhere: "  # the start of a reason
MOVED = f"{ELSEWHERE}moved to "


def stands_in(job: JobView) -> bool:
    """A placeholder whose outputs could not be carried is this host's own failure."""
    return bool(
        job["reason"].startswith(ELSEWHERE) or (job["command"] == PLACEHOLDER and job["state"] != FAILED)
    )


def was_moved(job: JobView) -> bool:
    return bool(job["reason"].startswith(MOVED))
