"""What a report shows: which tables, of which jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from tui_bench.core.record import JobRecord
from tui_bench.results.tables.cells import Table
from tui_bench.results.tables.table import build_tables


class View(NamedTuple):
    """The report flags of the same names, with lists already split at their commas."""

    columns: Sequence[str] = ()
    where: Sequence[str] = ()
    sort: Sequence[str] = ()  # "-name" puts the largest first
    pivot: str = ""


EVERYTHING = View()


class Report(NamedTuple):
    tables: list[Table]
    jobs: Sequence[JobRecord]  # those that `where` left


def build_report(jobs: Sequence[JobRecord], view: View = EVERYTHING, *, detail: bool = False) -> Report:
    """With `detail`, the tables hold every column unless `view.columns` says which."""
    if not any(view):
        return Report(build_tables(jobs, detail=detail), jobs)

    from tui_bench.results.query.narrowing import narrowed_report  # The summary of every run does without.

    return narrowed_report(jobs, view, detail)
