"""A dry run: the real scheduler and the real decisions, with no job started and nothing written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tui_bench.agent.context import current_context
from tui_bench.agent.outcome import DONE, FAILED, KEPT, RUNNING, SKIPPED, Outcome, Success
from tui_bench.agent.plan import Job, Plan
from tui_bench.agent.resume.decision import decide
from tui_bench.agent.run import Entry, Options, Run
from tui_bench.agent.scheduler import Scheduler
from tui_bench.agent.situation import situation_of

# A stored result that no longer passes is not run again at once, so it counts as skipped.
_ACTIONS = {DONE: "run", KEPT: "keep"}


def preview(
    header: Mapping[str, Any],
    jobs: list[dict[str, Any]],
    last: list[Success | None],
    options: Options,
    host: str,
    logs: str,
) -> list[tuple[str, str, float | None]]:
    """For each job: its action, the reason, and how long it took last time."""
    plan = Plan(jobs=[Job.from_json(job) for job in jobs], **{**header, "fail_fast": False})
    run = Run("", 0, plan, current_context(), options)
    scheduler = Scheduler()
    scheduler.add(run)
    while entry := scheduler.take():
        scheduler.move(entry, *_foresee(entry, last[entry.position], host, logs))
        scheduler.release(entry)
    return [
        (
            _ACTIONS.get(entry.state, "skip"),
            entry.outcome.get("reason", "it waits for another host"),
            (old or {}).get("outcome", {}).get("seconds"),
        )
        for entry, old in zip(run.entries, last)
    ]


def _foresee(entry: Entry, last: Success | None, host: str, logs: str) -> tuple[str, Outcome]:
    pending = [need for need in entry.suppliers() if need.state == DONE]
    pending += (other for other in entry.gathered() if other.state == DONE)
    situation = situation_of(entry, last, host, logs)
    if pending and last:  # Their new outputs are not known yet, so look for another reason first.
        situation = situation._replace(upstream=last["fingerprint"].get("upstream", {}))
    decision = decide(entry.job, situation)
    if decision.state == RUNNING:
        return DONE, decision.outcome
    if pending and not entry.job.skip and (decision.state == SKIPPED or not situation.keep_existing):
        return DONE, {"reason": f"it follows {pending[0].job.id}, which will run"}
    if decision.state == FAILED:
        decision.outcome["reason"] = f"it will fail: {decision.outcome['reason']}"
    return decision.state, decision.outcome
