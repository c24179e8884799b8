"""A job's readings over its time."""

from collections.abc import Mapping, Sequence

from textual.geometry import Size

from tui_bench.results.formatting.phrases import clock
from tui_bench.results.formatting.scales import ticks
from tui_bench.results.formatting.units import amount, notation
from tui_bench.ui.line import Line, placard
from tui_bench.ui.widgets.area import area
from tui_bench.ui.widgets.axes import Axes

Series = Mapping[str, Sequence[float | None]]

_READINGS = {
    "vram_mib": ("VRAM", "MiB", "accent"),
    "util_pct": ("GPU use", "%", "primary"),
    "power_w": ("Power", "W", "warning"),
    "memory_mib": ("Memory", "MiB", "accent"),
    "cpu_pct": ("CPU use", "%", "primary"),
    "temp_c": ("Temperature", "°C", "error"),
}
_LEAST_HEIGHT, _GOOD_HEIGHT, _MOST_HEIGHT = 6, 11, 18


def traces(series: Series, room: Size) -> list[Line]:
    """Those that do not fit are below, to scroll to."""
    times = [when or 0 for when in series.get("seconds", ())]
    known = [name for name in _READINGS if any(value is not None for value in series.get(name, ()))]
    if not known or not times[-1]:
        return placard("No samples yet. A job that ends within a second or so has none.", room.width)
    at_once = min(len(known), max(2, room.height // _GOOD_HEIGHT))
    height = max(_LEAST_HEIGHT, min(_MOST_HEIGHT, room.height // at_once))
    return [line for name in known for line in _trace(times, series[name], name, room.width, height)]


def _trace(
    times: list[float], values: Sequence[float | None], name: str, width: int, height: int
) -> list[Line]:
    title, unit, role = _READINGS[name]
    peak = max(value for value in values if value is not None)
    chosen = notation([peak], unit)
    top = max(peak * chosen.factor, 100 if unit == "%" else 0)
    axes = Axes(0, top, lambda value: f"{value:g}", Size(width, height - 1), filled=True)
    columns = _peaks(times, values, axes.width)
    plot = area(columns, axes.width, axes.height, axes.high / chosen.factor, role)
    span = times[-1]
    marks = [
        (when / span, f"{when:g} s" if span < 180 else clock(when)) for when in ticks(0, span) if when <= span
    ]
    heading = [(f" {title}", "bold"), (f" in {chosen.unit}, peak {amount(peak, unit)}", "dim")]
    return [heading, *axes.around(plot, marks)]


def _peaks(times: list[float], values: Sequence[float | None], width: int) -> list[float | None]:
    """The highest value in each column's stretch of time. One with no sample holds the value before."""
    stretches: list[list[float | None]] = [[] for _ in range(width)]
    for when, value in zip(times, values, strict=True):
        stretches[max(0, min(width - 1, int(when / times[-1] * width)))].append(value)
    columns, held = [], None
    for stretch in stretches:
        columns.append(
            max((value for value in stretch if value is not None), default=None) if stretch else held
        )
        held = stretch[-1] if stretch else held
    return columns
