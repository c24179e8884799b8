"""What Slurm's last word on a job means for it."""

from __future__ import annotations

from tui_bench.agent.keeper.order import Report
from tui_bench.core.outcome import CANCELLED, failure

_CAUSES = {
    "TIMEOUT": ("timeout", "it reached Slurm's time limit"),
    "DEADLINE": ("timeout", "it reached Slurm's deadline"),
    "OUT_OF_MEMORY": ("oom", "it went over the memory that Slurm gave it"),
    "NODE_FAIL": ("lost", "its node failed"),
    "BOOT_FAIL": ("lost", "its node did not boot"),
    "PREEMPTED": ("lost", "Slurm pre-empted it"),
}
ENDED_BY_SLURM = frozenset({*_CAUSES, "CANCELLED"})
ENDED = ENDED_BY_SLURM | {"COMPLETED", "FAILED", "REVOKED", "SPECIAL_EXIT"}


def is_suspect(report: Report) -> bool:
    """Whether Slurm may have had a hand in this end, and must be asked."""
    outcome = report["outcome"]
    return outcome.get("cause") == "lost" or outcome.get("exit_code") in (137, 143)


def amend(report: Report, state: str) -> Report:
    outcome = report["outcome"]
    if state == "CANCELLED":
        report["state"], outcome["reason"] = CANCELLED, "cancelled in Slurm, from outside"
    elif state in _CAUSES:
        outcome.update(failure(*_CAUSES[state]))
        if outcome["cause"] == "timeout":
            outcome["exit_code"] = 124
        elif outcome["cause"] == "lost":
            outcome.pop("exit_code", None)
    return report
