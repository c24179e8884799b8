"""The rows of the job table: a heading for each run, and under an open one the jobs that pass the filter."""

from bisect import bisect_left, bisect_right
from itertools import accumulate

from tui_bench.core.record import JobRecord
from tui_bench.ui.state.job_filter import Test, job_filter
from tui_bench.ui.state.run import WatchedRun


class Outline:
    def __init__(self) -> None:
        self.filter = ""
        self.count = 0
        self.folded: set[WatchedRun] = set()
        self._test: Test | None = None
        self._matches: dict[WatchedRun, list[JobRecord]] = {}
        self._runs: list[WatchedRun] = []
        self._starts: list[int] = []

    def jobs(self, run: WatchedRun) -> list[JobRecord]:
        if self._test is None or not run.loaded:
            return run.jobs
        if run not in self._matches:
            self._matches[run] = list(filter(self._test, run.jobs))
        return self._matches[run]

    def shows(self, job: JobRecord) -> bool:
        return self._test is None or self._test(job)

    def is_open(self, run: WatchedRun) -> bool:
        return run.loaded and run not in self.folded

    def set_filter(self, text: str) -> None:
        self.filter = text.strip()
        self._test, self._matches = job_filter(text) if self.filter else None, {}

    def take(self, run: WatchedRun, changed: list[JobRecord]) -> None:
        if self._test and (matches := self._matches.get(run)) is not None:
            for job in changed:
                place = _place(matches, job)
                is_there = place < len(matches) and matches[place] is job
                matches[place : place + is_there] = [job] if self._test(job) else []

    def arrange(self, runs: list[WatchedRun]) -> None:
        self._runs = [run for run in runs if not self.filter or self.jobs(run)]
        sizes = (1 + self.is_open(run) * len(self.jobs(run)) for run in self._runs)
        *self._starts, self.count = accumulate(sizes, initial=0)

    def at(self, row: int) -> tuple[WatchedRun, JobRecord | None]:
        place = bisect_right(self._starts, row) - 1
        run, within = self._runs[place], row - self._starts[place]
        return run, self.jobs(run)[within - 1] if within else None

    def row_of(self, run: WatchedRun | None, job: JobRecord | None) -> int | None:
        """For a job that is not shown, the row nearest to where it would be."""
        if run is None or run not in self._runs:
            return None
        start, jobs = self._starts[self._runs.index(run)], self.jobs(run)
        return start + min(_place(jobs, job) + 1, len(jobs)) if job and self.is_open(run) else start


def _place(jobs: list[JobRecord], job: JobRecord) -> int:
    return bisect_left(jobs, job["position"], key=lambda other: other["position"])
