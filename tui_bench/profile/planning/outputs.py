"""Refuses outputs that could not be written, or that would put other files at risk."""

import posixpath
from collections.abc import Callable, Iterable, Mapping

from tui_bench.core.plan import Job
from tui_bench.profile.load.loader import StepDefinition
from tui_bench.profile.problems import ProblemList

_OWN_NAME = "Give each job a name of its own, with every axis that it reads in it."


class OutputChecker:
    def __init__(self, steps: Mapping[str, StepDefinition], workdir: str, problems: ProblemList) -> None:
        self._steps = steps
        self._workdir = workdir
        self._problems = problems
        self._owners: dict[str, tuple[Job, str]] = {}
        self._reported: set[tuple[str, str]] = set()

    def check(self, jobs: Iterable[Job], waits_for: Callable[[str], set[str]]) -> None:
        for job in jobs:
            for name in job.outputs:
                self._claim(job, name)
            if job.stderr:
                self._check_place(job, "stderr", job.stderr, job.path(job.stderr))
        for job in jobs:
            if job.index:
                self._check_index(job, job.index["path"])
        self._check_nesting(waits_for)

    def _claim(self, job: Job, name: str) -> None:
        path, key = job.path(name), "stdout" if name == job.stdout else "outputs"
        self._check_place(job, key, name, path)
        owner, _ = self._owners.setdefault(path, (job, name))
        if owner is not job:
            self._report(job, key, f"{owner.id} and {job.id} both write '{name}'", _advice(owner, job))

    def _check_index(self, job: Job, name: str) -> None:
        path = job.path(name)
        self._check_place(job, "index", name, path)
        if path in self._owners:
            cause = f"the index '{name}' is also an output of {self._owners[path][0].id}"
            self._report(job, "index", cause, "tui-bench writes the index; give it a file of its own.")

    def _check_place(self, job: Job, key: str, name: str, path: str) -> None:
        inside = path.rstrip("/") + "/"
        if inside.startswith("/dev/") and not path.startswith("/dev/shm/"):
            self._report(job, key, f"'{name}' is under /dev", "Name a real file, or redirect in the command.")
        elif "/.tui-bench/" in inside:
            self._report(job, key, f"'{name}' is in a .tui-bench folder", "That holds receipts; use another.")
        elif f"{self._workdir}/".startswith(inside) or f"{job.cwd}/".startswith(inside):
            self._report(
                job, key, f"'{name}' is, or contains, the work folder", "Name what it leaves inside."
            )
        elif key != "outputs" and name.endswith("/"):
            self._report(job, key, f"'{name}' is a folder", "Name a file.")
        for read in job.inputs:
            if f"{job.path(read)}/".startswith(inside):
                cause = f"'{name}' is, or contains, the job's own input '{read}'"
                self._report(job, key, cause, "Write the result under another name.")

    def _check_nesting(self, waits_for: Callable[[str], set[str]]) -> None:
        enclosing: dict[str, list[tuple[Job, str]]] = {"": []}

        def owners_of(folder: str) -> list[tuple[Job, str]]:
            if folder not in enclosing:
                own = [self._owners[folder]] if folder in self._owners else []
                enclosing[folder] = own + owners_of(posixpath.dirname(folder).rstrip("/"))
            return enclosing[folder]

        for path, (job, name) in self._owners.items():
            for owner, outer in owners_of(path.rpartition("/")[0]):
                if not outer.endswith("/"):
                    cause = f"{job.id} writes '{name}' inside '{outer}', which is a file of {owner.id}"
                    self._report(owner, "outputs", cause, "End a folder's name with /.")
                # A folder is compared by its contents, so a later write into it would re-run its owner.
                elif owner is not job and not owner.always and job.step not in waits_for(owner.step):
                    cause = f"{job.id} writes '{name}' inside '{outer}', so {owner.id} could never be kept"
                    self._report(
                        owner, "outputs", cause, "List the files that this step leaves, not the folder."
                    )

    def _report(self, job: Job, key: str, cause: str, advice: str) -> None:
        """Once for each key and kind of fault, however many jobs have it."""
        if (f"{job.step}.{key}", advice) not in self._reported:
            self._reported.add((f"{job.step}.{key}", advice))
            step = self._steps[job.step]
            self._problems.add(step.keys[key].origin if key in step.keys else step.origin, cause, advice)


def _advice(owner: Job, job: Job) -> str:
    differing = [axis for axis, value in job.params.items() if owner.params.get(axis) != value]
    if owner.step != job.step or not differing:
        return _OWN_NAME
    return f"Put {{{{ {differing[0]} }}}} in the name."
