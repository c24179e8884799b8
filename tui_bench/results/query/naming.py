"""Finds the columns that a user's word stands for."""

from collections.abc import Sequence

from tui_bench.core.errors import UserError, suggest
from tui_bench.results.formatting.text import listed, printable
from tui_bench.results.tables.cells import Column, Table


def places(table: Table, word: str) -> list[int]:
    """By key or title; failing that by metric, label value or step, any of which may give several."""
    for fits in (_is, _is_shown_part_of, _is_part_of):
        if found := [place for place, column in enumerate(table.columns) if fits(column, word)]:
            return found
    return []


def _is(column: Column, word: str) -> bool:
    return word in (column.key, column.title, ".".join((column.step, column.name, *column.variant)))


def _is_part_of(column: Column, word: str) -> bool:
    return word in (column.name, column.step, f"{column.step}.{column.name}", *column.variant)


def _is_shown_part_of(column: Column, word: str) -> bool:
    return not column.detail and _is_part_of(column, word)


def place(table: Table, word: str, flag: str) -> int | None:
    found = places(table, word)
    if len(found) > 1:
        keys = listed([table.columns[each].key for each in found], 20)
        raise UserError(f"{flag}: '{printable(word)}' stands for several columns. Name one of: {keys}.")
    return found[0] if found else None


def is_known(tables: Sequence[Table], word: str) -> bool:
    return any(places(table, word) for table in tables)


def require(tables: Sequence[Table], word: str, flag: str, advice: str = "") -> None:
    if tables and not is_known(tables, word):
        keys = list({column.key: None for table in tables for column in table.columns})
        nearest = suggest(word, keys)
        offer = f" {nearest}" if nearest.startswith("Did") else ""
        cause = f"{flag}: there is no column '{word}'.{offer}{advice}"
        raise UserError(f"{printable(cause)}\n  Columns: {listed(keys, 60)}")
