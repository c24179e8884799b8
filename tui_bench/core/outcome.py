"""How a job ended, and what is remembered of a success."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Dict, TypedDict

if TYPE_CHECKING:
    from tui_bench.agent.resume.stamps import Stamp
    from tui_bench.core.metric import Metric

QUEUED = "queued"
RUNNING = "running"
DONE = "done"
KEPT = "kept"
SKIPPED = "skipped"
BLOCKED = "blocked"
FAILED = "failed"
CANCELLED = "cancelled"

STATES = (QUEUED, RUNNING, DONE, KEPT, SKIPPED, BLOCKED, FAILED, CANCELLED)
UNFINISHED = frozenset({QUEUED, RUNNING})
SUCCEEDED = frozenset({DONE, KEPT})
UNSUCCESSFUL = frozenset({BLOCKED, FAILED, CANCELLED})
UNCHANGED = "nothing changed since it succeeded"
IN_TURN = "waiting for its turn"

# What a result depends on, part by part so that a difference can be named. Texts are hashed: a receipt
# lies in the work folder, and a command or a variable may hold a secret.
Fingerprint = Dict[str, Any]


class Repeats(TypedDict):
    done: int
    failed: int
    reached: bool | None  # whether the interval is as tight as `until` asks


class Outcome(TypedDict, total=False):
    reason: str  # why the job is in its state
    why_run: str  # why it was not kept
    cause: str  # of a failure: exit, signal, timeout, oom, invalid or lost
    exit_code: int
    started: float
    ended: float
    seconds: float
    cpu_seconds: float
    peak_memory_mib: float
    metrics: list[Metric]
    warnings: list[str]
    gpu: dict[str, Any]
    spoiled: bool  # another process used its GPU, or the device throttled
    tolerated: bool  # a failure that `prune_on_oom` foresaw
    repeats: Repeats
    repeat_logs: list[str]
    repeat_seconds: list[float]
    slurm_id: str
    original: dict[str, Any]  # for a placeholder: fields of the job that it stands for
    lined_up: list[int]  # while it runs: the positions of the jobs that its keeper was given with it
    log: str  # relative to the folder of logs
    log_bytes: int
    digests: dict[str, str]  # of the outputs, by absolute path; the jobs that need this one depend on them


class Success(TypedDict, total=False):
    """A job's last success: a row in the store, and a receipt beside each output."""

    host: str
    fingerprint: Fingerprint
    inputs: dict[str, Stamp]
    outputs: dict[str, Stamp]
    reading: str  # digest of the `parse`, `metrics` and `check` that the outcome was read with
    rejected: str  # digest of later ones that the stored result did not pass
    outcome: Outcome
    command: str  # in the store only, to show what changed


def warn(outcome: Outcome, *warnings: str) -> None:
    if warnings:
        outcome["warnings"] = [*outcome.get("warnings", ()), *warnings]


def failure(cause: str, reason: str) -> Outcome:
    return {"cause": cause, "reason": reason}
