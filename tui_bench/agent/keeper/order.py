"""What the agent asks of a keeper, and what it hears back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict

from tui_bench.core.outcome import Outcome, Success

DURABLE_SECONDS = 1.0  # Syncing costs more than running a shorter job again after a power cut.


class Order(TypedDict, total=False):
    """One attempt at a job."""

    attempt: str  # unique on the machine
    log: str  # absolute
    outcome: Outcome  # so far: why it runs, and warnings
    success: Success  # so far: what it depends on, and the outcome of its earlier repeats
    env: Mapping[str, str]  # the agent's own variables for this job
    warmup: int


class Report(TypedDict, total=False):
    state: str
    outcome: Outcome
    success: Success  # to be remembered; its outcome is this one
