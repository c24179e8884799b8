"""Aligned plain text, for a terminal or a log."""

from __future__ import annotations

from collections.abc import Sequence

from tui_bench.results.cells import Cell, Table
from tui_bench.results.exports import Options
from tui_bench.results.grid import Strip, draw
from tui_bench.results.job import JobResult, finite
from tui_bench.results.remarks import legend, repeat_remarks
from tui_bench.results.text import counted, listed, paragraph, printable, shortened
from tui_bench.results.view import build_report

_ROLES = {"failed": "failed", "spoiled": "warning"}
_MOST_DOUBTS = 8


def render(jobs: Sequence[JobResult], options: Options) -> str:
    tables, jobs = build_report(jobs, options.view)
    if not tables:
        return "No results.\n"
    lines: list[str] = []
    drawn = []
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
        drawn.append(shown)
    spoiled = any(cell.state == "spoiled" for table in drawn for row in table.rows for cell in row)
    signs = legend(drawn, "* is the best.") + ["! is spoiled."] * spoiled
    lines += paragraph(" ".join(signs), options.width, options.paint, "dim")
    doubts: dict[str, list[str]] = {}
    for job in jobs:
        for remark in repeat_remarks(job) + ((job.get("warnings") or []) if job.get("spoiled") else []):
            doubts.setdefault(remark, []).append(job["id"])
    for remark, names in list(doubts.items())[:_MOST_DOUBTS]:
        lines += paragraph(f"{listed(names, 3)}: {remark}", options.width, options.paint, "warning")
    return "\n".join(lines) + "\n"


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
