"""A report in each format. A format is a module here with a `render(jobs, options)`."""

import importlib
from collections.abc import Sequence
from typing import NamedTuple

from tui_bench.core.record import JobRecord
from tui_bench.results.formatting.text import Paint, unpainted
from tui_bench.results.query.view import EVERYTHING, View

FORMATS = ("table", "json", "csv", "md", "html")
# The formats that show more than the queue holds of a job.
WITH_PROVENANCE = ("json", "md", "html")
WITH_SERIES = ("json", "html")


class Options(NamedTuple):
    view: View
    width: int
    paint: Paint
    max_rows: int | None
    with_doubts: bool


def render(
    format: str,
    jobs: Sequence[JobRecord],
    view: View = EVERYTHING,
    *,
    width: int = 100,
    paint: Paint = unpainted,
    max_rows: int | None = None,
    with_doubts: bool = True,
) -> str:
    """The whole report, ending in a newline. The keywords shape only a `table`."""
    module = importlib.import_module(f"{__name__}.{format}")
    report: str = module.render(jobs, Options(view, width, paint, max_rows, with_doubts))
    return report
