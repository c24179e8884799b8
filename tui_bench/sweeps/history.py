"""Each job's latest result, across the runs of a profile."""

import os
from collections.abc import Sequence

from tui_bench.core.outcome import CANCELLED, UNFINISHED
from tui_bench.core.protocol import Message
from tui_bench.core.record import JobView
from tui_bench.core.stand_ins import stands_in
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror

BISECT_RUN = "b"  # starts the id of a run that a bisect made

_NO_RESULT = UNFINISHED | {CANCELLED}
_SHORTEST_SERIES_SECONDS = 1
_SERIES_AT_ONCE = 200


def runs_of(runs: Sequence[Message], source: str, name: str, workdir: str) -> list[Message]:
    """A profile's runs in this work folder, or else in the one where it last ran. Oldest first."""
    runs = [run for run in runs if not run["id"].startswith(BISECT_RUN)]
    # The name finds a profile that has moved, as a shipped one does when tui-bench is installed again.
    own = [run for run in runs if run["source"] == source] or [
        run
        for run in runs
        if run["profile"] == name and (run["workdir"] == workdir or not os.path.exists(run["source"]))
    ]
    if own and not any(run["workdir"] == workdir for run in own):
        workdir = own[-1]["workdir"]
    return [run for run in own if run["workdir"] == workdir]


def latest_results(host: Host, runs: Sequence[Message]) -> list[JobView]:
    """Leaves out steps that the profile has lost since, and jobs from when a step had other axes."""
    steps = runs[-1]["steps"]
    latest: dict[str, JobView] = {}
    axes: dict[str, set[str]] = {}
    settled: set[str] = set()
    widest: list[str] = []
    for run in reversed(runs):
        if run["digest"] in settled:
            continue
        jobs = Mirror.of(host, [run["id"]]).jobs()
        jobs = [job for job in jobs if job["step"] in steps and not stands_in(job) and _same_axes(job, axes)]
        for job in jobs:
            newer = latest.setdefault(job["id"], job)
            if newer["state"] in _NO_RESULT and job["state"] not in _NO_RESULT and _same_work(job, newer):
                latest[job["id"]] = job
        if not any(job["state"] in _NO_RESULT for job in jobs):
            settled.add(run["digest"])
        widest = max(widest, [job["id"] for job in jobs], key=len)
    # A narrow run, as with --set, must not pull its jobs to the top of the table.
    return [latest[name] for name in dict.fromkeys([*widest, *latest])]


def add_provenance(host: Host, jobs: Sequence[JobView]) -> None:
    """A kept job's is that of the run in which it was measured."""
    origins = [(job["log"] or job["run"]).partition("/")[0] for job in jobs]
    runs = host.request("watching.provenance", runs=list(set(origins)))[0]["runs"]
    for job, origin in zip(jobs, origins, strict=True):
        run, gpu = runs.get(origin), job["gpu"] or {}
        job["provenance"] = run and {
            "run": origin,
            "host": host.name,
            **{key: run[key] for key in ("profile", "hostname", "os", "cpu", "git")},
            "probes": _probes_of(job, run["probes"]),
            "gpus": [device["name"] for device in gpu.get("devices", ())],
            "driver": gpu.get("driver"),
        }


def add_series(host: Host, jobs: Sequence[JobView]) -> None:
    sampled = [
        job
        for job in jobs
        if job["log"] and (job["gpu"] or (job["seconds"] or 0) >= _SHORTEST_SERIES_SECONDS)
    ]
    for start in range(0, len(sampled), _SERIES_AT_ONCE):
        batch = sampled[start : start + _SERIES_AT_ONCE]
        reply, _ = host.request("traces.series", logs=[job["log"] for job in batch])
        for job, series in zip(batch, reply["series"], strict=True):
            job["series"] = series


def _probes_of(job: JobView, probes: dict[str, str]) -> dict[str, str]:
    """A probe that reads axes is stored as "name[axis=value]", and only the job's own values concern it."""
    own = set(job["id"].removesuffix("]").partition("[")[2].split(","))
    split = ((*key.removesuffix("]").partition("["), text) for key, text in probes.items())
    return {name: text for name, _, values, text in split if not values or own.issuperset(values.split(","))}


def _same_axes(job: JobView, axes: dict[str, set[str]]) -> bool:
    own = set(job["params"])
    return axes.setdefault(job["step"], own) == own


def _same_work(one: JobView, other: JobView) -> bool:
    return all(one[key] == other[key] for key in ("command", "cwd", "env"))
