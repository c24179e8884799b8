"""For a pipe or CI: plain lines, with no control codes."""

import sys
from collections.abc import Mapping, Sequence

from tui_bench.agent.outcome import DONE, RUNNING
from tui_bench.agent.plan import Plan
from tui_bench.agent.protocol import Message
from tui_bench.agent.text import plain
from tui_bench.agent.views import JobView
from tui_bench.cli.headless.printer import Printer
from tui_bench.cli.output import command_for, duration, paint
from tui_bench.hosts.host import Host
from tui_bench.hosts.mirror import Mirror
from tui_bench.results.text import counted, printable


class LinePrinter(Printer):
    shows_logs = True

    def __init__(self, host: Host, plan: Plan) -> None:
        super().__init__(host)
        self.pending: list[str] = []
        self.total = len(plan.jobs)
        self.finished: dict[int, str] = {}  # position to state
        self._names_lines = plan.limit > 1
        self._hindrance = ""

    def begin(self, run: Message, jobs: int, attached: bool) -> None:
        where = f"{counted(jobs, 'job')} on {self.host.name}, run {run['id']}"
        note = " (attached: it was already under way)" if attached else ""
        self.pending.append(f"{paint(printable(run['profile']), 'header')}: {where}{note}")

    def started(self, job: JobView) -> None:
        self.finished.pop(job["position"], None)
        if job["state"] == RUNNING or job["log_bytes"]:  # Otherwise its last line says it all.
            why = job["why_run"] if job["attempts"] == 1 else f"attempt {job['attempts']}"
            self._state_line(RUNNING, job, why)

    def logged(self, job: JobView, lines: Sequence[str]) -> None:
        if lines:
            prefix = paint(f"{printable(job['id'])} | ", "dim") if self._names_lines else ""
            self.pending += (prefix + line for line in self.clean(lines))
            self.flush_if_large()

    def ended(self, job: JobView) -> None:
        self.finished[job["position"]] = job["state"]
        self._state_line(
            job["state"], job, duration(job["seconds"]) if job["state"] == DONE else job["reason"]
        )

    def notice(self, text: str) -> None:
        self.pending.append(paint(text, "warning"))

    def tick(self, mirror: Mirror, partial_lines: Mapping[str, str]) -> None:
        hindrance = self._hindrance_of(mirror)
        if hindrance and hindrance != self._hindrance:
            self.notice(hindrance)
        self._hindrance = hindrance
        self.flush()

    def close(self) -> None:
        self.pending.append("")
        self.flush()

    def clean(self, lines: Sequence[str]) -> list[str]:
        return plain("\n".join(lines)).split("\n")

    def flush_if_large(self) -> None:
        if len(self.pending) > 1000 or len(self.pending[-1]) > 10_000:
            self.flush()

    def flush(self) -> None:
        if self.pending:
            sys.stdout.write("\n".join(self.pending) + "\n")
            sys.stdout.flush()
            self.pending = []

    def _state_line(self, state: str, job: JobView, note: str) -> None:
        count = paint(f"[{len(self.finished):{len(str(self.total))}}/{self.total}]", "dim")
        name = paint(printable(job["id"]), "header" if state == RUNNING else "")
        self.pending.append(f"{count} {paint(f'{state:7}', state)} {name}  {paint(printable(note), 'dim')}")

    def _hindrance_of(self, mirror: Mirror) -> str:
        if mirror.running:
            return ""
        if mirror.paused:
            return f"The queue is paused. To go on: {command_for(self.host.name, 'resume')}"
        if mirror.ahead:
            return f"Waiting behind run {mirror.ahead[0]}. See: {command_for(self.host.name, 'status')}"
        return ""
