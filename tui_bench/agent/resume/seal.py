"""A short cut for the commonest second run: the same command again, with nothing changed.

A run that had the queue to itself and succeeded whole leaves a seal: the size and times of every file that
its jobs read or wrote. Any other run breaks it. While it holds, every review would say "kept", so the new
run is a copy of the old one and no job is looked at by itself.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tui_bench.agent.resume.stamps import shortcut_of
from tui_bench.core.outcome import Success
from tui_bench.core.plan import Job

if TYPE_CHECKING:
    from tui_bench.agent.queue.engine import Engine


class Seal:
    def __init__(self) -> None:
        self._files: list[tuple[str, str]] = []  # paths and shortcuts
        self._jobs = 0

    def add(self, job: Job, success: Success) -> None:
        """For a job that is done or kept. One whose review takes more than a `stat` leaves the seal short."""
        inputs = success["inputs"]
        if job.always or job.index or job.repeat or job.skip_if_missing or len(inputs) < len(job.inputs):
            return
        self._jobs += 1
        for path, found in success["outputs"].items():
            self._files.append((path, found[1]))
        for name, found in inputs.items():
            self._files.append((job.path(name), found[1]))

    def to_json(self, jobs: int) -> list[tuple[str, str]] | None:
        return self._files if self._jobs == jobs else None


def keep_all(engine: Engine, run_id: str, digest: str, request: Mapping[str, Any]) -> int:
    """Store a new run as a copy of the sealed one, if the seal holds. Returns how many jobs that kept."""
    sealed = None if engine.runs or request["options"].get("force") else engine.store.setting("seal")
    if not (sealed and sealed["digest"] == digest and _are_untouched(sealed["files"])):
        return 0
    return engine.store.add_kept_run(run_id, digest, request, sealed["run"])


def _are_untouched(files: Iterable[Sequence[str]]) -> bool:
    """A folder's shortcut is never that of a `stat`, so a run with one is always reviewed."""
    try:
        return all(shortcut_of(os.stat(path)) == known for path, known in files)
    except OSError:
        return False
