"""Starts a search, on a metric or on failure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tui_bench.results.bisect.failure import FailureSearch
from tui_bench.results.bisect.metric import MetricSearch
from tui_bench.results.bisect.trail import Finding, Measure, Point, Run, Trail

MAX_REPEATS = 30


def bisect(
    names: Sequence[str],
    measure: Measure,
    *,
    on_failure: bool = False,
    stored: Mapping[str, Sequence[Run]] | None = None,
    max_repeats: int = MAX_REPEATS,
    watch: Callable[[Point], None] | None = None,
) -> Finding:
    """`good` is like the first point and `bad` like the last. On failure, any number is a run that passed.

    `stored` runs are used, in order, before any is made. The search has no other state, so given an
    interrupted search's runs it retraces its steps and goes on. `watch` hears of each point as it is judged.
    """
    trail = Trail(names, measure, stored or {}, watch)
    return (FailureSearch if on_failure else MetricSearch)(trail, max(max_repeats, 2)).find()
