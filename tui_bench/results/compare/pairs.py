"""Finds which job, and which of its metrics, stands against which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from tui_bench.agent.errors import UserError, suggest
from tui_bench.agent.metric import metric
from tui_bench.results.job import JobResult, Measured, finite, metrics_of, spelled
from tui_bench.results.step import GPU_USAGE, PROCESS_USAGE, usage


class Pair(NamedTuple):
    name: str  # of the later job, with its host where that is needed
    before: JobResult
    after: JobResult


class Pairing(NamedTuple):
    pairs: list[Pair]
    only_before: list[str]
    only_after: list[str]


def _axes(job: JobResult, with_host: bool) -> dict[str, str]:
    params = {name: spelled(value) for name, value in (job.get("params") or {}).items()}
    return {"host": spelled(job.get("host")), **params} if with_host else params


def _several_hosts(jobs: Iterable[JobResult]) -> bool:
    return len({job.get("host") for job in jobs}) > 1


def _name(job: JobResult, with_host: bool) -> str:
    return f"{job['id']} on {job.get('host')}" if with_host else str(job["id"])


def _by_identity(jobs: Sequence[JobResult], with_host: bool) -> dict[Hashable, JobResult]:
    """Jobs with the same step and axes are told apart by their order."""
    seen: Counter[Hashable] = Counter()
    found: dict[Hashable, JobResult] = {}
    for job in jobs:
        identity = (job["step"], frozenset(_axes(job, with_host).items()))
        seen[identity] += 1
        found[identity, seen[identity]] = job
    return found


def _runs_on_several_hosts(jobs: Sequence[JobResult]) -> bool:
    """Whether one job has a result from each of several hosts, unlike a sweep shared among them."""
    return len({(job["id"], job.get("host")) for job in jobs}) > len({job["id"] for job in jobs})


def between(before: Sequence[JobResult], after: Sequence[JobResult]) -> Pairing:
    with_host = _runs_on_several_hosts(before) or _runs_on_several_hosts(after)
    old, new = _by_identity(before, with_host), _by_identity(after, with_host)
    return Pairing(
        [Pair(_name(job, with_host), old[key], job) for key, job in new.items() if key in old],
        [_name(job, with_host) for key, job in old.items() if key not in new],
        [_name(job, with_host) for key, job in new.items() if key not in old],
    )


def values_of(jobs: Sequence[JobResult], axis: str) -> list[str]:
    """The axis's values in plan order. There are at least two."""
    known: dict[str, dict[str, None]] = {}
    for job in jobs:
        for name, value in _axes(job, True).items():
            known.setdefault(name, {})[value] = None
    varying = [name for name, values in known.items() if len(values) > 1]
    if axis not in known:
        raise UserError(f"These results have no axis '{axis}'. {suggest(axis, varying or known)}")
    if axis not in varying:
        others = (
            f"Axes with several: {', '.join(varying)}." if varying else f"Run with --sweep {axis}=A,B first."
        )
        others = "Run with --host A --host B first." if axis == "host" else others
        raise UserError(f"The axis '{axis}' has the single value '{next(iter(known[axis]))}'. {others}")
    return list(known[axis])


def across(jobs: Sequence[JobResult], axis: str, baseline: str) -> Pairing:
    """Each job against the one that differs from it only in having the baseline's value."""
    with_host = _runs_on_several_hosts(jobs) or (axis == "host" and _several_hosts(jobs))
    baselines: dict[Hashable, JobResult] = {}
    others = []
    for job in jobs:
        axes = _axes(job, with_host)
        value = axes.pop(axis, None)
        rest = (job["step"], frozenset(axes.items()))
        if value == baseline:
            baselines[rest] = job
        elif value is not None:
            others.append((rest, job))
    matched = {rest for rest, _ in others}
    return Pairing(
        [Pair(_name(job, with_host), baselines[rest], job) for rest, job in others if rest in baselines],
        [_name(job, with_host) for rest, job in baselines.items() if rest not in matched],
        [_name(job, with_host) for rest, job in others if rest not in baselines],
    )


def figures(job: JobResult) -> list[Measured]:
    """The job's metrics, then as details what it cost, which is a single sample."""
    own = [found for found in metrics_of(job) if finite(found.get("value")) is not None]
    names = {found["name"] for found in own}
    units = PROCESS_USAGE | GPU_USAGE
    return own + [
        metric(name, value, units[name][1], None if name == "mean_util_pct" else "lower", detail=True)
        for name, value in usage(job).items()
        if name not in names
    ]


def matched(
    before: Sequence[Measured], after: Sequence[Measured], loosely: bool
) -> list[tuple[Measured, Measured]]:
    """Pairs metrics by name and labels.

    Across an axis, labels may follow it (pp128 against pp512), so `loosely` they count only as far as they
    tell one job's metrics apart.
    """
    pairs = []
    olds, news = _by_name(before), _by_name(after)
    for name in (name for name in news if name in olds):
        ignored = _constant_labels(olds[name]) & _constant_labels(news[name]) if loosely else set()
        old, new = _by_labels(olds[name], ignored), _by_labels(news[name], ignored)
        pairs += [(old[key], found) for key, found in new.items() if key in old]
        if loosely and len(old.keys() - new.keys()) == len(new.keys() - old.keys()) == 1:
            pairs.append((old[(old.keys() - new.keys()).pop()], new[(new.keys() - old.keys()).pop()]))
    return pairs


def _by_name(metrics: Sequence[Measured]) -> dict[str, list[Measured]]:
    named: dict[str, list[Measured]] = {}
    for found in metrics:
        named.setdefault(found["name"], []).append(found)
    return named


def _constant_labels(metrics: Sequence[Measured]) -> set[str]:
    labels = [found.get("labels") or {} for found in metrics]
    return {name for name, value in labels[0].items() if all(other.get(name) == value for other in labels)}


def _by_labels(metrics: Sequence[Measured], ignored: set[str]) -> dict[Hashable, Measured]:
    seen: Counter[Hashable] = Counter()
    keyed: dict[Hashable, Measured] = {}
    for found in metrics:
        labels = frozenset(item for item in (found.get("labels") or {}).items() if item[0] not in ignored)
        seen[labels] += 1
        keyed[labels, seen[labels]] = found
    return keyed
