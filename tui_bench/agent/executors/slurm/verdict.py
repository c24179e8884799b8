"""What Slurm's last word on a job means for it."""

from __future__ import annotations

from tui_bench.agent.records import FailedReport, lost
from tui_bench.core.states import Cause

_CAUSES: dict[str, Cause] = {
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "OUT_OF_MEMORY": "oom",
    "NODE_FAIL": "lost",
    "BOOT_FAIL": "lost",
    "PREEMPTED": "lost",
}
ENDED_BY_SLURM = frozenset({*_CAUSES, "CANCELLED"})
ENDED = ENDED_BY_SLURM | {"COMPLETED", "FAILED", "REVOKED", "SPECIAL_EXIT"}


def is_suspect(report: FailedReport) -> bool:
    """Whether Slurm may have had a hand in this failure, and must be asked."""
    return report["failure"]["cause"] == "lost" or report["result"].get("exit_code") in (137, 143)


def amend(report: FailedReport, state: str) -> FailedReport:
    if state == "CANCELLED":
        report["failure"] = lost({"kind": "slurm_cancelled"})
    elif state in _CAUSES:
        report["failure"] = {"cause": _CAUSES[state], "reason": {"kind": "slurm_ended", "name": state}}
        if _CAUSES[state] == "timeout":
            report["result"]["exit_code"] = 124
        elif _CAUSES[state] == "lost":
            report["result"].pop("exit_code", None)
    return report
