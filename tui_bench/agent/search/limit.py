"""Finds the last candidate that succeeds, where all before it do and none after."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tui_bench.agent.search.trial import Trial
from tui_bench.core.plan import Scalar
from tui_bench.core.states import SUCCEEDED, UNFINISHED


def pick(
    settings: Mapping[str, Scalar], candidates: Sequence[Mapping[str, Scalar]], trials: Sequence[Trial]
) -> list[int]:
    """It doubles until one fails, so that nothing huge is tried early, and then halves the gap."""
    if any(trial.state in UNFINISHED for trial in trials):
        return []
    good = max((trial.candidate for trial in trials if trial.state in SUCCEEDED), default=-1)
    bad = min((trial.candidate for trial in trials if trial.state not in SUCCEEDED), default=len(candidates))
    if bad - good < 2:
        return []
    return [(good + bad) // 2 if bad < len(candidates) else min(max(2 * good + 1, 0), bad - 1)]
