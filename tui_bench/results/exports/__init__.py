"""A report in each format. A format is a module here with a `render(jobs, options)`."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass

from tui_bench.agent.errors import UserError, suggest
from tui_bench.results.job import JobResult
from tui_bench.results.text import Paint, unpainted
from tui_bench.results.view import EVERYTHING, View

FORMATS = ("table", "json", "csv", "md", "html")


@dataclass(frozen=True)
class Options:
    view: View
    width: int
    paint: Paint
    max_rows: int | None


def render(
    format: str,
    jobs: Sequence[JobResult],
    view: View = EVERYTHING,
    *,
    width: int = 100,
    paint: Paint = unpainted,
    max_rows: int | None = None,
) -> str:
    """The whole report, ending in a newline. `width`, `paint` and `max_rows` shape only a `table`."""
    if format not in FORMATS:
        raise UserError(f"There is no format '{format}'. {suggest(format, FORMATS)}")
    module = importlib.import_module(f"{__name__}.{format}")
    report: str = module.render(jobs, Options(view, width, paint, max_rows))
    return report
