"""A table seen along one or two of its axes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tui_bench.core.plan import Scalar
from tui_bench.core.states import FAILED, RUNNING
from tui_bench.results.job import finite
from tui_bench.results.tables.cells import Cell, Column, Table

Key = tuple[Scalar | None, ...]


class Slice(NamedTuple):
    cells: dict[Key, Cell]  # in the table's order
    note: str  # says so if a cell stands for several rows


def varying(table: Table) -> list[int]:
    """The places of the columns that tell rows apart."""
    return [
        place
        for place, column in enumerate(table.columns)
        if column.names_row and any(row[place].value != table.rows[0][place].value for row in table.rows)
    ]


def sliced(table: Table, axes: Sequence[int], figure: int, by_state: bool = False) -> Slice:
    """Where other axes give a key several rows, takes the best value, or with `by_state` the worst state."""
    column = table.columns[figure]
    rank = _severity if by_state else partial(value_rank, column)
    cells: dict[Key, Cell] = {}
    for row in table.rows:
        if row[figure].job is not None:
            key = tuple(row[axis].value for axis in axes)
            cells[key] = max(cells.get(key, row[figure]), row[figure], key=rank)
    others = ", ".join(table.columns[place].title for place in varying(table) if place not in axes)
    word = "worst" if by_state else superlative(column)
    is_folded = len(cells) < sum(row[figure].job is not None for row in table.rows)
    return Slice(cells, f"{word} over {others}" * is_folded)


def value_rank(column: Column, cell: Cell) -> tuple[bool, bool, float]:
    """A sort key: no value ranks lowest, then spoiled values, then valid ones from worse to better."""
    value = finite(cell.value)
    return value is not None, not cell.state, (value or 0) * (-1 if column.better == "lower" else 1)


def superlative(column: Column) -> str:
    return "best" if column.better else "highest"


def _severity(cell: Cell) -> tuple[bool, bool, float]:
    return cell.state == FAILED, cell.state == RUNNING, bool(cell.state)


def values_of(cells: dict[Key, Cell], index: int) -> list[Scalar | None]:
    return list({key[index]: None for key in cells})
