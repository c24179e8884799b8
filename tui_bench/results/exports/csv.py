"""Every column, in raw numbers. A figure that is missing is an empty cell, and the row's state says why."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from tui_bench.agent.plan import Scalar
from tui_bench.agent.spreadsheet import as_text
from tui_bench.results.exports import Options
from tui_bench.results.job import JobResult, spelled
from tui_bench.results.table import build_table


def render(jobs: Sequence[JobResult], options: Options) -> str:
    table = build_table(jobs, detail=True)
    columns: list[list[Scalar | None]] = []
    for place, column in enumerate(table.columns):
        unit = f" ({column.unit})" if column.unit else ""
        columns.append([column.key + unit, *(row[place].value for row in table.rows)])
        spreads = [row[place].spread for row in table.rows]
        if any(spread is not None for spread in spreads):
            columns.append([f"{column.key} stddev{unit}", *spreads])
    output = io.StringIO()
    csv.writer(output).writerows(map(_field, line) for line in zip(*columns, strict=True))
    return output.getvalue()


def _field(value: Scalar | None) -> str:
    if isinstance(value, str):
        return as_text(value.encode(errors="backslashreplace").decode())
    return spelled(value)
