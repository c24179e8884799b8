"""One command as a run of its own."""

import posixpath

from tui_bench.core import requests
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Job, Plan
from tui_bench.hosts.host import Host

NAME = "add"


def folder_on(host: Host, workdir: str | None = None) -> str:
    if workdir and workdir.partition("/")[0] == "~":
        workdir = host.transport.home() + workdir[1:]
    folder = posixpath.normpath(posixpath.join(host.transport.default_workdir(), workdir or ""))
    if workdir and host.ask(requests.unmet([("path", folder, "/", {})]))["problems"][0]:
        raise UserError(f"--workdir: {folder} does not exist on {host.name}. Make it, or give another.")
    return folder


def plan_of(command: str, cwd: str, gpus: int, name: str = NAME) -> Plan:
    return Plan(NAME, "", cwd, [Job(name, name, command, cwd, always=True, gpus=gpus)], steps=[name])
