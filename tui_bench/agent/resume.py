"""Decides whether a job runs or is kept, and says why. It changes nothing on disk."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass

from tui_bench.agent.fingerprint import describe_change, fingerprint_of
from tui_bench.agent.outcome import FAILED, KEPT, RUNNING, SKIPPED, Fingerprint, Outcome, Success, failure
from tui_bench.agent.outputs import Output
from tui_bench.agent.plan import Job
from tui_bench.agent.sources import is_judged, reading_of, stored_sources
from tui_bench.agent.stamps import Stamp, TooSlowError, stamp, walk


@dataclass
class Situation:
    """All that bears on the decision, besides the job and the files."""

    host: str
    logs: str
    files: Mapping[str, str]
    upstream: Mapping[str, str]  # digests of the outputs of the jobs it needs
    needs_kept: bool
    last: Success | None
    force: bool = False
    keep_existing: bool = False


@dataclass
class Decision:
    state: str  # the one that the job goes to next
    outcome: Outcome
    # For a job that runs, the start of its record. Otherwise a record that has changed and is to be stored.
    success: Success | None = None


def decide(job: Job, situation: Situation, *, quick: bool = False) -> Decision:
    """With `quick`, raises TooSlowError rather than hash much or parse anything."""
    if job.skip:
        return Decision(SKIPPED, {"reason": job.skip})
    for name in job.skip_if_missing:
        if not os.path.exists(job.path(name)):
            return Decision(SKIPPED, {"reason": f"{name} is missing", "warnings": [f"{name} is missing"]})
    return _Review(job, situation, quick).decide()


class _Review:
    def __init__(self, job: Job, situation: Situation, quick: bool) -> None:
        self._job = job
        self._situation = situation
        self._quick = quick
        known = (situation.last or {}).get("inputs", {})
        stamps = {
            name: stamp(job.path(name), known.get(name), follow=True, quick=quick) for name in job.inputs
        }
        self._inputs = {name: found for name, found in stamps.items() if found}
        self._fingerprint: Fingerprint = fingerprint_of(
            job, situation.files, situation.upstream, self._inputs
        )

    def decide(self) -> Decision:
        job, last = self._job, self._situation.last
        if self._situation.force:
            return self._run("forced")
        if job.always:
            return self._run(
                "it runs every time" if job.outputs or is_judged(job) else "it has no result to keep"
            )
        decision = self._compare(last) if last else self._run("it has not run before")
        if decision.state != RUNNING or not job.outputs:
            return decision
        outputs = [Output(job, name) for name in job.outputs]
        for output in outputs:
            if output.is_claimed():
                return self._run(f"{output.name} was left by a job that did not finish")
            if not os.path.lexists(output.path):
                return self._run(f"{output.name} is missing") if last else decision
        receipts = [output.receipt() for output in outputs]
        if all(receipt is None for receipt in receipts):
            return decision if last else self._adopt(outputs)
        # Receipts know what the store does not: it may be another machine's, or gone.
        for output, receipt in zip(outputs, receipts):
            if not receipt or "fingerprint" not in receipt:
                return decision if last else self._run(f"{output.name} is not from a job that succeeded")
        newest = receipts[0] or {}
        by_receipt = self._compare(newest)
        if last and (last.get("outputs") == newest.get("outputs") or last["host"] == newest["host"]):
            return by_receipt if by_receipt.state != RUNNING and "rejected" not in last else decision
        return by_receipt

    def _run(self, why: str) -> Decision:
        outcome: Outcome = {"reason": why, "why_run": why}
        missing = [
            f"the input {name} does not exist" for name in self._job.inputs if name not in self._inputs
        ]
        if missing:
            outcome["warnings"] = missing
        return Decision(RUNNING, outcome, self._record())

    def _record(self) -> Success:
        return {"host": self._situation.host, "fingerprint": self._fingerprint, "inputs": self._inputs}

    def _compare(self, last: Success) -> Decision:
        job = self._job
        if last["host"] != self._situation.host:
            return self._run(f"its outputs were written by the host {last['host']}")
        reason, stored = "nothing changed since it succeeded", last["outcome"]
        if last["fingerprint"] != self._fingerprint:
            change = describe_change(job, last, self._fingerprint)
            if not self._situation.keep_existing:
                return self._run(change)
            reason = f"accepted by --keep-existing, although {change}"
            stored = {**stored, "warnings": [*stored.get("warnings", ()), reason]}
        stamps = {}
        for name in job.outputs:
            known = last["outputs"].get(job.path(name))
            found = stamp(job.path(name), known, quick=self._quick)
            if found is None:
                return self._run(f"{name} is missing")
            if known is None or found[0] != known[0]:
                return self._run(
                    f"{name} changed since it was written" if known else f"{name} is a new output"
                )
            stamps[job.path(name)] = found
        if last["reading"] != reading_of(job):
            return self._read_again(last, stored, stamps)
        decision = self._keep(reason, stored, stamps)
        if last is self._situation.last and {**last, **(decision.success or {})} == last:
            decision.success = None
        return decision

    def _read_again(self, last: Success, stored: Outcome, stamps: dict[str, Stamp]) -> Decision:
        job = self._job
        if self._quick:
            raise TooSlowError
        from tui_bench.agent.judge import InvalidError, judge

        log = os.path.join(self._situation.logs, stored["log"]) if "log" in stored else None
        sources = stored_sources(job, log)
        if is_judged(job) and not sources:
            return self._run("parse, metrics or check changed, and nothing is stored to read again")
        try:
            metrics = judge(job, sources, stored) if is_judged(job) else []
        except InvalidError as error:
            # A slip in a regex must not cost hours of measuring, so only asking twice runs the job again.
            if last.get("rejected") == reading_of(job):
                return self._run(f"the stored result does not pass: {error}")
            reason = (
                f"the stored result does not pass: {error}. Mend the profile, or run again to measure anew"
            )
            outcome: Outcome = {**stored, **failure("invalid", reason), "metrics": error.metrics}
            return Decision(FAILED, outcome, {**last, "rejected": reading_of(job)})
        return self._keep(
            "read again, as parse, metrics or check changed", {**stored, "metrics": metrics}, stamps
        )

    def _adopt(self, outputs: list[Output]) -> Decision:
        job = self._job
        for output in outputs:
            if not _has_content(output):
                return self._run(f"{output.name} exists but is empty")
        if not self._situation.needs_kept:
            return self._run("its outputs exist, but a job it needs has run since")
        if self._quick:
            raise TooSlowError
        from tui_bench.agent.judge import InvalidError, check_syntax, judge

        outcome: Outcome = {}
        sources = stored_sources(job, None) if is_judged(job) else []
        unchecked = {output.path for output in outputs}
        name = ", ".join(job.outputs)
        try:
            if sources:
                outcome["metrics"] = judge(job, sources, outcome)
                unchecked -= {path for source in sources for path in source}
            elif is_judged(job):
                return self._run("its outputs exist, but do not hold its metrics")
            for output in outputs:
                name = output.name
                if output.path in unchecked and not output.is_folder and check_syntax(output.path):
                    unchecked.remove(output.path)
        except InvalidError as error:
            return self._run(f"{name} exists but is not whole: {error}")
        stamps = {output.path: stamp(output.path) or () for output in outputs}
        reason = "adopted, unchecked: nothing can judge " + ", ".join(
            o.name for o in outputs if o.path in unchecked
        )
        return self._keep(
            reason if unchecked else "adopted: its outputs exist and are whole", outcome, stamps
        )

    def _keep(self, reason: str, stored: Outcome, stamps: dict[str, Stamp]) -> Decision:
        success = complete(self._job, self._record(), stamps, stored)
        return Decision(KEPT, {**stored, "reason": reason, "digests": digests_of(stamps)}, success)


def complete(job: Job, begun: Success, outputs: dict[str, Stamp], outcome: Outcome) -> Success:
    return {
        **begun,
        "outputs": outputs,
        "reading": reading_of(job),
        "outcome": outcome,
        "command": job.command,
    }


def digests_of(stamps: Mapping[str, Stamp]) -> dict[str, str]:
    return {path: found[0] for path, found in stamps.items()}


def _has_content(output: Output) -> bool:
    if output.is_folder:
        return any(walk(output.path))
    return os.path.isfile(output.path) and os.path.getsize(output.path) > 0
