"""What a follower tells a printer. This one is `--quiet`: it prints only the summary."""

from collections.abc import Mapping, Sequence

from tui_bench.agent.protocol import Message
from tui_bench.agent.views import JobView
from tui_bench.cli.headless.summary import summary
from tui_bench.cli.output import say
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror


class Printer:
    shows_logs = False
    skips_floods = False

    def __init__(self, host: Host) -> None:
        self.host = host

    def begin(self, run: Message, jobs: int, attached: bool) -> None:
        pass

    def started(self, job: JobView) -> None:
        """A quick job may already have ended."""

    def logged(self, job: JobView, lines: Sequence[str]) -> None:
        pass

    def ended(self, job: JobView) -> None:
        pass

    def notice(self, text: str) -> None:
        pass

    def tick(self, mirror: Mirror, partial_lines: Mapping[str, str]) -> None:
        """Called several times a second."""

    def close(self) -> None:
        """The run has ended, or the command is about to."""

    def finish(self, run: Message, jobs: Sequence[JobView], exit_code: int) -> None:
        say(*summary(self.host, run, jobs))
