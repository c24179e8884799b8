"""Results from the hosts' stores, with where they came from."""

from collections.abc import Sequence

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.hosts.host import open_host, open_hosts
from tui_bench.sweeps.history import add_provenance, add_series
from tui_bench.sweeps.latest import jobs_on_hosts
from tui_bench.sweeps.sweep import side_by_side


def run_ids(host_names: Sequence[str], problems: dict[str, UserError]) -> dict[str, str]:
    """Each stored run's host, oldest first. With no names, the host is the default one."""
    hosts = open_hosts(host_names)
    found = side_by_side(hosts, lambda name: hosts[name].runs(), problems)
    return {run["id"]: name for name, runs in found.items() for run in runs}


def stored_jobs(
    host_names: Sequence[str],
    profile_name: str | None,
    words: Sequence[str] = (),
    states: Sequence[str] = (),
    workdir: str | None = None,
) -> tuple[list[JobRecord], list[UserError]]:
    """As `jobs_on_hosts`, but a run that is named is asked of its own host alone."""
    homes = run_ids(host_names, {}) if words and len(host_names) > 1 else {}
    named = {homes[word] for word in words if word in homes}
    if not named:
        return jobs_on_hosts(host_names, profile_name, words, states, workdir)
    jobs = []
    for name in filter(named.__contains__, dict.fromkeys(homes.values())):
        own = [word for word in words if homes.get(word, name) == name]
        jobs += jobs_on_hosts([name], profile_name, own, states, workdir)[0]
    return jobs, []


def complete(jobs: Sequence[JobRecord], *, series: bool) -> None:
    """Add each job's provenance, and its samples over time."""
    for name in dict.fromkeys(job["host"] for job in jobs):
        host, own = open_host(name), [job for job in jobs if job["host"] == name]
        add_provenance(host, own)
        if series:
            add_series(host, own)
        host.close()
