"""Values as columns of blocks, for sparklines and charts over time."""

import math
from collections.abc import Sequence
from itertools import groupby

from tui_bench.ui.line import Line, Piece

_BLOCKS = " ▁▂▃▄▅▆▇█"


def area(values: Sequence[float | None], width: int, height: int, top: float, role: str) -> list[Line]:
    """The last `width` values, ending at the right. Zero leaves a thin line, and an unknown value a dot."""
    shown = [*[None] * (width - len(values)), *values[-max(width, 1) :]]
    reach = 8 * height - (height == 1)  # Sparklines on neighbouring rows must not touch.
    eighths = [0 if value is None else max(1, math.ceil(min(1, value / top) * reach)) for value in shown]

    def cell(level: int, row: int) -> Piece:
        if not (level or row):
            return ".", "faint"
        part = max(0, min(8, level - 8 * row))
        return _BLOCKS[part], f"fill-{role}" if part == 8 else f"edge-{role}"

    rows = (groupby((cell(level, row) for level in eighths), lambda each: each[1]) for row in range(height))
    return [[("".join(text for text, _ in run), role) for role, run in row] for row in rows][::-1]
