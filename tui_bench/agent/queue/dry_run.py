"""A dry run: the real scheduler and the real decisions, with no job started and nothing written.

It is a process of its own, since it may hash for minutes, and its memory must be given back.
"""

from __future__ import annotations

import json
import sys
from array import array
from collections.abc import Iterator
from typing import BinaryIO

from tui_bench.agent.queue.review import facts_of
from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.queue.scheduler import Scheduler
from tui_bench.agent.records import Success
from tui_bench.agent.resume.decision import decide
from tui_bench.core.context import current_context
from tui_bench.core.plan import Plan, read_jobs
from tui_bench.core.protocol import to_json
from tui_bench.core.reasons import Reason
from tui_bench.core.replies import Action, DryRunRow
from tui_bench.core.states import DONE, DORMANT, FAILED, KEPT, QUEUED, SKIPPED, UNTRIED
from tui_bench.core.status import Finished

# A stored result that no longer passes is not run again at once, so it counts as skipped.
_ACTIONS: dict[str, Action] = {DONE: "run", KEPT: "keep"}


def main(host: str, logs: str) -> None:
    """Its input is a file of JSON lines: the plan's header and options, then each job and its last success.

    Successes are read one by one, as all of them would fill memory.
    """
    file, offsets = sys.stdin.buffer, array("Q")
    header, options = json.loads(file.readline())
    plan = Plan.of(header, read_jobs(_specs(file, offsets)))._replace(fail_fast=False)
    run = Run("", 0, plan, {"context": current_context(), "options": options, "gpus": 0})
    scheduler = Scheduler()
    scheduler.add(run)
    rows: dict[int, str] = {}
    while entry := scheduler.take():
        file.seek(offsets[entry.position])
        last: Success | None = json.loads(file.readline())
        scheduler.move(entry, _expected(entry, last, host, logs))
        rows[entry.position] = to_json(_row(entry, last["result"].get("seconds") if last else None))
        scheduler.forget_result(entry)
        scheduler.release(entry)
    print(f"[{','.join(rows.get(e.position) or to_json(_row(e, None)) for e in run.entries)}]")


def _specs(file: BinaryIO, offsets: array[int]) -> Iterator[str]:
    """Notes where each one's last success begins."""
    for spec in file:
        offsets.append(file.tell())
        file.readline()
        yield spec.decode()


def _row(entry: Entry, seconds: float | None) -> DryRunRow:
    if entry.status["state"] in (DORMANT, UNTRIED):
        return "skip", {"kind": "not_picked"}, seconds
    if entry.state == QUEUED:  # It waits for a search, or for another host.
        return "run", entry.status["reason"], seconds
    return _ACTIONS.get(entry.state, "skip"), entry.status["reason"], seconds


def _expected(entry: Entry, last: Success | None, host: str, logs: str) -> Finished:
    pending = [other for other in (*entry.suppliers(), *entry.gathered()) if other.state == DONE]
    facts = facts_of(entry, last, host, logs)
    if pending and last:  # Their new outputs are not known yet, so look for another reason first.
        facts["upstream"] = last["basis"]["fingerprint"].get("upstream", {})
    decision = decide(entry.job, facts)
    if decision["action"] == "run":
        return _runs(decision["why"])
    status = decision["status"]
    if pending and not entry.job.skip and (status["state"] == SKIPPED or not facts["keep_existing"]):
        return _runs({"kind": "follows", "name": pending[0].job.id})
    if status["state"] == FAILED:
        status["reason"] = {"kind": "will_fail", "inner": status["reason"]}
    return status


def _runs(why: Reason) -> Finished:
    return {"state": DONE, "reason": why, "result": {}}
