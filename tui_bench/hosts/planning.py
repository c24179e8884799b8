"""Plans a profile for a host: answers the planner's questions there, and checks what the profile requires."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tui_bench.agent.errors import UserError
from tui_bench.hosts.host import Host
from tui_bench.profile import Requirement
from tui_bench.profile.facts import HostInfo, ProbeResult


class AgentFacts:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._env = host.transport.context()["env"]

    @property
    def name(self) -> str:
        return self._host.name

    def info(self) -> HostInfo:
        return HostInfo(self._host.transport.home(), self._env, self._host.transport.python())

    def default_workdir(self) -> str:
        return self._host.transport.default_workdir()

    def glob(self, pattern: str, cwd: str) -> list[str]:
        return list(self._host.ask("glob", [[pattern, cwd]])[0])

    def which(self, name: str, cwd: str) -> str:
        return str(self._host.ask("which", [[name, cwd, self._env.get("PATH", "")]])[0])

    def probe(self, command: str, cwd: str, env: Mapping[str, str]) -> ProbeResult:
        return ProbeResult(*self._host.ask("probe", [[command, cwd, {**self._env, **env}]])[0])

    def place(self, folder: Path, files: Sequence[str]) -> str:
        return str(folder)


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
