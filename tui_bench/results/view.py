"""Chooses, filters, sorts and pivots the tables of a report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tui_bench.agent.errors import UserError, suggest
from tui_bench.agent.plan import Scalar
from tui_bench.results import naming
from tui_bench.results.cells import EMPTY, Cell, Table
from tui_bench.results.job import JobResult, spelled
from tui_bench.results.table import build_tables, distinct
from tui_bench.results.text import printable
from tui_bench.results.where import choose_jobs, choose_rows

_MOST_PIVOTED = 200  # values of the axis


class View(NamedTuple):
    """The report flags of the same names, with lists already split at their commas."""

    columns: Sequence[str] = ()
    where: Sequence[str] = ()
    sort: Sequence[str] = ()  # "-name" puts the largest first
    pivot: str = ""


EVERYTHING = View()


class Report(NamedTuple):
    tables: list[Table]
    jobs: Sequence[JobResult]  # those that `where` left


def build_report(jobs: Sequence[JobResult], view: View = EVERYTHING, *, detail: bool = False) -> Report:
    """With `detail`, the tables hold every column unless `view.columns` says which."""
    jobs, conditions = choose_jobs(jobs, view.where)
    tables = build_tables(jobs, detail=detail or bool(view.columns or conditions or view.sort))
    for word in view.columns:
        naming.require(tables, word, "--columns")
    named = [word.removeprefix("-") for word in view.sort]
    early = all(any(naming.places(table, word) for table in tables) for word in named) or not view.pivot
    if early:
        _sort(tables, view.sort)
    if conditions:
        tables = choose_rows(tables, conditions)
        jobs = [
            jobs[job]
            for job in sorted({c.job for t in tables for row in t.rows for c in row if c.job is not None})
        ]
    if view.columns or conditions or view.sort:
        narrowed = (_narrowed(table, view.columns, named, detail) for table in tables)
        tables = [table for table in narrowed if table]
    if view.pivot:
        tables = _pivot(tables, view.pivot)
    if not early:  # It names a column that only the pivot makes.
        _sort(tables, view.sort)
    return Report(tables, jobs)


def sort_rows(table: Table, place: int, descending: bool = False) -> None:
    """Numbers by size and text as people order it (Q4 before Q16). Cells with no value go last either way."""
    present = [row for row in table.rows if row[place].value is not None]
    present.sort(key=lambda row: _rank(row[place].value), reverse=descending)
    table.rows = present + [row for row in table.rows if row[place].value is None]


def _rank(value: Scalar | None) -> tuple[float, list[str]]:
    if not isinstance(value, str):
        return value or 0, []
    return float("inf"), [
        part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", value.casefold())
    ]


def _sort(tables: Sequence[Table], words: Sequence[str]) -> None:
    for word in reversed(words):
        name = word.removeprefix("-")
        naming.require(tables, name, "--sort")
        for table in tables:
            if (place := naming.place(table, name, "--sort")) is not None:
                sort_rows(table, place, descending=word != name)


def _narrowed(table: Table, words: Sequence[str], sorted_by: Sequence[str], detail: bool) -> Table | None:
    """The columns asked for, after those that name the row. None if it has none of them."""
    columns = table.columns
    if words:
        asked = list({place: None for word in words for place in naming.places(table, word)})
        if not asked:
            return None
        kept = [p for p, column in enumerate(columns) if column.names_row and p not in asked] + asked
    else:
        extra = {place for word in sorted_by for place in naming.places(table, word)}
        kept = [
            place
            for place, column in enumerate(columns)
            if (detail or not column.detail or place in extra)
            and any(row[place].value is not None or row[place].state for row in table.rows)
        ]
    kept.sort(key=lambda place: not columns[place].names_row)
    figures = [place for place in kept if not columns[place].names_row]
    rows = [row for row in table.rows if not figures or any(row[place].job is not None for place in figures)]
    narrowed = Table(
        table.title, [columns[place] for place in kept], [[row[p] for p in kept] for row in rows]
    )
    narrowed.mark_best()
    return narrowed if rows else None


def _pivot(tables: Sequence[Table], axis: str) -> list[Table]:
    axes = [column.key for table in tables for column in table.columns if column.names_row]
    if tables and axis not in axes:
        raise UserError(printable(f"--pivot: no axis '{axis}' names the rows. {suggest(axis, axes)}"))
    return [pivoted(table, axis) for table in tables]


def pivoted(table: Table, axis: str) -> Table:
    """Each value of the axis gets its own columns, and the best is then the best in its row."""
    names = {column.key: place for place, column in enumerate(table.columns) if column.names_row}
    if (turned := names.pop(axis, None)) is None:
        return table
    values = list({row[turned].value: None for row in table.rows})
    if len(values) > _MOST_PIVOTED:
        raise UserError(
            f"--pivot: '{printable(axis)}' has {len(values):,} values, over the limit of {_MOST_PIVOTED}. "
            "Narrow them with --where."
        )
    groups: dict[tuple[Cell, ...], dict[Scalar | None, list[Cell]]] = {}
    for row in table.rows:
        groups.setdefault(tuple(row[place] for place in names.values()), {})[row[turned].value] = row

    columns = [table.columns[place] for place in names.values()]
    rows = [list(cells) for cells in groups]
    for place, column in enumerate(table.columns):
        if column.names_row:
            continue
        column = replace(column, notation=table.notation(place))
        for word in map(spelled, values):
            title = f"{column.title} {word if word[:1].isalpha() else f'{axis}={word}'}"
            columns.append(
                replace(column, key=f"{column.key}.{word}", title=title, variant=(*column.variant, word))
            )
        for row, group in zip(rows, groups.values(), strict=True):
            cells = [group[value][place] if value in group else EMPTY for value in values]
            row += column.with_best(cells) if table.columns[turned].kind == "axis" else cells
    return Table(table.title, distinct(columns), rows)
