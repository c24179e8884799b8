"""Labelled axes around a plot."""

from collections.abc import Callable, Sequence

from textual.geometry import Size

from tui_bench.results.exports.html.plot import ticks
from tui_bench.ui.line import Line, width_of


class Axes:
    """The plot inside is `width` by `height` cells, and spans `low` to `high` upwards."""

    def __init__(
        self, low: float, high: float, show: Callable[[float], str], room: Size, filled: bool = False
    ) -> None:
        """A `filled` plot stands on the axis, where a point at `low` has a row of its own above it."""
        steps = ticks(low, high)
        self.low, self.high = steps[0], steps[-1]
        span = max(2, room.height - 3 + filled)
        # Labels must be evenly spaced, so take the most of them that wastes no more than a fifth of the rows.
        counts = (
            n for n in range(len(steps) - 1, 0, -1) if (len(steps) - 1) % n == 0 and (2 * n <= span or n == 1)
        )
        count = next(n for n in counts if span % n <= span // 5)
        stride = (len(steps) - 1) // count
        self.height = span // count * count + (not filled)
        self._labels = {n * (span // count): show(step) for n, step in enumerate(steps[::-stride])}
        self._margin = max(5, *map(len, self._labels.values()))
        self.width = max(4, room.width - self._margin - 4)

    def around(self, plot: Sequence[Line], marks: Sequence[tuple[float, str]]) -> list[Line]:
        """`marks` are fractions of the width with their labels. One with no room is left out."""
        lines = []
        for row, line in enumerate(plot):
            label = self._labels.get(row, "")
            lines.append([(f"{label:>{self._margin}} ", "dim"), ("┤" if label else "│", "faint"), *line])
        rule, words, used = ["─"] * self.width, "", -1
        indent = self._margin + 2
        for share, label in marks:
            column, size = round(share * (self.width - 1)), width_of([(label, "")])
            start = min(indent + column - size // 2, indent + self.width - size)
            if start > used + 1:
                rule[column] = "┬"
                words += " " * (start - max(used, 0)) + label
                used = start + size
        return [
            *lines,
            [
                (f"{self._labels.get(self.height, ''):>{self._margin}} ", "dim"),
                ("└" + "".join(rule), "faint"),
            ],
            [(words, "dim")],
        ]
