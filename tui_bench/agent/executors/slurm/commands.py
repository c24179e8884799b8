"""Slurm's own commands. They block, so they run off the agent's loop."""

from __future__ import annotations

import math
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tui_bench.core.plan import Job, gpu_count

_SECONDS = 120
_MARGIN_SECONDS = 60  # for judging the result once the job has used all its time
# The controller is away or busy, or a limit on queued jobs has been reached: waiting cures these.
_PASSING = re.compile(
    r"(?i)unable to contact|connect failure|timed out|temporarily|try again|standby mode|zero bytes were"
    r"|connection (?:refused|reset)|Max\w*Submit|GrpSubmit"
)
_GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")


class SlurmError(Exception):
    """Its text is Slurm's own."""

    @property
    def may_pass(self) -> bool:
        return bool(_PASSING.search(str(self)))


class NoSlurmError(SlurmError):
    """Its commands cannot be found."""


class Listed(NamedTuple):
    id: str
    state: str
    reason: str


def options_for(job: Job) -> tuple[str, ...]:
    """The job's own `slurm` table wins over what follows from its other keys."""
    options = {name.replace("_", "-"): value for name, value in job.slurm.items()}
    gres = str(options.get("gres", ""))
    if job.wanted_gpus() and "gpu" not in gres and not any(name in options for name in _GPU_OPTIONS):
        options["gres"] = ",".join(filter(None, [gres, f"gpu:{gpu_count(job.wanted_gpus())}"]))
    if job.timeout:
        starting = (job.service.get("timeout") or 300) if job.service else 0
        options.setdefault(
            "time", math.ceil((job.timeout * (job.warmup + 1) + starting + _MARGIN_SECONDS) / 60)
        )
    if job.exclusive:
        options.setdefault("exclusive", True)
    given = ((name, value) for name, value in sorted(options.items()) if value is not False and value != "")
    return tuple(f"--{name}" if value is True else f"--{name}={value}" for name, value in given)


def sbatch(
    arguments: Sequence[str], script: str, env: Mapping[str, str], keep_open: Sequence[int] = ()
) -> str:
    """Returns the job's id."""
    said = _run(["sbatch", "--parsable", "--no-requeue", *arguments], env, script, keep_open)
    return said.strip().rpartition("\n")[2].partition(";")[0]


def squeue(env: Mapping[str, str], user: int) -> dict[str, Listed]:
    """The user's array tasks, by "NAME/INDEX", including those that ended in the last few minutes."""
    flags = ["--noheader", "--all", "--array", "--states=all", f"--user={user}", "--format=%F|%K|%T|%j|%r"]
    lines = _run(["squeue", *flags], _without("SQUEUE_", env)).splitlines()
    rows = (line.split("|", 4) for line in lines if line.count("|") >= 4)
    return {
        f"{name}/{index}": Listed(f"{array}_{index}", state, reason.strip())
        for array, index, state, name, reason in rows
    }


def scancel(ids: Sequence[str], env: Mapping[str, str]) -> None:
    _run(["scancel", "--quiet", *ids], _without("SCANCEL_", env))


def _without(prefix: str, env: Mapping[str, str]) -> dict[str, str]:
    """The user's defaults for a command would narrow what it acts on."""
    return {name: value for name, value in env.items() if not name.startswith(prefix)}


def _run(command: list[str], env: Mapping[str, str], text: str = "", keep_open: Sequence[int] = ()) -> str:
    try:
        done = subprocess.run(
            command, env=env, input=text.encode(), capture_output=True, timeout=_SECONDS, pass_fds=keep_open
        )
    except FileNotFoundError:
        raise NoSlurmError(f"{command[0]} is not on the PATH") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} timed out") from None
    except OSError as error:
        raise SlurmError(f"{command[0]}: {error.strerror}") from None
    if done.returncode:
        said = "; ".join(filter(None, done.stderr.decode(errors="replace").splitlines()))
        raise SlurmError(said or f"{command[0]} exited with {done.returncode}")
    return done.stdout.decode(errors="replace")
