"""A job as JSON output shows it."""

from __future__ import annotations

from collections.abc import Mapping
from sys import intern
from typing import Any, Dict

from tui_bench.agent.outcome import IN_TURN

JobView = Dict[str, Any]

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
