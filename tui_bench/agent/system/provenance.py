"""Where a run's results come from: the machine, and the state of the work folder."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from tui_bench.agent.system.machine import read_text
from tui_bench.core.record import Commit
from tui_bench.core.replies import Machine

_SECONDS = 5


def is_quick(workdir: str) -> bool:
    """Whether `describe` starts no process."""
    return sys.platform != "darwin" and not _in_repository(workdir)


def describe(workdir: str, env: Mapping[str, str]) -> Machine:
    system = os.uname()
    release = _field("/etc/os-release", "PRETTY_NAME=").strip('"')
    cpu = _field("/proc/cpuinfo", "model name").lstrip("\t: ")
    if sys.platform == "darwin":
        cpu = _output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], "/", env) or ""
    return {
        "hostname": system.nodename,
        "os": ", ".join(filter(None, [release, f"{system.sysname} {system.release}"])),
        "cpu": f"{cpu or system.machine} ({os.cpu_count()} threads)",
        "git": _git(workdir, env) if _in_repository(workdir) else None,
    }


def _git(workdir: str, env: Mapping[str, str]) -> Commit | None:
    """Only tracked files count as dirty: a sweep's own results are usually untracked."""
    while not os.path.isdir(workdir):
        workdir = os.path.dirname(workdir)
    status = _output(
        ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"], workdir, env
    )
    lines = (status or "").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), "(initial)")
    return (
        None if commit == "(initial)" else {"commit": commit, "dirty": any(line[0] != "#" for line in lines)}
    )


def _in_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git")) or (
        folder != "/" and _in_repository(os.path.dirname(folder))
    )


def _field(path: str, start: str) -> str:
    return next((line[len(start) :] for line in read_text(path).splitlines() if line.startswith(start)), "")


def _output(command: list[str], cwd: str, env: Mapping[str, str]) -> str | None:
    import subprocess

    try:
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").strip()
