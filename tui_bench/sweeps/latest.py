"""The jobs that a command about results means, on one host or several."""

import posixpath
from collections.abc import Sequence

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord, RunRecord
from tui_bench.hosts.host import Host, open_hosts
from tui_bench.profile.reading.catalog import find_profile
from tui_bench.sweeps.history import latest_results, runs_of
from tui_bench.sweeps.selection import Selection
from tui_bench.sweeps.sweep import as_one, side_by_side


def chosen_jobs(
    host: Host, profile_name: str | None, words: Sequence[str], states: Sequence[str], workdir: str | None
) -> tuple[list[JobRecord], list[RunRecord]]:
    """Each job's latest result for a profile, or else a run's jobs; and the runs, oldest first."""
    selection = Selection(host, words, states)
    if profile_name and not selection.named_runs:
        source = find_profile(profile_name)
        folder = posixpath.normpath(posixpath.join(host.transport.default_workdir(), workdir or ""))
        runs = runs_of(selection.runs, str(source), source.stem, folder)
        if not runs or (workdir and runs[-1]["workdir"] != folder):
            where = f" in {folder}" if workdir else ""
            there = "" if host.is_local else f" --host {host.name}"
            run = f"tui-bench --profile {profile_name}{there}"
            raise UserError(f"{profile_name} has not run on {host.name}{where}. Run it first: {run}")
        jobs = list(filter(selection.matches, latest_results(host, runs)))
        if not jobs and words:
            raise selection.no_match(runs)
    else:
        mirror, jobs = selection.newest()
        runs = list(mirror.runs.values())
    return [job for job in jobs if not job["elsewhere"]], runs


def jobs_on_hosts(
    host_names: Sequence[str],
    profile_name: str | None,
    words: Sequence[str] = (),
    states: Sequence[str] = (),
    workdir: str | None = None,
) -> tuple[list[JobRecord], list[UserError]]:
    """`chosen_jobs` of every host, and what went wrong with the others. Raises if none answers."""
    hosts = open_hosts(host_names)
    problems: dict[str, UserError] = {}
    found = side_by_side(
        hosts, lambda name: chosen_jobs(hosts[name], profile_name, words, states, workdir), problems
    )
    if not found:
        raise as_one(problems.values())
    jobs = [job for own, _ in found.values() for job in own]
    if profile_name and len(found) > 1:
        jobs = _without_superseded(jobs, [runs for _, runs in found.values()])
    return jobs, list(problems.values())


def _without_superseded(jobs: list[JobRecord], histories: Sequence[Sequence[RunRecord]]) -> list[JobRecord]:
    """A spread sweep's result replaces an earlier one on any host. Queues tell the order, and not clocks."""
    by_id = {run["id"]: run for runs in histories for run in runs}
    orders = [{run["sweep"]: place for place, run in enumerate(runs)} for runs in histories]
    spread: dict[str, set[str]] = {}  # by job id
    for job in jobs:
        if by_id[job["run"]]["kind"] == "spread":
            spread.setdefault(job["id"], set()).add(by_id[job["run"]]["sweep"])

    def is_superseded(job: JobRecord) -> bool:
        own, rivals = by_id[job["run"]]["sweep"], spread.get(job["id"], ())
        return any(order.get(rival, -1) > order[own] for rival in rivals for order in orders if own in order)

    return [job for job in jobs if not is_superseded(job)]
