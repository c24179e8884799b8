"""A report in each format. A format is a module here with a `render` function."""

import importlib
from collections.abc import Sequence

from tui_bench.core.record import JobRecord
from tui_bench.results.formatting.text import Paint, unpainted
from tui_bench.results.query.view import EVERYTHING, View

FORMATS = ("table", "json", "csv", "md", "html")
# The formats that need `provenance` or `series` to be added to the records first.
WITH_PROVENANCE = ("json", "md", "html")
WITH_SERIES = ("json", "html")


def render(
    format: str,
    jobs: Sequence[JobRecord],
    view: View = EVERYTHING,
    *,
    width: int = 100,
    paint: Paint = unpainted,
    max_rows: int | None = None,
    with_warnings: bool = True,
) -> str:
    """The whole report, ending in a newline. The keywords shape only a `table`."""
    module = importlib.import_module(f"{__name__}.{format}")  # Each format pays only for its own imports.
    layout = (width, paint, max_rows, with_warnings) if format == "table" else ()
    report: str = module.render(jobs, view, *layout)
    return report
