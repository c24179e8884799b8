"""The files through which the agent and a job's keeper on a node speak. A task is named "BATCH/INDEX".

BATCH/orders       a line for each task of one job array
BATCH/lock         held while sbatch runs, even if the agent has died
BATCH/INDEX        the keeper's journal. Making it is the right to run, so no task runs twice.
                   The agent revokes a task by putting a link there first
BATCH/INDEX.out    what Slurm and the keeper print
news/BATCH-INDEX.started and .ended, so that one listing tells what has happened to all
"""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import TypedDict

from tui_bench.agent.records import Order
from tui_bench.core.plan import JobSpec

LATE_SECONDS = 60  # NFS may show another machine's file this long after it was written


class NodeOrder(TypedDict):
    job: JobSpec
    order: Order
    umask: int


class Mailbox:
    def __init__(self, path: str) -> None:
        self.path = path
        self._news = os.path.join(path, "news")

    def file(self, *names: str) -> str:
        return os.path.join(self.path, *names)

    def open_batch(self, batch: str) -> None:
        for folder in (self._news, self.file(batch)):
            os.makedirs(folder, exist_ok=True)

    def claim(self, task: str) -> int | None:
        """The task's journal, unless it has run already or been revoked."""
        try:
            return os.open(self.file(task), os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        except FileExistsError:
            return None

    def revoke(self, task: str) -> bool:
        """Whether the task had not started. If so, it now never will."""
        try:
            os.symlink("revoked", self.file(task))
        except FileExistsError:
            return self.is_revoked(task)
        except FileNotFoundError:
            pass  # The batch has gone, or was never written.
        return True

    def is_revoked(self, task: str) -> bool:
        return os.path.islink(self.file(task))

    def announce(self, task: str, event: str) -> None:
        os.close(os.open(self._notice(task, event), os.O_WRONLY | os.O_CREAT, 0o600))

    def news(self) -> set[tuple[str, str]]:
        """Tasks and their events."""
        with contextlib.suppress(FileNotFoundError):
            notices = (name.rpartition(".") for name in os.listdir(self._news))
            return {("/".join(task.rsplit("-", 1)), event) for task, _, event in notices}
        return set()

    def clear_news(self, task: str) -> None:
        for event in ("started", "ended"):
            with contextlib.suppress(OSError):
                os.unlink(self._notice(task, event))

    def remove_batch(self, batch: str) -> None:
        shutil.rmtree(self.file(batch), ignore_errors=True)

    def _notice(self, task: str, event: str) -> str:
        return os.path.join(self._news, f"{task.replace('/', '-')}.{event}")
