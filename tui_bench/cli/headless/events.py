"""`--json`: an event a line."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tui_bench.agent.outcome import RUNNING
from tui_bench.agent.protocol import Message
from tui_bench.agent.text import plain
from tui_bench.agent.views import JobView
from tui_bench.cli.headless.printer import Printer
from tui_bench.cli.output import count_states, say_json
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror


class EventPrinter(Printer):
    def __init__(self, host: Host, shows_logs: bool) -> None:
        super().__init__(host)
        self.shows_logs = shows_logs

    def begin(self, run: Message, jobs: int, attached: bool) -> None:
        _emit("run", run=run["id"], jobs=jobs, attached=attached)

    def started(self, job: JobView) -> None:
        _emit("start", id=job["id"], state=RUNNING, reason=job["why_run"], attempt=job["attempts"])

    def logged(self, job: JobView, lines: Sequence[str]) -> None:
        for line in lines:
            _emit("log", id=job["id"], text=plain(line))

    def ended(self, job: JobView) -> None:
        _emit("end", **job)

    def tick(self, mirror: Mirror, partial_lines: Mapping[str, str]) -> None:
        sys.stdout.flush()

    def finish(self, run: Message, jobs: Sequence[JobView], exit_code: int) -> None:
        _emit("finish", run=run["id"], counts=count_states(jobs), exit_code=exit_code)


def _emit(event: str, **fields: Any) -> None:
    say_json({"event": event, **fields}, one_line=True)
