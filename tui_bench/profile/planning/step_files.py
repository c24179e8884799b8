"""A step's own `files`: they are its jobs' inputs, and on another host it has a copy to itself.

A copy is named after its content. If all steps shared one, editing any file would change every command.
"""

import json
import posixpath
from collections.abc import Mapping

from tui_bench.core.plan import Job
from tui_bench.profile.load.loader import Profile
from tui_bench.profile.planning.host_queries import Host
from tui_bench.profile.planning.jobs import StepJobs

_IDENTITY = ("id", "params", "needs")


def give_files(steps: Mapping[str, StepJobs], profile: Profile, host: Host, workdir: str) -> None:
    luggage = profile.luggage
    served = [name for name, step in profile.steps.items() if "service" in step.keys]
    for folder in luggage.entries:
        if luggage.users_in(folder) == {None}:
            continue
        whole = host.here(folder)
        written = (
            job.path(name) for step in steps.values() for job in step.jobs.values() for name in job.outputs
        )
        is_shared = any(path.startswith(whole) for path in (workdir, *written))
        for step in steps:
            company = served if step in served else [step]  # Or a service would start anew for each step.
            here = whole if is_shared else host.place(folder, luggage.files_in(folder, [None, *company]))
            own = [f"{here}/{file}" for file in luggage.files_in(folder, [step])]
            for job in steps[step].jobs.values():
                if here != whole:
                    _move(job, whole, here)
                job.inputs = (*job.inputs, *own)


def _move(job: Job, old: str, new: str) -> None:
    """Two copies differ only in their last names, which no quoting changes."""
    fields = json.dumps({name: value for name, value in vars(job).items() if name not in _IDENTITY})
    vars(job).update(json.loads(fields.replace(posixpath.basename(old), posixpath.basename(new))))
