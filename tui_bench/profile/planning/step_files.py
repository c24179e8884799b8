"""A step's own `files`: they are its jobs' inputs, and on another host it gets its own copy.

A copy is named after its content. If all steps shared one, editing any file would change every command.
"""

import json
import posixpath
from collections.abc import Mapping

from tui_bench.core.plan import Job
from tui_bench.profile.load.loader import Profile
from tui_bench.profile.planning.host_queries import HostQueries
from tui_bench.profile.planning.jobs import StepJobs

_IDENTITY = ("id", "params", "needs")


def attach_step_files(
    steps: Mapping[str, StepJobs], profile: Profile, host: HostQueries, workdir: str
) -> None:
    shipped_files = profile.shipped_files
    with_service = [name for name, step in profile.steps.items() if "service" in step.keys]
    for folder in shipped_files.entries:
        if shipped_files.steps_listing(folder) == {None}:
            continue
        full_copy = host.here(folder)
        written = (
            job.path(name) for step in steps.values() for job in step.jobs.values() for name in job.outputs
        )
        writes_into_copy = any(path.startswith(full_copy) for path in (workdir, *written))
        for step in steps:
            # Steps with a service share one copy: with a path each, the service would restart for each.
            sharing = with_service if step in with_service else [step]
            here = (
                full_copy
                if writes_into_copy
                else host.place(folder, shipped_files.files_in(folder, [None, *sharing]))
            )
            own = [f"{here}/{file}" for file in shipped_files.files_in(folder, [step])]
            for job in steps[step].jobs.values():
                if here != full_copy:
                    _point_at_copy(job, full_copy, here)
                job.inputs = (*job.inputs, *own)


def _point_at_copy(job: Job, old: str, new: str) -> None:
    """Replacing text is safe: two copies differ only in their folder's name, which needs no quoting."""
    fields = json.dumps({name: value for name, value in vars(job).items() if name not in _IDENTITY})
    vars(job).update(json.loads(fields.replace(posixpath.basename(old), posixpath.basename(new))))
