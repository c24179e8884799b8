"""Requests about a repository's commits. The repository is only read: each commit gets a clone of its own."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence

from tui_bench.agent.server.call import Agent, Call, handles
from tui_bench.agent.unpack import fill_once
from tui_bench.core import replies, requests
from tui_bench.core.digests import digest_text
from tui_bench.core.errors import UserError

# A hook that runs tui-bench has these set to the user's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class _Git:
    def __init__(self, folder: str, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}
        self._env["GIT_TERMINAL_PROMPT"] = "0"

    def __call__(self, *words: str, problem: str = "") -> str:
        command = ["git", "-C", self._folder, *words]
        try:
            done = subprocess.run(command, env=self._env, stdin=subprocess.DEVNULL, capture_output=True)
        except FileNotFoundError:
            raise UserError("a bisect over commits needs git on the host's PATH.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise UserError(problem or f"git failed in {self._folder}: {said}")
        return os.fsdecode(done.stdout).rstrip("\n")


@handles(requests.commits)
def commits(
    call: Call[replies.Commits], folder: str, workdir: str, good: str, bad: str, env: Mapping[str, str]
) -> None:
    def work() -> replies.Commits:
        git = _Git(folder, env)
        try:
            top = git("rev-parse", "--show-toplevel")
        except UserError as error:
            raise UserError(f"{error}\nRun it in a repository, or name one with --repo.") from None
        first, last = (_resolve(git, name, top) for name in (good, bad))
        descendants = set(git("rev-list", "--ancestry-path", f"{first}..{last}").split())
        if not descendants:
            raise UserError(f"{good} does not come before {bad}. Write GOOD..BAD, the older commit first.")
        log = ("log", "--no-show-signature", "--format=%H %s")
        later = git(*log, "--first-parent", "--reverse", f"{first}..{last}", "--").split("\n")
        lines = [git(*log, "-1", first, "--"), *(line for line in later if line.split()[0] in descendants)]
        inside = os.path.relpath(os.path.realpath(workdir), top)
        return {
            "top": top,
            "inside": None if inside.split("/")[0] == ".." else inside,
            "commits": [line.partition(" ")[::2] for line in lines],
        }

    call.reply_from_thread(work)


@handles(requests.checkout)
def checkout(call: Call[replies.Folder], top: str, commit: str, env: Mapping[str, str]) -> None:
    """The clone borrows the repository's objects, and leaves no trace in it as a worktree would."""
    repository = digest_text(top)[:8]
    call.agent.bisecting.setdefault(call.client, set()).add(repository)
    parent = os.path.join(call.agent.folder.checkouts, f"{repository}-{commit[:12]}")
    target = os.path.join(parent, os.path.basename(top))

    def work() -> replies.Folder:
        fill_once(target, lambda draft: _clone(top, commit, draft, env))
        return {"folder": target}

    call.reply_from_thread(work)


@handles(requests.link_untracked)
def link_untracked(
    call: Call[replies.Paths], top: str, folder: str, reads: Sequence[str], writes: Sequence[str]
) -> None:
    def work() -> replies.Paths:
        for path in reads:
            source = os.path.join(top, os.path.relpath(path, folder))
            lacking = _is_within(path, folder) and not os.path.lexists(path)
            if lacking and os.path.exists(source):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.symlink(source, path)
        return {"paths": [path for path in writes if _is_within(path, top) and not _is_within(path, folder)]}

    call.reply_from_thread(work)


def checkouts_in_use(agent: Agent) -> tuple[str, ...]:
    """How their paths start. A bisect comes back to earlier commits, so all of its repository's count."""
    start = os.path.join(agent.folder.checkouts, "")
    repositories = {name for own in agent.bisecting.values() for name in own}
    workdirs = (run.plan.workdir for run in agent.engine.runs.values())
    repositories.update(path[len(start) :].partition("-")[0] for path in workdirs if path.startswith(start))
    return tuple(f"{start}{name}-" for name in repositories)


def _resolve(git: _Git, name: str, top: str) -> str:
    problem = f"{top} has no commit '{name}'. `git log --oneline` lists them; a shallow clone may lack it."
    if name.startswith("-"):
        raise UserError(problem)
    return git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", problem=problem)


def _clone(top: str, commit: str, folder: str, env: Mapping[str, str]) -> None:
    git = _Git(folder, env)
    git("clone", "--quiet", "--shared", "--no-checkout", top, ".")
    git("checkout", "--quiet", "--detach", commit)
    # Submodules come from the user's copies where there are any, so that no network is needed.
    for entry in git("ls-files", "--stage", "-z").split("\0"):
        if entry.startswith("160000 "):
            description, _, path = entry.partition("\t")
            if os.path.exists(os.path.join(top, path, ".git")):
                _clone(os.path.join(top, path), description.split()[1], os.path.join(folder, path), env)


def _is_within(path: str, folder: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(folder)}/")
