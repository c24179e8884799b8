"""What one command queues: a run on one host, or runs on several."""

import gc
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tui_bench.core.errors import UserError
from tui_bench.core.record import Forecast, JobRecord
from tui_bench.hosts.host import Host
from tui_bench.sweeps.side_by_side import as_one, side_by_side

if TYPE_CHECKING:
    from tui_bench.core.plan import Job
    from tui_bench.sweeps.host_plan import Prepared

_T = TypeVar("_T")


class Share(NamedTuple):
    """One of a sweep's runs."""

    host: Host  # for whoever follows it
    run_id: str
    attached: bool
    jobs: int  # without placeholders for other hosts' jobs
    forecast: Mapping[str, Forecast]  # by job id; empty unless it was asked for
    taken_over: int = 0  # of its jobs, those that an earlier run counted too


class Sweep:
    """Each host runs its whole plan, and none knows of another."""

    needs_a_client = False  # to carry outputs between hosts

    def __init__(self, plans: Mapping[str, "Prepared"], problems: dict[str, UserError]) -> None:
        self.plans = dict(plans)
        self.problems = problems  # of the hosts that have dropped out
        self.shares: list[Share] = []  # It grows when work moves.
        self._forecasts: dict[str, dict[str, Forecast]] = {}

    @property
    def is_large(self) -> bool:
        from tui_bench.core.plan import MANY_JOBS

        return sum(len(prepared.plan.jobs) for prepared in self.plans.values()) > MANY_JOBS

    def foresee(self) -> None:
        """Ask each host, once, what each job would do."""

        def ask(prepared: "Prepared") -> dict[str, Forecast]:
            return {job.id: told for job, told in zip(prepared.plan.jobs, prepared.forecast(), strict=True)}

        self._forecasts = self._forecasts or self._on_each(ask)

    def listing(self) -> list[tuple[str, "Job", Forecast]]:
        """Each job with its host, and what it would do there."""
        self.foresee()
        return [
            (name, job, self._forecasts[name][job.id])
            for name, prepared in self.plans.items()
            for job in prepared.plan.jobs
        ]

    def unmet(self) -> dict[str, UserError]:
        """By host, what it lacks of the profile's requirements."""
        if any(each.jobs for prepared in self.plans.values() for each in prepared.requirements):
            self.foresee()
        lacking: dict[str, UserError] = {}
        side_by_side(self.plans, self._check, lacking)
        return lacking

    def drop(self, problems: Mapping[str, UserError]) -> None:
        """Go on without these hosts. Raises when no other is left."""
        self.problems.update(problems)
        self.plans = {name: prepared for name, prepared in self.plans.items() if name not in problems}
        if not self.plans:
            raise as_one(self.problems.values())

    def submit(self) -> None:
        def queue(prepared: "Prepared") -> Share:
            host, plan = prepared.host, prepared.plan
            forecast = self._forecasts.get(host.name, {})
            return Share(
                host, *host.submit(plan, prepared.options), len(plan.jobs) - len(plan.dormant()), forecast
            )

        self.shares += self._on_each(queue).values()

    def tend(self) -> None:
        """Start moving jobs and outputs between hosts. Here none moves, so it frees the plans' jobs."""
        is_large = self.is_large
        for prepared in self.plans.values():
            prepared.plan.jobs.clear()
        if is_large:
            gc.collect()  # The planner's closures hold them in cycles.

    def stop(self) -> None:
        """Move no more jobs or outputs between hosts."""

    @property
    def is_complete(self) -> bool:
        """Whether `shares` will grow no more."""
        return True

    def in_order(self, jobs: list[JobRecord]) -> list[JobRecord]:
        """As the plan has them, given the jobs of each run in turn."""
        return jobs

    def _check(self, name: str) -> None:
        self.plans[name].check_requirements(list(self._forecasts.get(name, {}).values()))

    def _on_each(self, work: Callable[["Prepared"], _T]) -> dict[str, _T]:
        problems: dict[str, UserError] = {}
        results = side_by_side(self.plans, lambda name: work(self.plans[name]), problems)
        self.drop(problems)
        return results
