"""What a method is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from tui_bench.core.metric import Metric
from tui_bench.core.plan import Scalar


class Trial(NamedTuple):
    candidate: int  # its place among the search's candidates
    state: str
    metrics: Sequence[Metric]


class Method(Protocol):
    def __call__(
        self,
        settings: Mapping[str, Scalar],
        candidates: Sequence[Mapping[str, Scalar]],
        trials: Sequence[Trial],
    ) -> Iterable[int]:
        """The candidates to start now. Each is given by its `params`; `trials` are in the order of picking.

        It is asked when the run begins and whenever a trial ends. Picking none while no trial is unfinished
        ends the search.
        """
