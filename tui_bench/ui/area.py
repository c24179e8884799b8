"""Values as columns of blocks, for sparklines and charts over time."""

import math
from collections.abc import Sequence

_BLOCKS = " ▁▂▃▄▅▆▇█"


def area(values: Sequence[float | None], width: int, height: int, top: float) -> list[str]:
    """The last `width` values, ending at the right. Zero leaves a thin line, and an unknown value nothing."""
    eighths = [0 if v is None else max(1, math.ceil(v / top * height * 8)) for v in values[-max(width, 1) :]]
    return [
        "".join(_BLOCKS[max(0, min(8, level - 8 * row))] for level in eighths).rjust(width)
        for row in reversed(range(height))
    ]
