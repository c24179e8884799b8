"""Aligned plain text, for a terminal or a log."""

from __future__ import annotations

from collections.abc import Sequence

from tui_bench.results.exports import Options
from tui_bench.results.grid import Strip, draw
from tui_bench.results.job import JobResult, finite
from tui_bench.results.table import Cell, Table, build_tables
from tui_bench.results.text import counted, printable, shortened, wrapped

_ROLES = {"failed": "failed", "spoiled": "warning"}


def render(jobs: Sequence[JobResult], options: Options) -> str:
    tables = build_tables(jobs)
    if not tables:
        return "No results.\n"
    lines: list[str] = []
    cells: list[Cell] = []
    for table in tables:
        shown = Table(table.title, table.columns, table.rows[: options.max_rows])
        if len(tables) > 1:
            lines += [""] * bool(lines) + [
                options.paint(shortened(printable(table.title), options.width), "header")
            ]
        lines += draw(
            [_strip(shown, place) for place in range(len(table.columns))], options.width, options.paint
        )
        if left_out := table.rows[len(shown.rows) :]:
            lines.append(options.paint(_more(left_out), "dim"))
        cells += (cell for row in shown.rows for cell in row)
    lines += (options.paint(line, "dim") for line in wrapped(legend(cells), options.width))
    return "\n".join(lines) + "\n"


def legend(cells: Sequence[Cell]) -> str:
    entries = {
        "± standard deviation": any(cell.spread is not None for cell in cells),
        "* best": any(cell.best for cell in cells),
        "! spoiled: see the job's warnings": any(cell.state == "spoiled" for cell in cells),
    }
    return ", ".join(entry for entry, used in entries.items() if used)


def _more(rows: Sequence[Sequence[Cell]]) -> str:
    failed = sum(any(cell.state == "failed" for cell in row) for row in rows)
    return f"… and {counted(len(rows), 'more row')}" + (f", {failed:,} with a failure" if failed else "")


def _strip(table: Table, place: int) -> Strip:
    column = table.columns[place]
    cells = [row[place] for row in table.rows]
    roles = ["best" if cell.best else _ROLES.get(cell.state, "dim" if cell.state else "") for cell in cells]
    unit, pairs = table.texts(place)
    if not column.is_figure:
        numeric = all(cell.value is None or type(cell.value) in (int, float) for cell in cells)
        return Strip(
            column.title, [text for text, _ in pairs], roles, right=numeric, names_row=column.names_row
        )

    spread_width = max((len(spread) for _, spread in pairs), default=0)
    marks = ["*" if cell.best else "!" if cell.state == "spoiled" else "" for cell in cells]
    mark_width = 2 * any(marks)
    texts = []
    for cell, (value, spread), mark in zip(cells, pairs, marks, strict=True):
        if spread_width and finite(cell.value) is not None:
            value += f" ± {spread:>{spread_width}}" if spread else " " * (spread_width + 3)
        texts.append(f"{value or '–'}{mark:>{mark_width}}")
    return Strip(column.title, texts, roles, unit, right=True)
