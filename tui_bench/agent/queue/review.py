"""Gathers what the queue knows that bears on whether a job is kept."""

from __future__ import annotations

import contextlib

from tui_bench.agent.queue.run import Entry, Run
from tui_bench.agent.resume.decision import Situation
from tui_bench.agent.resume.outputs import Output
from tui_bench.agent.resume.stamps import TooSlowError, digest_text, may_differ, stamp
from tui_bench.core.outcome import KEPT, SKIPPED, SUCCEEDED, Success
from tui_bench.core.plan import Job, Plan
from tui_bench.core.protocol import to_json


def result_key(plan: Plan, job: Job) -> str:
    """A job is known by its outputs, so that renaming a step or moving the profile loses nothing."""
    parts = sorted(map(job.path, job.outputs)) or [plan.source, plan.workdir, job.id]
    return digest_text("\0".join(parts))


def situation_of(entry: Entry, last: Success | None, host: str, logs: str) -> Situation:
    run = entry.run
    upstream: dict[str, str] = {}
    needs_kept = not entry.needs or all(need.state == KEPT for need in entry.needs)
    for supplier in entry.suppliers() if entry.needs else ():
        upstream.update(supplier.outcome.get("digests", ()))
    if set_ups := entry.needed_set_ups() if entry.needs else ():
        done = [[other.job.command, other.job.env, other.job.rerun_on] for other in set_ups]
        upstream["a set-up"] = digest_text(to_json(done))
    gathered = entry.gathered() if entry.job.gather else ()
    if gathered:
        results = [
            [
                e.job.id,
                e.state in SUCCEEDED or e.state,
                e.outcome.get("digests", {}),
                e.outcome.get("metrics", []),
                e.outcome.get("seconds"),
            ]
            for e in gathered
        ]
        upstream["a gathered result"] = digest_text(to_json(results))
        needs_kept &= all(other.state in (KEPT, SKIPPED) for other in gathered)
    force = entry.forced or run.options.get("force", False)
    if entry.rounds and entry.outcome["repeats"]["done"]:  # Its later repeats add to the forced one.
        force = False
    files = _current_files(run) if run.plan.live_files else run.plan.files
    return Situation(
        host, logs, files, upstream, needs_kept, last, force, run.options.get("keep_existing", False)
    )


def _current_files(run: Run) -> dict[str, str]:
    """A script may be edited after the run was planned. Large files are taken to be as they were."""
    files = dict(run.plan.files)
    for name, path in run.plan.live_files.items():
        with contextlib.suppress(TooSlowError):
            if found := stamp(path, run.file_stamps.get(name), quick=True):
                run.file_stamps[name] = found
                if files[name] != found[0]:
                    files[name], run.seal = found[0], None
    return files


def was_overwritten(supplier: Entry) -> bool:
    """Whether another run has written a finished job's outputs since, or tried to."""
    digests = supplier.outcome.get("digests", {})
    for name in () if supplier.job.elsewhere else supplier.job.outputs:
        output = Output(supplier.job, name)
        written = (output.receipt() or {}).get("outputs", {}).get(output.path)
        if output.is_claimed() or (written and written[0] != digests.get(output.path)):
            return True
    return False


def has_new_inputs(job: Job, last: Success | None) -> bool:
    if last is None or job.always:
        return False
    return any(may_differ(job.path(name), last["inputs"].get(name)) for name in job.inputs)


def has_changed_outputs(job: Job, last: Success | None) -> bool:
    """Folders are left out, as only real work could tell."""
    files = (job.path(name) for name in job.outputs if not name.endswith("/"))
    return last is not None and any(may_differ(path, last["outputs"].get(path)) for path in files)
