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
    """Where other axes give a key several rows, the best stands for them; `by_state`, the most troubled."""
    column = table.columns[figure]
    rank = _trouble if by_state else partial(merit, column)
    cells: dict[Key, Cell] = {}
    for row in table.rows:
        if row[figure].job is not None:
            key = tuple(row[axis].value for axis in axes)
            cells[key] = max(cells.get(key, row[figure]), row[figure], key=rank)
    others = ", ".join(table.columns[place].title for place in varying(table) if place not in axes)
    word = "worst" if by_state else superlative(column)
    is_folded = len(cells) < sum(row[figure].job is not None for row in table.rows)
    return Slice(cells, f"{word} over {others}" * is_folded)


def merit(column: Column, cell: Cell) -> tuple[bool, bool, float]:
    """Ranks the cells that one is to stand for: a sound value first, and then the better."""
    value = finite(cell.value)
    return value is not None, not cell.state, (value or 0) * (-1 if column.better == "lower" else 1)


def superlative(column: Column) -> str:
    return "best" if column.better else "highest"


def _trouble(cell: Cell) -> tuple[bool, bool, float]:
    return cell.state == FAILED, cell.state == RUNNING, bool(cell.state)


def values_of(cells: dict[Key, Cell], turn: int) -> list[Scalar | None]:
    return list({key[turn]: None for key in cells})
