"""Two jobs, or two runs, side by side."""

from collections.abc import Sequence
from functools import cache

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.results.compare.comparison import Comparison, compare
from tui_bench.results.compare.summary import as_text
from tui_bench.ui.line import Line
from tui_bench.ui.screens.page import Page
from tui_bench.ui.screens.results.reported import reported
from tui_bench.ui.state.model import AppModel
from tui_bench.ui.state.run import WatchedRun
from tui_bench.ui.state.worker import Worker
from tui_bench.ui.widgets.dialogs import Reader

_WIDTH = 120

Side = tuple[str, Sequence[JobRecord]]  # with its name


def marked_sides(model: AppModel, marked: Sequence[JobRecord]) -> tuple[Side, Side]:
    """The older of two runs, or the first marked of two jobs, is the baseline."""
    if len(marked) == 2:
        return one_each(marked[:1], marked[1:])
    by_sweep: dict[str, list[JobRecord]] = {}
    for job in sorted(marked, key=lambda job: model.run_of(job).about["queued"]):
        by_sweep.setdefault(model.run_of(job).sweep, []).append(job)
    if len(by_sweep) != 2:
        raise UserError("Mark two jobs, or the headings of two runs, with Space. Then = compares them.")
    before, after = ((model.run_of(jobs[0]).name, jobs) for jobs in by_sweep.values())
    return before, after


def side_of(runs: Sequence[WatchedRun]) -> Side:
    return runs[0].name, [job for run in runs for job in run.jobs]


def one_each(before: Sequence[JobRecord], after: Sequence[JobRecord]) -> tuple[Side, Side]:
    """The jobs of two rows pair in order, whatever their axes."""
    one, other = before[0], after[0]
    names = ((one["id"], other["id"]), (one["host"], other["host"]))
    first, second = next((pair for pair in names if pair[0] != pair[1]), (one["run"], other["run"]))
    alike: list[JobRecord] = [
        {**old, "step": new["step"], "params": new["params"]} for old, new in zip(before, after, strict=False)
    ]
    return (first, alike), (second, after)


def show_comparison(page: Page, before: Side, after: Side) -> None:
    def show(comparison: Comparison) -> None:
        lines = cache(lambda width: _lines(comparison, width))
        page.app.push_screen(Reader("Comparison", lambda room: lines(room.width), _WIDTH))

    names = before[0], after[0]
    old, new = reported(page.model, before[1]), reported(page.model, after[1])
    Worker(page.app.call_later).run(lambda: compare(old(), new(), names=names), show, page.model.complain)


def _lines(comparison: Comparison, width: int) -> list[Line]:
    """The command's own text, with each role kept between NULs, which no printable text holds."""
    text = as_text(comparison, width=width, paint=lambda text, role: f"\0{role}\0{text}\0\0")
    lines = []
    for written in text.splitlines():
        parts = ["", *written.split("\0")]
        lines.append(list(zip(parts[1::2], parts[::2], strict=True)))
    return lines
