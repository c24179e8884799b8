"""One bisect, from what `--over` names to what was found."""

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.results.bisect import search
from tui_bench.results.bisect.state import BisectResult
from tui_bench.sweeps.bisect.points import ValuePoints
from tui_bench.sweeps.bisect.runner import BisectListener, Runner
from tui_bench.sweeps.bisect.target import FailureTarget, MetricTarget


class Bisection:
    def __init__(self, points: ValuePoints, metric: str | None, max_repeats: int, force: bool) -> None:
        """With no metric, it looks for the first point that fails."""
        self.points = points
        self.target = MetricTarget(metric) if metric else FailureTarget()
        self.troubles: dict[str, UserError | JobRecord] = {}  # why a point gave no result
        self._metric, self._max_repeats, self._force = metric, max_repeats, force

    def run(self, listener: BisectListener) -> BisectResult:
        metric, names = self._metric, self.points.names
        # Without a metric, runs are not made in turns, so each serves any later search.
        identity = repr((metric, names, self._max_repeats)) if metric else ""
        runner = Runner(self.points, self.target, identity, self._force, listener, troubles=self.troubles)
        found = search.bisect(
            names,
            runner.measure,
            on_failure=not metric,
            swept_rounds=runner.swept_rounds,
            max_repeats=self._max_repeats,
            watch=lambda point: listener.judged(point, self.target.subject),
        )
        found.runs, found.reused = runner.made, runner.reused
        if found.outcome == "no change" and self.troubles:
            runner.forget()  # The user will mend what no fingerprint covers, such as a missing tool.
        return found
