"""Plans a profile for a host: answers the planner's questions there, and checks what the profile requires."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tui_bench.agent.queue.run import Options
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Plan
from tui_bench.hosts.host import Forecast, Host
from tui_bench.profile import Requirement
from tui_bench.profile.planning.facts import HostInfo, ProbeResult


class AgentFacts:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._env = host.transport.context()["env"]
        self._probes: dict[tuple[object, ...], ProbeResult] = {}  # A profile with `on` is planned twice.

    @property
    def name(self) -> str:
        return self._host.name

    def info(self) -> HostInfo:
        return HostInfo(self._host.transport.home(), self._env, self._host.transport.python())

    def gpus(self) -> int:
        return len(self._host.request("devices.usable", env=self._env)[0]["devices"])

    def default_workdir(self) -> str:
        return self._host.transport.default_workdir()

    def glob(self, pattern: str, cwd: str) -> list[str]:
        return list(self._host.ask("glob", [[pattern, cwd]])[0])

    def which(self, name: str, cwd: str) -> str:
        return str(self._host.ask("which", [[name, cwd, self._env.get("PATH", "")]])[0])

    def probe(self, command: str, cwd: str, env: Mapping[str, str]) -> ProbeResult:
        key = (command, cwd, *env.items())
        if key not in self._probes:
            self._probes[key] = ProbeResult(
                *self._host.ask("probe", [[command, cwd, {**self._env, **env}]])[0]
            )
        return self._probes[key]

    def place(self, folder: Path, files: Sequence[str]) -> str:
        if self._host.is_local:
            return str(folder)
        from tui_bench.hosts.copying import send_luggage

        return send_luggage(self._host, folder, files)


class Prepared(NamedTuple):
    """A profile, planned for one host."""

    host: Host
    plan: Plan
    options: Options
    requirements: Sequence[Requirement]

    def forecast(self) -> list[Forecast]:
        return self.host.preview(self.plan, self.options)

    def check_requirements(self, forecast: Sequence[Forecast]) -> None:
        """A step's own count only if one of its jobs is to run."""
        to_run = {job.id for job, told in zip(self.plan.jobs, forecast, strict=False) if told.action == "run"}
        check_requirements(
            self.host, [r for r in self.requirements if r.jobs is None or not to_run.isdisjoint(r.jobs)]
        )


def check_requirements(host: Host, requirements: Sequence[Requirement]) -> None:
    """Raises one error that lists all that are unmet."""
    if not requirements:
        return
    inherited = host.transport.context()["env"]
    # Only a command needs the whole environment, and there may be a requirement for every job.
    path = {"PATH": inherited.get("PATH", "")}
    calls = [
        [r.kind, r.value, r.cwd, {**(inherited if r.kind == "run" else path), **r.env}] for r in requirements
    ]
    by_hint: dict[str, dict[str, None]] = {}
    for requirement, problem in zip(requirements, host.ask("unmet", calls), strict=True):
        if problem:
            by_hint.setdefault(requirement.hint, {})[f"{requirement.where}: {problem}"] = None
    lines = [line for hint, problems in by_hint.items() for line in (*problems, hint and f"  {hint}") if line]
    if lines:
        raise UserError(
            "\n".join([f"{host.name} lacks what the profile requires, so nothing was queued.", *lines])
        )
