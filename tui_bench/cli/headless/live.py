"""For a terminal: the log scrolls by above a footer that shows what runs, and how long is left."""

import re
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from tui_bench.agent.plan import Plan
from tui_bench.agent.text import plain
from tui_bench.agent.views import JobView
from tui_bench.cli.headless.lines import LinePrinter
from tui_bench.cli.headless.time_left import TimeLeft
from tui_bench.cli.output import columns, duration, paint, tally, wants_colour
from tui_bench.hosts.host import Forecast, Host
from tui_bench.hosts.mirror import Mirror
from tui_bench.results.text import printable, shortened, width_of

_COLOUR_CODE = re.compile(r"(\x1b\[[0-9;:]*m)")
_MOST_RUNNING_LINES = 6


class LivePrinter(LinePrinter):
    skips_floods = True

    def __init__(self, host: Host, plan: Plan, forecast: Sequence[Forecast]) -> None:
        super().__init__(host, plan)
        self._time_left = TimeLeft(plan, forecast)
        self._keeps_colour = wants_colour()
        self._counts: Counter[str] = Counter()
        self._footer: list[str] = []
        self._drawn: list[str] = []
        self._began = time.monotonic()

    def started(self, job: JobView) -> None:
        self._uncount(job)
        super().started(job)

    def ended(self, job: JobView) -> None:
        self._uncount(job)
        super().ended(job)
        self._counts[job["state"]] += 1
        self._time_left.ended(job)

    def tick(self, mirror: Mirror, partial_lines: Mapping[str, str]) -> None:
        width = columns() - 1
        shown = mirror.running[:_MOST_RUNNING_LINES]
        partial = (plain(partial_lines.get(job["id"], "")).expandtabs() for job in shown)
        self._footer = [shortened(line, width) for line in partial if line]
        self._footer += ["", *(_running_line(job, width) for job in shown), self._bar(mirror, width)]
        super().tick(mirror, partial_lines)

    def close(self) -> None:
        self._footer = []
        super().close()

    def clean(self, lines: Sequence[str]) -> list[str]:
        return [_with_colours_only(line) for line in lines] if self._keeps_colour else super().clean(lines)

    def flush(self) -> None:
        if not self.pending and self._footer == self._drawn:
            return
        # One write, so that nothing flickers. The footer may not wrap, or it could not be erased.
        erase = f"\r\x1b[{len(self._drawn)}A\x1b[J" if self._drawn else ""
        lines = "".join(f"{line}\n" for line in self.pending)
        footer = "".join(f"{line}\n" for line in self._footer)
        sys.stdout.write(f"{erase}{lines}\x1b[?7l{footer}\x1b[?7h")
        sys.stdout.flush()
        self.pending, self._drawn = [], self._footer

    def _uncount(self, job: JobView) -> None:
        if job["position"] in self.finished:  # Someone has retried it.
            self._counts[self.finished[job["position"]]] -= 1

    def _bar(self, mirror: Mirror, width: int) -> str:
        started = sum(job["progress"]["fraction"] for job in mirror.running if job["progress"])
        fraction = (len(self.finished) + started) / max(self.total, 1)
        left = self._time_left.seconds(mirror.running)
        parts = [f"{len(self.finished):,}/{self.total:,}", tally(self._counts) if self.finished else ""]
        parts.append(paint(_clock(time.monotonic() - self._began), "dim"))
        parts.append("" if left is None else f"about {_clock(left)} left")
        text = "  ".join(filter(None, parts))
        length = max(5, min(40, width - 2 - width_of(plain(text))))
        filled = round(fraction * length)
        return f"{paint('━' * filled, 'running')}{paint('─' * (length - filled), 'dim')}  {text}"


def _running_line(job: JobView, width: int) -> str:
    progress = job["progress"]
    note = f"{progress['fraction']:.0%} {printable(progress['label'])}  " if progress else ""
    note += duration(job["seconds"]) if job["seconds"] >= 1 else ""
    name = shortened(printable(job["id"]), max(20, width - len(note) - 4))
    return f"{paint('▸', 'running')} {name}  {paint(note, 'dim')}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _with_colours_only(line: str) -> str:
    parts = _COLOUR_CODE.split(line.rstrip("\r").rpartition("\r")[2])
    parts[::2] = map(plain, parts[::2])
    return "".join(parts) + ("\x1b[0m" if len(parts) > 1 else "")
