"""A dry run: the real scheduler and the real decisions, with no job started and nothing written."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from tui_bench.agent.queue.review import situation_of
from tui_bench.agent.queue.run import Entry, Options, Run
from tui_bench.agent.queue.scheduler import Scheduler
from tui_bench.agent.resume.decision import decide
from tui_bench.core.context import current_context
from tui_bench.core.outcome import DONE, FAILED, KEPT, RUNNING, SKIPPED, Outcome, Success
from tui_bench.core.plan import Plan, read_jobs

# A stored result that no longer passes is not run again at once, so it counts as skipped.
_ACTIONS = {DONE: "run", KEPT: "keep"}


def preview(
    header: Mapping[str, Any], path: str, options: Options, host: str, logs: str
) -> list[tuple[str, str, float | None]]:
    """For each job: its action, the reason, and how long it took last time.

    The file has two lines of JSON a job, itself and its last success, since all of those would fill memory.
    """
    with open(path, "rb") as file:
        offsets = array("Q")
        jobs = list(read_jobs(_specs(file, offsets)))
        run = Run("", 0, Plan(jobs=jobs, **{**header, "fail_fast": False}), current_context(), options)
        scheduler = Scheduler()
        scheduler.add(run)
        told: dict[int, tuple[str, float | None]] = {}
        while entry := scheduler.take():
            file.seek(offsets[entry.position])
            last = json.loads(file.readline())
            scheduler.move(entry, *_foresee(entry, last, host, logs))
            told[entry.position] = entry.outcome["reason"], last and last["outcome"].get("seconds")
            entry.shed_outcome()
            scheduler.release(entry)
    return [
        (
            _ACTIONS.get(entry.state, "skip"),
            *told.get(entry.position, (entry.outcome.get("reason", "it waits for another host"), None)),
        )
        for entry in run.entries
    ]


def _specs(file: BinaryIO, offsets: array[int]) -> Iterator[str]:
    """Notes where each one's last success begins."""
    for spec in file:
        offsets.append(file.tell())
        file.readline()
        yield spec.decode()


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
