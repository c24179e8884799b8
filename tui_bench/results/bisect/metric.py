"""The search for a step in a noisy metric.

A machine's speed drifts, so no run is compared with an old one: a point runs in turns with both ends, and
each round says which of them it was nearer to.
"""

import math
from collections.abc import Iterator, Sequence

from tui_bench.core.interval import RISK, centre, interval
from tui_bench.results.bisect.trail import MOST_BROKEN_AT_AN_END, Finding, Step, Trail

_FIRST_LOOK = 5
_SIDE_RISK = 0.2  # Lax, since a point is expected far from halfway, and the last two are measured again.
_MOST_UNDECIDED = 3  # in one range; more would only cost runs
_FAILURES_TO_SKIP = 2  # more than it has successes


class _UnusableError(Exception):
    def __init__(self, place: int) -> None:
        self.place = place


class MetricSearch:
    def __init__(self, trail: Trail, max_repeats: int) -> None:
        self.trail = trail
        self.max_repeats = max_repeats
        self.first, self.last = 0, len(trail.points) - 1
        self.rise = 0
        self.undecided: list[int] = []

    def find(self) -> Finding:
        ends = self._confirm_ends()
        if ends is None:
            return self.trail.no_change("Fewer than two of the points tried gave a result.")
        finding = self._narrow(ends) if self.rise else self.trail.no_change("The ends cannot be told apart.")
        finding.ends = ends
        return finding

    def _confirm_ends(self) -> Step | None:
        end = self.last
        while self.first < self.last and max(self.first, end - self.last) < MOST_BROKEN_AT_AN_END:
            try:
                ends, self.rise = self._differ(self.first, self.last)
            except _UnusableError as error:
                self.first += error.place == self.first
                self.last -= error.place == self.last
                continue
            if self.rise:
                self.trail.judge(self.first, "good", "the first that gives a result")
                self.trail.judge(self.last, "bad", f"differs from {ends.first}")
            return ends
        return None

    def _narrow(self, ends: Step) -> Finding:
        good, bad = self.first, self.last
        step, rise = ends, self.rise
        try:
            while (place := self.trail.next_between(good, bad)) is not None:
                if sum(good < other < bad for other in self.undecided) >= _MOST_UNDECIDED:
                    break
                self._place(place)
                side = self.trail.points[place].side
                good, bad = place if side == "good" else good, place if side == "bad" else bad
            if (good, bad) != (self.first, self.last):
                step, rise = self._differ(good, bad, anew=True)
        except _UnusableError as error:
            finding = self.trail.bracket(good, bad)
            finding.outcome = "range" if finding.between else "unconfirmed"
            finding.reason = f"{self.trail.points[error.place].name} stopped giving results."
            return finding
        finding = self.trail.bracket(good, bad)
        finding.step = step
        if rise != self.rise:
            finding.outcome = "unconfirmed"
            finding.reason = (
                "Measured again, they did not differ: the change may be gradual, or noise misled."
            )
        return finding

    def _place(self, place: int) -> None:
        """Judges the point. One that stays halfway has changed, if it differs from the first."""
        first, last = (self.trail.points[end].name for end in (self.first, self.last))
        try:
            for rounds in self._rounds(self.first, place, self.last):
                if lean := _sign([own - (good + bad) / 2 for good, own, bad in _scaled(rounds)], _SIDE_RISK):
                    like_last = lean == self.rise
                    reason = f"nearer {last if like_last else first} over {len(rounds)} rounds"
                    self.trail.judge(place, "bad" if like_last else "good", reason)
                    return
        except _UnusableError as error:
            if error.place != place:
                raise
            return
        if _sign([own - good for good, own, _ in _scaled(rounds)], RISK / 5) == self.rise:
            self.trail.judge(place, "bad", f"differs from {first}, though by less than {last} does")
        else:
            self.undecided.append(place)
            self.trail.judge(place, "skipped", f"too noisy to place in {len(rounds)} rounds")

    def _differ(self, earlier: int, later: int, anew: bool = False) -> tuple[Step, int]:
        """Every look at the rounds so far is a chance to err, so they share the risk."""
        risk = RISK / len(self._looks())
        for rounds in self._rounds(earlier, later, anew=anew):
            gaps = [new - old for old, new in _scaled(rounds)]
            if rise := _sign(gaps, risk):
                break
        names = self.trail.points[earlier].name, self.trail.points[later].name
        bounds = interval(gaps, risk)
        if bounds is None or not _positive(rounds):
            return Step(*names, None, None, len(rounds)), rise
        low, high = (math.exp(min(bound, 50)) for bound in bounds)
        return Step(*names, math.exp(centre(gaps)), (low, high), len(rounds)), rise

    def _looks(self) -> list[int]:
        """The counts of rounds at which to try for a decision, each about half again the last."""
        looks = [min(_FIRST_LOOK, self.max_repeats)]
        while looks[-1] < self.max_repeats:
            looks.append(min(math.ceil(looks[-1] * 1.6), self.max_repeats))
        return looks

    def _rounds(self, *places: int, anew: bool = False) -> Iterator[list[list[float]]]:
        """Yields the rounds so far at each look. Every other one runs backwards, to cancel steady drift."""
        for place in places:
            if not self.trail.points[place].samples:
                self._sample(place)  # The first run follows a build, so it is apart from the rounds.
        rounds = [] if anew else self.trail.swept_rounds(places)
        for look in self._looks():
            while len(rounds) < look:
                order = places[:: -1 if len(rounds) % 2 else 1]
                values = {place: self._sample(place) for place in order}
                rounds.append([values[place] for place in places])
            yield rounds

    def _sample(self, place: int) -> float:
        """A failed run is counted, left out and made again."""
        point = self.trail.points[place]
        while isinstance(run := self.trail.run(place), str):
            if run == "does not build" or point.failures >= len(point.samples) + _FAILURES_TO_SKIP:
                self.trail.judge(place, "skipped", run)
                raise _UnusableError(place)
        return run


def _positive(rounds: Sequence[Sequence[float]]) -> bool:
    return all(value > 0 for values in rounds for value in values)


def _scaled(rounds: list[list[float]]) -> list[list[float]]:
    """Logarithms where they exist, since drift multiplies."""
    return [[math.log(value) for value in values] for values in rounds] if _positive(rounds) else rounds


def _sign(gaps: Sequence[float], risk: float) -> int:
    low, high = interval(gaps, risk) or (0, 0)
    return (low > 0) - (high < 0)
