"""Which jobs of a point are under test and which only build it, and what a run of them says."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tui_bench.core.errors import UserError
from tui_bench.core.metric import Metric
from tui_bench.core.plan import Job, Plan
from tui_bench.core.record import JobRecord
from tui_bench.core.states import FAILED, SUCCEEDED
from tui_bench.results.bisect.state import RunResult
from tui_bench.results.bisect.summary import SearchedMetric
from tui_bench.results.compare.pairs import figures
from tui_bench.results.formatting.text import listed
from tui_bench.results.formatting.units import conversion
from tui_bench.results.job import spelled
from tui_bench.results.tables.usage import PROCESS_USAGE, USAGE

_CANNOT_TEST = 125  # the exit code that `git bisect run` knows


class PointResult(NamedTuple):
    run: RunResult
    job: JobRecord | None = None  # that failed, or that has the metric
    repeats: Sequence[float] = ()  # the metric's value in each of the job's repeats


class FailureTarget:
    """On failure: the jobs that no other waits for."""

    subject: SearchedMetric | None = None

    def tested(self, plan: Plan) -> list[Job]:
        awaited = {name for job in plan.jobs for name in _prerequisites(plan, job, gathered=False)}
        return [job for job in plan.jobs if job.id not in awaited]

    def narrowed(self, plan: Plan) -> Plan:
        return plan

    def read(self, plan: Plan, jobs: Sequence[JobRecord]) -> PointResult:
        tested = {job.id for job in self.tested(plan)}
        own = [job for job in jobs if job["id"] in tested]
        for job in own:
            if job["exit_code"] == _CANNOT_TEST:
                return PointResult("does not build", job)
            if job["state"] == FAILED or (job["repeats"] and job["repeats"]["failed"]):
                return PointResult("failed", job)
        if broken := next((job for job in jobs if job["state"] == FAILED), None):
            return PointResult("does not build", broken)
        if not any(job["state"] in SUCCEEDED for job in own):
            return PointResult("does not build", own[0])
        return PointResult(1.0)


class MetricTarget(FailureTarget):
    """The one job that has the metric. What a parser will find is not known until it has run."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._step: str | None = None

    def tested(self, plan: Plan) -> list[Job]:
        words, jobs = self._key.split("."), plan.jobs
        step = self._step or next((job.step for job in jobs if self._key.startswith(f"{job.step}.")), None)
        if step:
            found = [job for job in jobs if job.step == step]
        elif not (found := [job for job in jobs if {self._key, words[0]} & job.metrics.keys()]):
            is_usage = self._key in USAGE
            found = super().tested(plan) if is_usage else [job for job in jobs if job.parse]
        if not found:
            known = [name for job in jobs for name in job.metrics]
            raise self._unknown([*known, *PROCESS_USAGE])
        if min(Counter(job.step for job in found).values()) > 1:
            raise self._several_jobs([job.id for job in found])
        return found

    def narrowed(self, plan: Plan) -> Plan:
        """Without the jobs that the measured ones can do without."""
        by_id = {job.id: job for job in plan.jobs}
        waiting, kept = self.tested(plan), set[str]()
        for job in waiting:
            if job.id not in kept:
                kept.add(job.id)
                waiting += (by_id[name] for name in _prerequisites(plan, job, gathered=True))
        groups = [[name for name in group if name in kept] for group in plan.groups]
        return plan._replace(jobs=[job for job in plan.jobs if job.id in kept], groups=groups)

    def read(self, plan: Plan, jobs: Sequence[JobRecord]) -> PointResult:
        tested = {job.id for job in self.tested(plan)}
        offered = [
            (job, found)
            for job in jobs
            if job["id"] in tested and job["state"] in SUCCEEDED
            for found in figures(job)
        ]
        matches = [(job, found) for job, found in offered if self._fits(job, found)]
        if not matches:
            result = super().read(plan, jobs)
            if isinstance(result.run, str):
                return result
            if not self.subject:
                raise self._unknown([found["name"] for _, found in offered])
            return PointResult("failed", {**offered[0][0], "reason": f"it gave no {self._key}"})
        (job, found), *others = matches
        if others:
            raise self._ambiguous(matches)
        self._step = job["step"]
        self.subject = self.subject or SearchedMetric(self._key, found["unit"], found["better"])
        factor = conversion(found["unit"], self.subject.unit)
        if factor is None:
            raise UserError(
                f"{self._key} has different units: {self.subject.unit or 'none'} at one point, and "
                f"{found['unit'] or 'none'} in run {job['run']}. Give it a `unit` in the step's `metrics`."
            )
        repeats = [sample * factor for sample in found["samples"]] if found.get("repeats") else []
        return PointResult((found["value"] or 0) * factor, job, repeats)

    def _fits(self, job: JobRecord, found: Metric) -> bool:
        labels = list(map(spelled, found["labels"].values()))
        tails = ("", *(f".{label}" for label in (*labels, ".".join(labels))))
        return self._key.removeprefix(f"{job['step']}.") in (found["name"] + tail for tail in tails)

    def _unknown(self, known: Sequence[str]) -> UserError:
        names = listed(list(dict.fromkeys(known)), 30)
        return UserError(f"--metric: the jobs have no metric '{self._key}'. They have: {names}.")

    def _several_jobs(self, ids: Sequence[str]) -> UserError:
        return UserError(
            f"a bisect follows one figure, and several jobs have {self._key}: {listed(ids, 4)}. "
            "Give each other axis one value, with --set AXIS=VALUE."
        )

    def _ambiguous(self, matches: Sequence[tuple[JobRecord, Metric]]) -> UserError:
        keys = list(
            dict.fromkeys(
                ".".join([job["step"], found["name"], *map(spelled, found["labels"].values())])
                for job, found in matches
            )
        )
        if len(keys) == 1:
            return self._several_jobs([job["id"] for job, _ in matches])
        return UserError(
            f"--metric: '{self._key}' stands for several figures. Name one of: {listed(keys, 20)}."
        )


def _prerequisites(plan: Plan, job: Job, gathered: bool) -> list[str]:
    groups = (*job.after, *(job.gather if gathered else ()))
    return [*job.needs, *(name for place in groups for name in plan.groups[place])]
