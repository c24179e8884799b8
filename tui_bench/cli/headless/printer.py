"""What a follower tells a printer. This one is `--quiet`: it prints only the summary."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tui_bench.cli.headless.summary import summary
from tui_bench.cli.output import say
from tui_bench.core.record import JobRecord, RunRecord
from tui_bench.hosts.access import LinkState
from tui_bench.sweeps.sweep import Share


class Scene(NamedTuple):
    """An unfinished run just now."""

    share: Share
    running: Sequence[JobRecord]
    partial_lines: Mapping[str, str]  # by job id
    paused: bool
    ahead: Sequence[str]  # other unfinished runs on its host


class Printer:
    shows_logs = False
    skips_floods = False

    def begin(self, share: Share, run: RunRecord, jobs: Sequence[JobRecord]) -> None:
        """Called for each run."""

    def waits(self, job: JobRecord) -> None:
        """It is queued, perhaps with a new reason."""

    def started(self, job: JobRecord) -> None:
        """A quick job may already have ended."""

    def logged(self, job: JobRecord, lines: Sequence[str]) -> None:
        pass

    def ended(self, job: JobRecord) -> None:
        pass

    def moved(self, job: JobRecord) -> None:
        """Another host has taken it over, in a run of its own."""

    def notice(self, text: str) -> None:
        pass

    def link_changed(self, link: LinkState) -> None:
        pass

    def tick(self, scenes: Sequence[Scene]) -> None:
        """Called several times a second."""

    def clear(self) -> None:
        """Something else is about to write to the terminal."""

    def close(self) -> None:
        """The sweep has ended, or the command is about to."""

    def finish(
        self, shares: Sequence[Share], runs: Sequence[RunRecord], jobs: Sequence[JobRecord], exit_code: int
    ) -> None:
        say(*summary(shares, runs, jobs))
