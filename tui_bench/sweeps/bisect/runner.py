"""Makes a search's runs on a host.

A run's id follows from the search, the point's work and how many runs the point has had. The host's history
is therefore the only record: the same search names the same runs, reads those that exist, and goes on.
"""

import base64
import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from tui_bench.core import requests
from tui_bench.core.errors import HostError, UserError
from tui_bench.core.plan import Job, Plan
from tui_bench.core.protocol import to_json
from tui_bench.core.record import JobRecord
from tui_bench.core.states import CANCELLED, FAILED, KEPT
from tui_bench.hosts.mirror import Mirror
from tui_bench.results.bisect.state import Point, RunResult
from tui_bench.results.bisect.summary import SearchedMetric
from tui_bench.sweeps.bisect.points import OutsideCheckoutError, ValuePoints, outputs_of, sources_of
from tui_bench.sweeps.bisect.target import FailureTarget, PointResult
from tui_bench.sweeps.host_plan import HostPlan

_TICK_SECONDS = 0.1
_OUTSIDE_SIGNALS = (129, 130, 143)  # HUP, INT and TERM, as exit codes. KILL may be the lack of memory.


class BisectListener(Protocol):
    def waiting(self, name: str, mirror: Mirror) -> None:
        """Called often while a point runs."""

    def judged(self, point: Point, subject: SearchedMetric | None) -> None: ...

    def warn(self, message: str) -> None: ...


@dataclass
class _Point:
    host_plan: HostPlan
    work: str = ""  # all that its results depend on
    runs: int = 0
    is_built: bool = False
    sweep: tuple[str, Sequence[float]] = ("", ())  # the run that its kept result is from, and its repeats


