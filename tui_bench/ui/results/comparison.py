"""Two jobs, or two runs, side by side."""

from collections.abc import Sequence
from functools import cache

from tui_bench.agent.errors import UserError
from tui_bench.agent.views import JobView
from tui_bench.results.compare.comparison import Comparison, compare
from tui_bench.results.compare.summary import as_text
from tui_bench.ui.dialogs import Reader
from tui_bench.ui.lane import Lane
from tui_bench.ui.line import Line
from tui_bench.ui.page import Page

_WIDTH = 120

Side = tuple[str, Sequence[JobView]]  # with its name


def marked_sides(page: Page, marked: Sequence[JobView]) -> tuple[Side, Side]:
    """The older of two runs, or the first marked of two jobs, is the baseline."""
    runs = [
        run
        for run in reversed(page.fleet.runs)
        if any(j["run"] == run.id and j["host"] == run.link.name for j in marked)
    ]
    if len(marked) == 2:
        return one_each(marked[:1], marked[1:])
    if len(runs) != 2:
        raise UserError("Mark two jobs, or the headings of two runs, with Space. Then = compares them.")
    before, after = ((run.name, [job for job in marked if page.fleet.run_of(job) is run]) for run in runs)
    return before, after


def one_each(before: Sequence[JobView], after: Sequence[JobView]) -> tuple[Side, Side]:
    """The jobs of two rows pair in order, whatever their axes."""
    one, other = before[0], after[0]
    telling = next((field for field in ("id", "host") if one[field] != other[field]), "run")
    alike = [
        {**old, "step": new["step"], "params": new["params"]} for old, new in zip(before, after, strict=False)
    ]
    return (one[telling], alike), (other[telling], after)


def show_comparison(page: Page, before: Side, after: Side) -> None:
    def show(comparison: Comparison) -> None:
        lines = cache(lambda width: _lines(comparison, width))
        page.app.push_screen(Reader("Comparison", lambda room: lines(room.width), _WIDTH))

    names = before[0], after[0]
    Lane(page.app.call_later).run(
        lambda: compare(before[1], after[1], names=names), show, page.fleet.complain
    )


def _lines(comparison: Comparison, width: int) -> list[Line]:
    lines = []
    for written in as_text(
        comparison, width=width, paint=lambda text, role: f"\0{role}\0{text}\0\0"
    ).splitlines():
        parts = ["", *written.split("\0")]  # Roles and texts in turn. No text holds a NUL.
        lines.append(list(zip(parts[1::2], parts[::2], strict=True)))
    return lines
