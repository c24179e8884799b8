"""From a command's flags to a plan, for `run` and `plan`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tui_bench.agent.errors import UserError
from tui_bench.hosts.host import Forecast, Host, open_host

if TYPE_CHECKING:
    from tui_bench.agent.plan import Plan
    from tui_bench.agent.run import Options
    from tui_bench.profile import Requirement


class Prepared(NamedTuple):
    host: Host
    plan: "Plan"
    options: "Options"
    requirements: "Sequence[Requirement]"

    def forecast(self) -> list[Forecast]:
        return self.host.preview(self.plan, self.options)

    def check_requirements(self, forecast: Sequence[Forecast]) -> None:
        """A step's own count only if one of its jobs is to run."""
        from tui_bench.hosts.planning import check_requirements

        to_run = {job.id for job, told in zip(self.plan.jobs, forecast, strict=False) if told.action == "run"}
        check_requirements(
            self.host, [r for r in self.requirements if r.jobs is None or not to_run.isdisjoint(r.jobs)]
        )


def prepare(
    profile_name: str,
    host_name: str | None,
    force: bool,
    keep_existing: bool,
    share_gpus: bool,
    **choices: Any,
) -> Prepared:
    if force and keep_existing:
        raise UserError("--force runs everything again and --keep-existing nothing. Give one of them.")
    host = open_host(host_name)
    host.transport.prepare()  # The agent starts while the planner loads.

    from tui_bench.hosts.planning import AgentFacts
    from tui_bench.profile import Choices, build_plan, load_profile
    from tui_bench.profile.catalog import find_profile

    choices.pop("slurm")
    profile = load_profile(find_profile(profile_name))
    planned = build_plan(profile, Choices(**choices), AgentFacts(host), os.environ)
    return Prepared(
        host,
        planned.plan,
        {"force": force, "keep_existing": keep_existing, "share_gpus": share_gpus},
        planned.requirements,
    )