@dataclass
class Runner:
    points: ValuePoints
    target: FailureTarget
    search: str  # runs that were made in turns serve only searches that are alike in this
    force: bool
    listener: BisectListener
    made: int = 0
    reused: int = 0
    troubles: dict[str, UserError | JobRecord] = field(default_factory=dict)  # why a point gave no result
    _planned: dict[str, _Point | None] = field(default_factory=dict)

    def measure(self, name: str) -> RunResult:
        """One more run of the point. The ends are planned first, so that a faulty profile is an error."""
        point = self._ends and self._point(name)
        if not point:
            return "does not build"
        point.work = point.work or self._work_at(point)
        result = None
        while result is None:
            result = self._run(name, point)
        if isinstance(result.run, str) and result.job:
            self.troubles[name] = result.job
        point.is_built |= result.run != "does not build"
        return result.run

    def swept_rounds(self, names: Sequence[str]) -> list[Sequence[float]]:
        """The points' stored repeats, if one run made them all, and so in turns."""
        sweeps = [point.sweep for point in map(self._point, names) if point]
        together = len(sweeps) == len(names) and len({run for run, _ in sweeps}) == 1
        return list(zip(*(repeats for _, repeats in sweeps), strict=False)) if together else []

    def forget(self) -> None:
        """Let the next search make its own runs."""
        self._generation_after(advance=True)

    @cached_property
    def _ends(self) -> list[HostPlan]:
        """Those that can be planned. If neither can, the fault is the profile's."""
        names = self.points.names[0], self.points.names[-1]
        ends = [point.host_plan for point in map(self._point, names) if point]
        if not ends:
            raise next(trouble for trouble in self.troubles.values() if isinstance(trouble, UserError))
        if len(ends) == 2 and _work_of(ends[0].plan, ids=False) == _work_of(ends[1].plan, ids=False):
            var = self.points.var
            raise UserError(
                f"the jobs are the same at {names[0]} and {names[1]}, as none of them reads '{var}'. "
                f"Use {{{{ {var} }}}} in a step."
            )
        return ends

    @cached_property
    def _generation(self) -> int:
        return self._generation_after(advance=self.force)

    @cached_property
    def _stored(self) -> set[str]:
        return {run["id"] for run in self._ends[0].host.runs()}

    @cached_property
    def _shared(self) -> set[str]:
        """The outputs that one point would leave for another."""
        first, last = self._ends[0].plan, self._ends[-1].plan
        shared = set(outputs_of(first.jobs)) & set(outputs_of(last.jobs))
        tested = {job.id for job in self.target.tested(first)}
        for job in self.target.narrowed(first).jobs if first is not last else ():
            if job.id not in tested and self.points.var in job.params and shared & set(outputs_of([job])):
                self.listener.warn(
                    f"{job.step} writes {job.outputs[0]} at every point, so it runs again at each change of "
                    f"point. To build each once, put {{{{ {self.points.var} }}}} in that path."
                )
        return shared

    def _generation_after(self, advance: bool) -> int:
        host, plan, *_ = self._ends[0]
        key = f"{self.points.var} {plan.source}"
        return host.ask(requests.generation(key, advance))["count"]

    def _point(self, name: str) -> _Point | None:
        """A probe that fails at one point, or a requirement that it lacks, means that it does not build."""
        if name not in self._planned:
            try:
                host_plan = self.points.plan(name)
                host_plan.check_requirements(host_plan.dry_run() if host_plan.requirements else ())
                self._planned[name] = _Point(host_plan)
            except (HostError, OutsideCheckoutError):
                raise
            except UserError as error:
                self._planned[name], self.troubles[name] = None, error
        return self._planned[name]

    def _work_at(self, point: _Point) -> str:
        host, plan, *_ = point.host_plan
        sources = host.ask(requests.digests(sources_of(plan)))["digests"]
        return to_json([self.search, self._generation, _work_of(plan, ids=True), sources])

    def _id_of(self, point: _Point, number: int) -> str:
        digest = hashlib.sha256(f"{number} {point.work}".encode(errors="surrogatepass")).digest()
        return "b" + base64.b32encode(digest).decode().lower()[:9]

    def _run(self, name: str, point: _Point) -> PointResult | None:
        """None if the run says nothing about the point."""
        point.runs += 1
        run_id, plan = self._id_of(point, point.runs), self._plan_for(name, point)
        is_new = run_id not in self._stored
        jobs = self._finish(name, point, plan, run_id, is_new)
        if cut := next(filter(_was_cut_short, jobs), None):
            if is_new:
                raise UserError(f"{cut['id']} was cut short: {cut['reason']}. The same command goes on.")
            return None
        result = self.target.read(plan, jobs)
        tested = {job.id for job in self.target.tested(plan)}
        kept = [job for job in jobs if job["id"] in tested and job["state"] == KEPT]
        if any(not job["measured_in"] for job in kept):  # An adopted output may come from any point.
            return None
        if kept and result.job and result.repeats:
            point.sweep = result.job["measured_in"] or "", result.repeats
        if is_new and len(kept) < len(tested):
            self.made += 1
        else:
            self.reused += max(len(result.repeats), 1)
        return result

    def _finish(self, name: str, point: _Point, plan: Plan, run_id: str, is_new: bool) -> list[JobRecord]:
        host, _, options, _ = point.host_plan
        try:
            if is_new:
                force = self.force and not point.is_built
                host.submit(plan, {**options, "force": force}, "bisect", alone=True, run_id=run_id)
            mirror = Mirror(host, [run_id])
            mirror.update(_TICK_SECONDS)
            while not mirror.finished:
                self.listener.waiting(name, mirror)
                mirror.update(_TICK_SECONDS)
        except KeyboardInterrupt:
            host.close()  # A request may have been cut in half.
            with contextlib.suppress(UserError):
                host.twin(patient=False).cancel(run_id)
            raise
        self.listener.waiting(name, mirror)
        return mirror.jobs()

    def _plan_for(self, name: str, point: _Point) -> Plan:
        """Each job runs at most once. A point's first run may be a kept result; its later ones are new."""
        plan = self.target.narrowed(point.host_plan.plan)
        tested = {job.id for job in self.target.tested(plan)}
        needed = {need for job in plan.jobs for need in job.needs}
        jobs = []
        for job in plan.jobs:
            job = job.but(repeat={"max": 1} if job.repeat else None, index=None)
            is_own = self.points.var in job.params
            is_shared = not self._shared.isdisjoint(outputs_of([job]))
            if job.id in tested and (point.runs > 1 or is_shared or not is_own):
                job = _anew(job, is_warm=point.is_built and not plan.slurm, is_needed=job.id in needed)
            elif is_own and is_shared:  # Its command may be the same, after a step that has no outputs.
                job.rerun_on = [*job.rerun_on, name]
            jobs.append(job)
        # A job with no outputs is stored under its source, and must not take the place of the user's result.
        is_apart = any(job.always and not job.outputs for job in jobs if job.id in tested)
        return plan._replace(jobs=jobs, fail_fast=False, source=plan.source + "#bisect" * is_apart)


def _anew(job: Job, is_warm: bool, is_needed: bool) -> Job:
    job = job.but(always=True, repeat=None, warmup=0 if is_warm and not job.service else job.warmup)
    only_prints = list(job.outputs) == [job.stdout] and not (job.parse_from or job.stderr or is_needed)
    return job.but(stdout="", outputs=()) if only_prints else job


def _work_of(plan: Plan, ids: bool) -> str:
    aside = ("repeat", "index") if ids else ("id", "params", "needs")
    jobs = [{key: value for key, value in job.to_json().items() if key not in aside} for job in plan.jobs]
    return to_json([plan.workdir, plan.files, plan.slurm, jobs])


def _was_cut_short(job: JobRecord) -> bool:
    from_outside = job["cause"] == "lost" or (
        job["cause"] == "signal" and job["exit_code"] in _OUTSIDE_SIGNALS
    )
    return bool(job["state"] == CANCELLED or (job["state"] == FAILED and from_outside))
