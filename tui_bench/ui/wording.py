"""States and figures as every screen puts them."""

import time
from collections.abc import Mapping

from tui_bench.agent.outcome import RUNNING, STATES
from tui_bench.agent.stand_ins import stands_in
from tui_bench.agent.views import JobView
from tui_bench.results.job import Measured, finite, metrics_of
from tui_bench.results.phrases import duration
from tui_bench.results.units import notation
from tui_bench.ui.line import Line, Piece, joined

SIGNS = dict(zip(STATES, "·▶✓=»⊘✗■", strict=True)) | {"spoiled": "!", "elsewhere": "→"}


def shown_state(job: JobView) -> str:
    """An entry that only stands for a job on another host must not be counted as a second one."""
    return "elsewhere" if stands_in(job) else job["state"]


def state_of(state: str) -> Piece:
    return f"{SIGNS.get(state, ' ')} {state}", state


def tally(counts: Mapping[str, int], wordy: bool = True) -> Line:
    return joined(
        [(f"{SIGNS[state]} {counts[state]:,}{f' {state}' * wordy}", state)]
        for state in STATES
        if counts.get(state)
    )


def amount(value: float | None, unit: str | None, digits: int = 3) -> str:
    """In the unit that suits it, or empty if it is not known."""
    if (known := finite(value)) is None:
        return ""
    chosen = notation([known], unit, digits)
    return f"{chosen.show(known)} {chosen.unit}".rstrip()


def time_of(job: JobView) -> str:
    """A running job's goes up by whole seconds, which is calmer to watch and cheaper to draw."""
    seconds = job["seconds"]
    return (
        f"{int(seconds)} s"
        if job["state"] == RUNNING and seconds is not None and seconds < 60
        else duration(seconds)
    )


def moment(seconds: float | None) -> str:
    if seconds is None:
        return ""
    then = time.localtime(seconds)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%b %d %H:%M", then)


def headline(job: JobView) -> Measured | None:
    """Its first metric that can be better or worse, or else its first."""
    shown = [metric for metric in metrics_of(job) if not metric.get("detail")]
    return next((metric for metric in shown if metric["better"]), shown[0] if shown else None)


def devices(job: JobView) -> str:
    numbers = ",".join(str(device["index"]) for device in (job["gpu"] or {}).get("devices") or ())
    return numbers and f"GPU {numbers}"
