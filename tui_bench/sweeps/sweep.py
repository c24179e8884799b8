"""What one command queues: a run on one host, or runs on several."""

import gc
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.hosts.host import Forecast, Host

if TYPE_CHECKING:
    from tui_bench.core.plan import Job
    from tui_bench.sweeps.host_plan import Prepared

_T = TypeVar("_T")


class Share(NamedTuple):
    """One run."""

    host: Host  # for whoever follows it
    run_id: str
    attached: bool
    jobs: int  # without those that only stand in for others
    forecast: Mapping[str, Forecast]  # by job id; empty unless it was asked for
    taken_over: int = 0  # of its jobs, those that an earlier share counted too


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
        """Find out what each job would do."""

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
        """Begin what only an attached client can do. Here that is nothing, so the plans' jobs may go."""
        is_large = self.is_large
        for prepared in self.plans.values():
            prepared.plan.jobs.clear()
        if is_large:
            gc.collect()  # The planner's closures hold them in cycles.

    def stop(self) -> None:
        """Move and carry nothing more."""

    @property
    def is_complete(self) -> bool:
        """Whether `shares` will grow no more."""
        return True

    def in_order(self, jobs: list[JobRecord]) -> list[JobRecord]:
        """As the plan has them, given the jobs of each share in turn."""
        return jobs

    def _check(self, name: str) -> None:
        self.plans[name].check_requirements(list(self._forecasts.get(name, {}).values()))

    def _on_each(self, work: Callable[["Prepared"], _T]) -> dict[str, _T]:
        problems: dict[str, UserError] = {}
        results = side_by_side(self.plans, lambda name: work(self.plans[name]), problems)
        self.drop(problems)
        return results


def side_by_side(
    names: Iterable[str], work: Callable[[str], _T], problems: dict[str, UserError]
) -> dict[str, _T]:
    """The work for each host, at once, so that a slow one costs the others no more than its time limit."""
    outcomes: dict[str, _T | Exception | None] = dict.fromkeys(names)

    def attempt(name: str) -> None:
        try:
            outcomes[name] = work(name)
        except Exception as error:
            outcomes[name] = error

    threads = [threading.Thread(target=attempt, args=(name,), daemon=True) for name in list(outcomes)[1:]]
    for thread in threads:
        thread.start()
    for name in list(outcomes)[:1]:
        attempt(name)
    for thread in threads:
        thread.join()
    results: dict[str, _T] = {}
    for name, outcome in outcomes.items():
        if isinstance(outcome, UserError):
            problems[name] = outcome
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            results[name] = outcome  # type: ignore[assignment]
    return results


def as_one(problems: Iterable[UserError]) -> UserError:
    distinct = list({str(problem): problem for problem in problems}.values())
    if len(distinct) == 1:
        return distinct[0]
    together = UserError("\n".join(map(str, distinct)))
    together.exit_code = max(problem.exit_code for problem in distinct)
    return together
