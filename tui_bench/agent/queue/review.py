"""Gathers what the queue knows that bears on whether a job is kept."""

from __future__ import annotations

import contextlib

from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.records import Success, result_key
from tui_bench.agent.resume.decision import Facts, decide, has_results
from tui_bench.agent.resume.outputs import Output
from tui_bench.agent.resume.stamps import TooSlowError, may_differ, stamp
from tui_bench.agent.store.results import EndedAttempt, Results
from tui_bench.core.digests import digest_text
from tui_bench.core.protocol import to_json
from tui_bench.core.states import KEPT, QUEUED, SKIPPED, SUBMITTED, SUCCEEDED
from tui_bench.core.status import result_of


class Reviews:
    def __init__(self, results: Results, host: str, logs: str) -> None:
        self.host = host
        self.logs = logs
        self._results = results

    def last_success(self, entry: Entry) -> Success | None:
        return self._results.last_success(result_key(entry.run.plan, entry.job))

    def save_success(self, entry: Entry, success: Success, attempt: EndedAttempt | None = None) -> None:
        key, job = result_key(entry.run.plan, entry.job), (entry.run.number, entry.position)
        self._results.save_success(key, job, entry.job.command, success, attempt)

    def facts(self, entry: Entry) -> Facts:
        return facts_of(entry, self.last_success(entry), self.host, self.logs)

    def may_be_kept(self, entry: Entry) -> bool:
        """Whether a queued job has a result, or some repeats, that are not yet known to be out of date."""
        facts = self.facts(entry)
        if facts["last"] is None or facts["force"]:
            return False
        if entry.waiting:  # What it depends on is still to be written or kept.
            return not entry.job.always and facts["last"]["command"] == entry.job.command
        try:
            return has_results(decide(entry.job, facts, quick=True))
        except Exception:  # Its own review will settle it.
            return True

    def has_new_inputs(self, entry: Entry) -> bool:
        job = entry.job
        last = self.last_success(entry) if job.inputs and not job.always else None
        return last is not None and any(
            may_differ(job.path(name), last["basis"]["inputs"].get(name)) for name in job.inputs
        )

    def has_changed_outputs(self, entry: Entry) -> bool:
        """Folders are left out, as only real work could tell."""
        job, last = entry.job, self.last_success(entry)
        files = (job.path(name) for name in job.outputs if not name.endswith("/"))
        return last is not None and any(
            may_differ(path, last["basis"]["outputs"].get(path)) for path in files
        )


def facts_of(entry: Entry, last: Success | None, host: str, logs: str) -> Facts:
    run = entry.run
    upstream: dict[str, str] = {}
    needs_kept = not entry.needs or all(need.state == KEPT for need in entry.needs)
    for supplier in entry.suppliers() if entry.needs else ():
        upstream.update(result_of(supplier.status).get("digests", ()))
    # These two names are in stored fingerprints, beside the paths of outputs.
    if set_ups := entry.needed_set_ups() if entry.needs else ():
        done = [[other.job.command, other.job.env, other.job.rerun_on] for other in set_ups]
        upstream["a set-up"] = digest_text(to_json(done))
    if gathered := entry.gathered() if entry.job.gather else ():
        upstream["a gathered result"] = digest_text(to_json(list(map(_as_gathered, gathered))))
        needs_kept &= all(other.state in (KEPT, SKIPPED) for other in gathered)
    force = entry.forced or run.options.get("force", False)
    if entry.rounds and entry.status["state"] in (QUEUED, SUBMITTED):
        force &= not entry.status["so_far"]["repeats"]["done"]  # Its later repeats add to the forced one.
    return {
        "host": host,
        "logs": logs,
        "files": _current_files(run) if run.plan.live_files else run.plan.files,
        "upstream": upstream,
        "needs_kept": needs_kept,
        "last": last,
        "force": force,
        "keep_existing": run.options.get("keep_existing", False),
    }


def was_overwritten(supplier: Entry) -> bool:
    """Whether another run has written a finished job's outputs since, or tried to."""
    digests = result_of(supplier.status).get("digests", {})
    for name in () if supplier.job.elsewhere else supplier.job.outputs:
        output = Output(supplier.job, name)
        written = output.receipt_stamps().get(output.path)
        if output.is_claimed() or (written and written[0] != digests.get(output.path)):
            return True
    return False


def _as_gathered(entry: Entry) -> list[object]:
    result, state = result_of(entry.status), entry.state in SUCCEEDED or entry.state
    return [entry.job.id, state, result.get("digests", {}), result.get("metrics", []), result.get("seconds")]


def _current_files(run: Run) -> dict[str, str]:
    """A script may be edited after the run was planned. Large files are taken to be as they were."""
    files = dict(run.plan.files)
    for name, path in run.plan.live_files.items():
        with contextlib.suppress(TooSlowError):
            if found := stamp(path, run.file_stamps.get(name), quick=True):
                run.file_stamps[name], files[name] = found, found[0]
    return files
