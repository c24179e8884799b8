"""Decides whether a job runs or is kept, and says why. It changes nothing on disk."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from tui_bench.agent.resume.fingerprint import describe_change, fingerprint_of
from tui_bench.agent.resume.outputs import Output
from tui_bench.agent.resume.sources import reading_of
from tui_bench.agent.resume.stamps import Stamp, TooSlowError, stamp
from tui_bench.core.outcome import FAILED, KEPT, RUNNING, SKIPPED, UNCHANGED, Outcome, Success, failure, warn
from tui_bench.core.plan import Job


class Situation(NamedTuple):
    """All that bears on the decision, besides the job and the files."""

    host: str
    logs: str
    files: Mapping[str, str]
    upstream: Mapping[str, str]  # digests of the outputs of the jobs it needs
    needs_kept: bool
    last: Success | None
    force: bool
    keep_existing: bool


class Decision(NamedTuple):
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
        self._inputs: dict[str, Stamp] = {}
        for name in job.inputs:
            known = (situation.last or {}).get("inputs", {}).get(name)
            if found := stamp(job.path(name), known, follow=True, quick=quick):
                self._inputs[name] = found
        self._fingerprint = fingerprint_of(job, situation.files, situation.upstream, self._inputs)

    def decide(self) -> Decision:
        job, last = self._job, self._situation.last
        if self._situation.force:
            return self._run("forced")
        if job.always:
            resumed = self._compare(last) if last and job.repeat else None
            if resumed and "repeats" in resumed.outcome and resumed.state == RUNNING:
                return resumed
            return self._run("it runs every time")
        decision = self._compare(last) if last else self._run("it has no result yet")
        if decision.state != RUNNING or not job.outputs or "repeats" in decision.outcome:
            return decision
        if not last and not any(os.access(job.path(name), os.F_OK) for name in job.outputs):
            return decision
        return self._by_the_files(decision)

    def _by_the_files(self, by_store: Decision) -> Decision:
        """Claims and receipts know what the store does not: it may be another machine's, or gone."""
        last = self._situation.last
        outputs = [Output(self._job, name) for name in self._job.outputs]
        for output in outputs:
            if output.is_claimed():
                return self._run(f"{output.name} was left by a job that did not finish")
            if not os.path.lexists(output.path):
                return self._run(f"{output.name} is missing")
        receipts = [output.receipt() for output in outputs]
        if all(receipt is None for receipt in receipts):
            return by_store if last else self._adopt(outputs)
        for output, receipt in zip(outputs, receipts):
            if not receipt:
                return by_store if last else self._run(f"{output.name} is not from a job that succeeded")
        newest = receipts[0] or {}
        by_receipt = self._compare(newest)
        if not last or last["host"] != newest["host"]:
            return by_receipt
        return by_receipt if by_receipt.state == KEPT and "rejected" not in last else by_store

    def _run(self, why: str) -> Decision:
        outcome: Outcome = {"reason": why, "why_run": why}
        for name in self._job.inputs:
            if name not in self._inputs:
                hint = "; for a pattern, write {{ glob(…) }}" if "*" in name else ""
                warn(outcome, f"the input {name} does not exist{hint}")
        return Decision(RUNNING, outcome, self._record())

    def _record(self) -> Success:
        return {"host": self._situation.host, "fingerprint": self._fingerprint, "inputs": self._inputs}

    def _compare(self, last: Success) -> Decision:
        job = self._job
        if last["host"] != self._situation.host:
            return self._run(f"its outputs were written by the host {last['host']}")
        reason, stored = UNCHANGED, last["outcome"]
        if last["fingerprint"] != self._fingerprint:
            change = describe_change(job, last, self._fingerprint)
            if not self._situation.keep_existing:
                return self._run(change)
            reason, stored = f"accepted by --keep-existing, although {change}", stored.copy()
            warn(stored, reason)
        stamps = {}
        for name in job.outputs:
            path = job.path(name)
            known = last["outputs"].get(path) or last["outputs"].get(_before_the_move(job, path, last))
            found = stamp(path, known, quick=self._quick)
            if found is None:
                return self._run(f"{name} is missing")
            if known is None or found[0] != known[0]:
                return self._run(
                    f"{name} changed since it was written" if known else f"{name} is a new output"
                )
            stamps[path] = found
        if last["reading"] != reading_of(job):
            return self._read_again(last, stored, stamps)
        unchanged = stored is last["outcome"] and stamps == last["outputs"] and self._inputs == last["inputs"]
        if unchanged and last is self._situation.last and not job.repeat:
            return Decision(KEPT, {**stored, "reason": reason})
        return self._keep(reason, stored, stamps)

    def _read_again(self, last: Success, stored: Outcome, stamps: dict[str, Stamp]) -> Decision:
        if self._quick:
            raise TooSlowError
        from tui_bench.agent.metrics.extraction import InvalidError
        from tui_bench.agent.resume.stored import read_again

        try:
            metrics = read_again(self._job, stored, self._situation.logs)
        except InvalidError as error:
            # A slip in a regex must not cost hours of measuring, so only asking twice runs the job again.
            reason = f"the stored result does not pass: {error}"
            if last.get("rejected") == reading_of(self._job):
                return self._run(reason)
            outcome: Outcome = {**stored, "metrics": error.metrics}
            outcome.update(failure("invalid", f"{reason}. Mend the profile, or run it again to measure anew"))
            return Decision(FAILED, outcome, {**last, "rejected": reading_of(self._job)})
        if metrics is None:
            return self._run("parse, metrics or check changed, and nothing is stored to read again")
        return self._keep(
            "read again, as parse, metrics or check changed", {**stored, "metrics": metrics}, stamps
        )

    def _adopt(self, outputs: list[Output]) -> Decision:
        if not self._situation.needs_kept:
            return self._run("its outputs exist, but a job it needs has run since")
        if self._quick:
            raise TooSlowError
        from tui_bench.agent.metrics.extraction import InvalidError
        from tui_bench.agent.resume.stored import examine

        try:
            found, unchecked = examine(self._job, outputs)
        except InvalidError as error:
            return self._run(str(error))
        stamps = {output.path: stamp(output.path) or () for output in outputs}
        decision = self._keep("adopted: its outputs exist and are whole", found, stamps)
        if unchecked:
            decision.outcome["reason"] = f"adopted, unchecked: nothing can judge {', '.join(unchecked)}"
            warn(
                decision.outcome, "adopted, unchecked: it was not run, as its outputs exist; --force runs it"
            )
        return decision

    def _keep(self, reason: str, stored: Outcome, stamps: dict[str, Stamp]) -> Decision:
        job = self._job
        stored = {**stored, "digests": {path: found[0] for path, found in stamps.items()}}
        success: Success = {
            **self._record(),
            "outputs": stamps,
            "reading": reading_of(job),
            "outcome": stored,
        }
        outcome: Outcome = {**stored, "reason": reason}
        if job.repeat and "seconds" in stored:  # An adopted result has no time, and stands as it is.
            from tui_bench.agent.metrics import repeats

            before = stored.get("repeats") or {"done": 1, "failed": 0}
            now = outcome["repeats"] = repeats.standing(stored, before["done"], before["failed"], job.repeat)
            if not repeats.is_enough(now, job.repeat):
                decision = self._run(repeats.describe(now, job.repeat))
                return Decision(
                    RUNNING, {**decision.outcome, "repeats": now}, {**self._record(), "outcome": stored}
                )
            warn(outcome, *repeats.shortfalls(now, job.repeat))
        return Decision(KEPT, outcome, success)


def _before_the_move(job: Job, path: str, last: Success) -> str:
    """Where a file was, if it has moved with the job's folder."""
    return os.path.normpath(os.path.join(last["fingerprint"]["cwd"], os.path.relpath(path, job.cwd)))
