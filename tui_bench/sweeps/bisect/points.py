"""What `--over` names, and the profile's plan at each of its points."""

import json
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tui_bench.core import requests
from tui_bench.core.errors import HostError, UserError
from tui_bench.core.plan import Job, Plan
from tui_bench.profile.planning.choices import Choices, read_given
from tui_bench.profile.problems import ProblemList
from tui_bench.profile.values import label_text
from tui_bench.sweeps.host_plan import HostPlan

PlanWith = Callable[[Choices], HostPlan]

_SHORT_HASH = 10


class ValuePoints:
    """A var's values, in the user's own work folder."""

    noun = "point"

    def __init__(self, var: str, names: Sequence[str], plan_with: PlanWith, choices: Choices) -> None:
        self.var = var
        self.names = names
        self.full_names = {name: name for name in names}
        self.subjects: dict[str, str] = {}
        self._plan, self._choices = plan_with, choices

    def plan(self, name: str) -> HostPlan:
        """The var is swept over its one value, so that jobs have the ids that a sweep gives them."""
        choices, value = self._choices, self.full_names[name]
        swept = f"{self.var}={json.dumps([value], ensure_ascii=False)}"
        try:
            return self._plan(choices._replace(sweeps=[*choices.sweeps, swept]))
        except HostError:
            raise
        except UserError:  # A setting such as `workdir` may read a var, but not an axis.
            return self._plan(choices._replace(sets=[*choices.sets, f"{self.var}={value}"]))


class CommitPoints(ValuePoints):
    """Each runs in a checkout of its own, if the work folder is in their repository."""

    noun = "commit"

    def __init__(
        self, var: str, span: str, repo: str | None, plan_with: PlanWith, choices: Choices, is_read: bool
    ) -> None:
        good, _, bad = span.partition("..")
        if not good or bad.startswith("."):
            raise UserError(f"--over {var}={span}: write GOOD..BAD, such as v1.2..HEAD.")
        bad, self._is_read = bad or "HEAD", is_read
        super().__init__(var, [], plan_with, choices)
        self._host, plan, *_ = self._plan_with(bad, choices.workdir)
        self._env = self._host.transport.context()["env"]
        folder = posixpath.join(plan.workdir, repo or "")
        found = self._host.ask(requests.commits(folder, plan.workdir, good, bad, self._env))
        self._top, self._inside = found["top"], found["inside"]
        if self._inside is None and not is_read:
            raise UserError(
                f"the work folder is outside {self._top} and the profile has no var '{var}', so no commit "
                f"would reach its jobs. Give --workdir {self._top}, or check {{{{ {var} }}}} out in a step."
            )
        self.names = [commit[:_SHORT_HASH] for commit, _ in found["commits"]]
        for name, (commit, subject) in zip(self.names, found["commits"], strict=True):
            self.full_names[name], self.subjects[name] = commit, subject

    def plan(self, name: str) -> HostPlan:
        if self._inside is None:
            return super().plan(name)
        commit = self.full_names[name]
        folder = self._host.ask(requests.checkout(self._top, commit, self._env))["folder"]
        host_plan = self._plan_with(commit, posixpath.normpath(f"{folder}/{self._inside}"))
        jobs = host_plan.plan.jobs
        required = [posixpath.join(r.cwd, r.value) for r in host_plan.requirements if r.kind == "path"]
        written = {*outputs_of(jobs), *(job.cwd for job in jobs)}
        reads = [
            path
            for path in map(posixpath.normpath, (*sources_of(host_plan.plan), *required))
            if not any(f"{other}/".startswith(f"{path}/") for other in written)
        ]
        if outside := self._host.ask(requests.link_untracked(self._top, folder, reads, sorted(written)))[
            "paths"
        ]:
            raise OutsideCheckoutError(
                f"a job would run in or write to {outside[0]}, which is in your working tree and not "
                "in the commit's checkout. Write its `cwd` and `outputs` relative to the work folder."
            )
        return host_plan

    def _plan_with(self, commit: str, workdir: str | None) -> HostPlan:
        sets = [*self._choices.sets, *[f"{self.var}={commit}"] * self._is_read]
        return self._plan(self._choices._replace(sets=sets, workdir=workdir))


class OutsideCheckoutError(UserError):
    """A job would write in the user's working tree. It ends the bisect, where other faults skip a point."""


def read_over(
    over: str, repo: str | None, known: Sequence[str], plan_with: PlanWith, choices: Choices
) -> ValuePoints:
    """`known` are the names that the profile lets the command line set."""
    var, _, written = (part.strip() for part in over.partition("="))
    if not var or not written:
        raise UserError(f"--over {over}: write NAME=V1,V2,… or, for git commits, NAME=GOOD..BAD.")
    if any(other.partition("=")[0].strip() == var for other in (*choices.sets, *choices.sweeps)):
        raise UserError(f"'{var}' is what --over varies, so it cannot also have --set or --sweep.")
    if ".." in written and "," not in written:
        return CommitPoints(var, written, repo, plan_with, choices, var in known)
    if repo:
        raise UserError(f"--repo goes with commits, as in --over {var}=GOOD..BAD.")
    problems = ProblemList()
    given = read_given(Choices(sweeps=[over]), known, problems)
    try:
        problems.raise_any()
    except UserError as error:
        raise UserError(str(error).replace("--sweep", "--over")) from None
    names = [label_text(value) for value in given[var].values]
    if len(names) < 2:
        raise UserError(f"--over {over}: a bisect needs at least two values, or GOOD..BAD for git commits.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"--over {over}: '{twice[0]}' is there twice. Give each value once, oldest first.")
    return ValuePoints(var, names, plan_with, choices)


def outputs_of(jobs: Sequence[Job]) -> Iterator[str]:
    return (job.path(name) for job in jobs for name in job.outputs)


def sources_of(plan: Plan) -> list[str]:
    """The files that its jobs read, and none of them writes."""
    written = tuple(f"{path}/" for path in outputs_of(plan.jobs))
    read = {job.path(name) for job in plan.jobs for name in (*job.inputs, *job.skip_if_missing)}
    return sorted(path for path in read if not f"{path}/".startswith(written))
