"""A job as JSON output shows it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from sys import intern
from typing import Any, Dict, TypedDict

from tui_bench.core.metric import Metric
from tui_bench.core.outcome import IN_TURN
from tui_bench.core.plan import Scalar
from tui_bench.core.reasons import Kind
from tui_bench.core.result import GpuUsage, Repeats
from tui_bench.core.states import Cause, State

JobView = Dict[str, Any]


class Progress(TypedDict):
    fraction: float
    label: str


class Destination(TypedDict):
    host: str
    run: str


class Commit(TypedDict):
    commit: str
    dirty: bool


class Provenance(TypedDict):
    """Where and on what a result was measured."""

    run: str
    host: str
    profile: str
    hostname: str
    os: str
    cpu: str
    git: Commit | None
    probes: dict[str, str]
    gpus: list[str | None]
    driver: str | None


class _Always(TypedDict):
    id: str
    step: str
    params: Mapping[str, Scalar]
    host: str
    state: State
    cause: Cause | None
    reason: str  # for people; code goes by `reason_kind`
    reason_kind: Kind
    exit_code: int | None
    seconds: float | None
    cpu_seconds: float | None
    peak_memory_mib: float | None
    metrics: Sequence[Metric]
    gpu: GpuUsage | None
    spoiled: bool
    repeats: Repeats | None
    warnings: Sequence[str]
    why_run: str | None
    started: float | None
    ended: float | None
    command: str
    cwd: str
    env: Mapping[str, str]
    outputs: Sequence[str]
    log: str | None
    service_log: str | None
    slurm_id: str | None
    tolerated: bool
    log_bytes: int | None
    run: str
    measured_in: str | None  # the run that its result is from, which for a kept job is an earlier one
    position: int
    attempts: int
    progress: Progress | None
    elsewhere: bool  # It only stands for a job that runs on another host.
    moved_to: Destination | None


class JobRecord(_Always, total=False):
    """A job as every client sees it, and as JSON output shows it. What is not known is None."""

    # A report adds these.
    provenance: Provenance | None
    series: Mapping[str, Sequence[float | None]]


# Shared, like the interned texts, since a client may hold a million views. Never change them in place.
_NONE: list[Any] = []
_EMPTY: dict[str, str] = {}


def attempt_log(job: JobView, attempt: int) -> str:
    """A job's own `log` is that of the attempt that gave its result, which need not be the last."""
    return f"{job['run']}/{job['position']}-{attempt}.log"


def job_view(
    host: str,
    run: str,
    position: int,
    state: str,
    attempts: int,
    spec: Mapping[str, Any],
    outcome: Mapping[str, Any],
) -> JobView:
    """`spec` is `Job.to_json()`. What is not known is null."""
    known = outcome.get
    return {
        "id": spec["id"],
        "step": intern(spec["step"]),
        "params": spec.get("params", {}),
        "host": host,
        "state": intern(state),
        "cause": known("cause"),
        "reason": intern(known("reason", IN_TURN)),
        "exit_code": known("exit_code"),
        "seconds": known("seconds"),
        "cpu_seconds": known("cpu_seconds"),
        "peak_memory_mib": known("peak_memory_mib"),
        "metrics": known("metrics") or _NONE,
        "gpu": known("gpu"),
        "spoiled": known("spoiled", False),
        "repeats": known("repeats"),
        "warnings": known("warnings") or _NONE,
        "why_run": known("why_run") and intern(outcome["why_run"]),
        "started": known("started"),
        "ended": known("ended"),
        "command": spec["command"],
        "cwd": intern(spec["cwd"]),
        "env": spec.get("env", _EMPTY),
        "outputs": spec.get("outputs", []),
        "log": known("log"),
        "service_log": f"{outcome['log']}.service" if "service" in spec and "log" in outcome else None,
        "slurm_id": known("slurm_id"),
        "tolerated": known("tolerated", False),
        "log_bytes": known("log_bytes"),
        "run": run,
        "position": position,
        "attempts": attempts,
        "progress": None,
    }
