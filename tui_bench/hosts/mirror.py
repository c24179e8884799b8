"""A client's copy of some runs, kept up to date by asking only for what has changed."""

from collections.abc import Iterable
from sys import intern
from typing import Any

from tui_bench.core.protocol import Message
from tui_bench.core.record import JobView, job_view
from tui_bench.hosts.connection import load
from tui_bench.hosts.host import Host


class Mirror:
    def __init__(self, host: Host, run_ids: Iterable[str], follows_queue: bool = False) -> None:
        """One that `follows_queue` takes on every run that is queued later, and never stops lingering."""
        self.host = host
        self.runs: dict[str, Message] = {}
        self.running: list[JobView] = []
        self.paused = False
        self.cooling = 0.0  # seconds left of a `cooldown` that holds the queue up
        self.ahead: list[str] = []  # other unfinished runs on the host
        self._follows_queue = follows_queue
        self._newest: int | None = None  # the number of the last run that the host had
        self._revisions = dict.fromkeys(run_ids, 0)
        self._jobs: dict[str, dict[int, JobView]] = {run_id: {} for run_id in self._revisions}

    @classmethod
    def of(cls, host: Host, run_ids: Iterable[str]) -> "Mirror":
        mirror = cls(host, run_ids)
        mirror.update()
        return mirror

    @property
    def finished(self) -> bool:
        return all(run["ended"] for run in self.runs.values())

    def add(self, run_id: str) -> None:
        """The next update brings its jobs."""
        self._revisions.setdefault(run_id, 0)
        self._jobs.setdefault(run_id, {})

    def jobs(self, run_id: str | None = None) -> list[JobView]:
        """In plan order. A job keeps its identity, so these stay current as the mirror is updated."""
        runs = self._jobs.values() if run_id is None else [self._jobs[run_id]]
        return [jobs[position] for jobs in runs for position in sorted(jobs)]

    def update(self, linger: float = 0) -> list[JobView]:
        """Wait `linger` seconds, or until the runs end. Returns the jobs that changed, in order of change."""
        changed: dict[int, JobView] = {}  # by identity
        reply: Message = {"more": True}
        while reply["more"]:
            reply, body = self.host.request(
                "watching.changes", since=self._revisions, linger=linger, **self._news()
            )
            linger, self._newest = 0, reply["newest"]
            for run, rows in zip(reply["runs"], load(body), strict=True):
                self.add(run["id"])
                self._revisions[run["id"]] = run.pop("revision")
                self.runs[run["id"]] = run
                self._take_in(intern(run["id"]), rows, changed)
        self.paused, self.ahead, self.cooling = reply["paused"], reply["ahead"], reply["cooling"]
        self.running = []
        for now in reply["running"]:
            self.running.append(self._jobs[now["run"]][now["position"]])
            self.running[-1].update(now)
        return list(changed.values())

    def _take_in(self, run_id: str, rows: Iterable[list[Any]], changed: dict[int, JobView]) -> None:
        jobs = self._jobs[run_id]
        for row in rows:
            view = job_view(self.host.name, run_id, *row)
            job = jobs.setdefault(view["position"], view)
            if job is not view:
                job.update(view)
                changed.pop(id(job), None)
            changed[id(job)] = job

    def _news(self) -> Message:
        return {"follows_queue": True, "newest": self._newest} if self._follows_queue else {}
