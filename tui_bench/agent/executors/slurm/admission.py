"""Refuses a run that Slurm would, or that another login node is already submitting."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping

from tui_bench.agent.executors.slurm.commands import NoSlurmError, SlurmError, options_for, sbatch
from tui_bench.agent.system.machine import machine_name, read_text
from tui_bench.agent.system.state_folder import StateFolder, own_folder
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Job

_MOST_TESTED = 20  # distinct requests; the rest are refused, if at all, when their turn comes


def check(jobs: Iterable[Job], env: Mapping[str, str], folder: StateFolder, digest: str) -> None:
    marker = _marker(folder, digest)
    machine, _, owner = read_text(marker).partition("\n")
    if owner and owner != folder.path:
        raise UserError(
            f"this run is already being submitted from {machine}. Give the command there to attach to it. "
            f"If that machine is gone for good, cancel its jobs with scancel and remove {marker}"
        )
    requests: dict[tuple[str, ...], str] = {}
    for job in jobs:
        if not (job.skip or job.elsewhere) and len(requests) < _MOST_TESTED:
            requests.setdefault(options_for(job), job.id)
    for options, name in requests.items():
        try:
            sbatch(["--test-only", *options], "#!/bin/sh\n", env)
        except SlurmError as error:
            if isinstance(error, NoSlurmError):
                way_out = "Use a login node, here or with --host; its `setup` can load Slurm's module."
                raise UserError(f"{error}. {way_out}") from None
            if not error.may_pass:
                asked = " ".join(options) or "no options"
                raise UserError(
                    f"Slurm refuses {name} ({asked}): {error}. Change its `slurm` table."
                ) from None
    with contextlib.suppress(OSError):
        own_folder(os.path.dirname(marker))
        with open(marker, "w") as file:
            file.write(f"{machine_name()}\n{folder.path}")


def forget(folder: StateFolder, digest: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_marker(folder, digest))


def _marker(folder: StateFolder, digest: str) -> str:
    """Beside the machines' own folders, where every login node looks."""
    return os.path.join(folder.home, "slurm-runs", digest)
