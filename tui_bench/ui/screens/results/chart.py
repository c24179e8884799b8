"""A metric along one axis: lines where the axis is numbers, and bars where it is names."""

import math
from collections.abc import Sequence
from itertools import pairwise

from textual.geometry import Size

from tui_bench.results.formatting.scales import is_geometric, suits_a_line
from tui_bench.results.formatting.units import Notation
from tui_bench.results.job import finite, spelled
from tui_bench.results.tables.cells import Table
from tui_bench.results.tables.slices import Key, Slice, values_of
from tui_bench.ui.line import Line, aligned, fitted, joined, placard, width_of
from tui_bench.ui.theme import SERIES
from tui_bench.ui.widgets.axes import Axes

_MARKERS = "●■▲◆▼○"
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # of a braille cell, by row and column
_MOST_BARS = 300


def chart(table: Table, axes: Sequence[int], figure: int, part: Slice, room: Size) -> list[Line]:
    """Along the first axis. A second gives a line, or a group of bars, for each of its values."""
    titles = [table.columns[axis].title for axis in axes]
    points = {key: value for key, cell in part.cells.items() if (value := finite(cell.value)) is not None}
    if not points:
        return placard("No values yet.", room.width)
    steps = values_of(part.cells, 0)
    if suits_a_line(steps):
        return _lines(
            points, sorted(finite(step) or 0 for step in steps), titles, table.notation(figure), room
        )
    return _bars(part, titles, table.notation(figure), room.width)


def _lines(
    points: dict[Key, float], steps: list[float], titles: list[str], chosen: Notation, room: Size
) -> list[Line]:
    along = math.log if is_geometric(steps) else float
    shares = {step: (along(step) - along(steps[0])) / (along(steps[-1]) - along(steps[0])) for step in steps}
    groups = list({key[1:]: None for key in points})
    scaled = [value * chosen.factor for value in points.values()]
    axes = Axes(min(0, *scaled), max(0, *scaled), lambda v: f"{v:g}{chosen.suffix}", room - (0, 1))
    canvas = _Canvas(axes.width, axes.height)
    legend: list[Line] = []
    for group, marker, role in zip(groups, _MARKERS, SERIES, strict=False):
        own = ((shares[step], points[key]) for step in steps if (key := (step, *group)) in points)
        canvas.trace(
            [(x, (axes.high - y * chosen.factor) / (axes.high - axes.low)) for x, y in own], marker, role
        )
        legend += [[(f"{marker} ", role), (spelled(name), "")] for name in group]
    if len(groups) > len(_MARKERS):
        legend.append([(f"and {len(groups) - len(_MARKERS):,} more, not drawn", "dim")])
    heading = joined([[(f" {title}:", "dim")] for title in titles[1:]] + legend)
    marks = [(shares[step], f"{step:g}" if isinstance(step, float) else str(step)) for step in steps]
    return [fitted(heading, room.width), *axes.around(canvas.lines(), marks)]


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._dots: dict[tuple[int, int], tuple[int, str]] = {}
        self._markers: dict[tuple[int, int], tuple[str, str]] = {}

    def trace(self, points: Sequence[tuple[float, float]], marker: str, role: str) -> None:
        """Points are fractions of the width and height, from the top left."""
        dots = [
            (2 * round(x * (self._width - 1)) + 1, round(y * 4 * (self._height - 1) + 1.5)) for x, y in points
        ]
        for (x0, y0), (x1, y1) in pairwise(dots):
            length = max(abs(x1 - x0), abs(y1 - y0), 1)
            for step in range(length):
                x, y = x0 + round((x1 - x0) * step / length), y0 + round((y1 - y0) * step / length)
                cell = x // 2, y // 4
                self._dots[cell] = self._dots.get(cell, (0, ""))[0] | _DOTS[y % 4][x % 2], role
        if len(dots) < self._width:
            self._markers.update(((x // 2, y // 4), (marker, role)) for x, y in dots)

    def lines(self) -> list[Line]:
        cells = {
            cell: (chr(0x2800 + bits), role) for cell, (bits, role) in self._dots.items()
        } | self._markers
        return [[cells.get((x, y), (" ", "")) for x in range(self._width)] for y in range(self._height)]


def _bars(part: Slice, titles: list[str], chosen: Notation, width: int) -> list[Line]:
    steps = {step: turn for turn, step in enumerate(values_of(part.cells, 0))}
    groups = {group: turn for turn, group in enumerate({key[1:]: None for key in part.cells})}
    keys = sorted(part.cells, key=lambda key: (groups[key[1:]], steps[key[0]]))[:_MOST_BARS]
    rows: list[list[Line]] = []
    for key, before in zip(keys, [None, *keys], strict=False):
        group = "".join(f"{title}={spelled(name)}" for title, name in zip(titles[1:], key[1:], strict=True))
        value = finite(part.cells[key].value)
        rows.append(
            [
                [("" if before and before[1:] == key[1:] else group[: width // 4], "dim")],
                [(spelled(key[0])[: width // 4], "")],
                [(part.cells[key].state, "dim") if value is None else (chosen.show(value), "bold")],
            ]
        )
    labels = aligned(rows, right=[2])
    sizes = [abs(finite(part.cells[key].value) or 0) for key in keys]
    scale = max(1, width - width_of(labels[0]) - 3) / (max(sizes) or 1)
    lines = []
    for key, label, size in zip(keys, labels, sizes, strict=True):
        role = SERIES[steps[key[0]] % len(SERIES)]
        lines.append([(" ", ""), *label, (" " + "▇" * round(size * scale), role)])
    return lines
