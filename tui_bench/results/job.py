"""A job's result as JSON gives it. A saved report may lack any field but `id`, `step` and `state`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from tui_bench.core.interval import deviation
from tui_bench.core.outcome import SUCCEEDED
from tui_bench.core.plan import Scalar

JobResult = Mapping[str, Any]
Measured = Mapping[str, Any]  # one of its `metrics`

SPOILED = "spoiled"  # stands for the state of a job that succeeded on a disturbed GPU


def doubt(job: JobResult) -> str:
    """Why the job's figures are missing or in doubt, in a word; empty when they are sound."""
    state: str = job["state"]
    if state in SUCCEEDED:
        return SPOILED if job.get("spoiled") else ""
    return state


def standing(job: JobResult) -> str:
    return doubt(job) or job["state"]


def name_of(job: JobResult, with_host: bool) -> str:
    return f"{job['id']} on {job.get('host')}" if with_host else str(job["id"])


def on_several_hosts(jobs: Iterable[JobResult]) -> bool:
    return len({job.get("host") for job in jobs}) > 1


def axis_value(job: JobResult, axis: str) -> str:
    return spelled((job.get("params") or {}).get(axis))


def metrics_of(job: JobResult) -> list[Measured]:
    """What a failed job printed is no result."""
    return (job.get("metrics") or []) if job["state"] in SUCCEEDED else []


def finite(value: object) -> float | None:
    return value if isinstance(value, (int, float)) and math.isfinite(value) else None


def samples_of(metric: Measured) -> list[float]:
    return [sample for sample in metric.get("samples") or () if finite(sample) is not None]


def spread_of(metric: Measured) -> float | None:
    """The standard deviation: as stated, else of the samples."""
    stated = finite(metric.get("stddev"))
    return deviation(samples_of(metric)) if stated is None else stated


def spelled(value: Scalar | None) -> str:
    """An axis's or a label's value as a profile writes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)
