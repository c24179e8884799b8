"""The combinations of the axes' values, and the order in which a nested loop would reach them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from tui_bench.core.plan import Scalar
from tui_bench.profile.problems import BadValueError
from tui_bench.profile.values import MAX_JOBS, text

# For each axis of the profile, the index of its value; 0 for an axis that the step does not read.
Point = tuple[int, ...]


class Bound(NamedTuple):
    """A value, as a function of the combination."""

    get: Callable[[Point], Any]
    axes: frozenset[int] = frozenset()  # those that it reads, by their place in the matrix
    probed: bool = False  # whether it reads a probe


def projection(axes: Iterable[int]) -> Callable[[Point], Any]:
    """A key that two points share when they agree on these axes."""
    places = sorted(axes)
    return itemgetter(*places) if places else lambda point: ()


class Matrix:
    def __init__(self, names: Sequence[str], axis: Callable[[int], Bound], where: Sequence[Bound]) -> None:
        self.names = names
        self.first: Point = (0,) * len(names)
        self._axis = axis  # gives an Axis, which may depend on earlier axes
        self._where = where

    def size(self, axes: Iterable[int]) -> int:
        """The combinations before `where`, or fewer if an axis depends on another."""
        lists = map(self._axis, axes)
        return math.prod(len(axis.get(self.first).values) for axis in lists if not axis.axes)

    def points(self, axes: frozenset[int]) -> list[Point]:
        """The combinations of these axes that `where` allows for some value of the others."""
        clauses, wider = self._clauses_about(axes)
        points = [self.first] if not axes or all(not c.get(self.first) for c in clauses if not c.axes) else []
        check_size(self.size(wider))
        for place in sorted(wider):
            points = self._widen(points, place)
            for clause in clauses:
                if max(clause.axes, default=-1) == place:
                    points = [point for point in points if not clause.get(point)]
        if wider == axes:
            return points
        return sorted({tuple(n if place in axes else 0 for place, n in enumerate(point)) for point in points})

    def labeller(self, axes: Iterable[int]) -> Callable[[Point], dict[str, Scalar]]:
        lists = [(self.names[place], place, self._axis(place).get) for place in sorted(axes)]
        return lambda point: {name: axis(point).labels[point[place]] for name, place, axis in lists}

    def _clauses_about(self, axes: frozenset[int]) -> tuple[list[Bound], frozenset[int]]:
        while True:
            clauses = [clause for clause in self._where if clause.axes & axes or not clause.axes]
            wider = axes.union(*(clause.axes for clause in clauses))
            if wider == axes:
                return clauses, axes
            axes = wider

    def _widen(self, points: list[Point], place: int) -> list[Point]:
        axis = self._axis(place).get
        sizes = [len(axis(point).values) for point in points]
        check_size(sum(sizes))
        rest = self.first[place + 1 :]
        return [
            (*point[:place], n, *rest) for point, size in zip(points, sizes, strict=True) for n in range(size)
        ]


def check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        cause = f"the matrix has at least {jobs:,} combinations; the limit is {MAX_JOBS:,} jobs"
        raise BadValueError(cause, "Shorten an axis, or run it in parts with --set or --sweep.")


def name_of(stem: str, params: Mapping[str, Scalar]) -> str:
    if not params:
        return stem
    return f"{stem}[{','.join([f'{axis}={text(value)}' for axis, value in params.items()])}]"


def loop_order(steps: Mapping[str, tuple[Sequence[int], Sequence[Point]]]) -> Iterable[tuple[str, Point]]:
    """Takes each step's axes, in order, and its points. Adjacent steps share their outer loops."""

    def walk(block: Mapping[str, Sequence[Point]], depth: int) -> Iterable[tuple[str, Point]]:
        for axis, neighbours in groupby(block, lambda step: steps[step][0][depth : depth + 1]):
            sharing = list(neighbours)
            if not axis or len(sharing) == 1:
                yield from ((step, point) for step in sharing for point in block[step])
                continue
            turns: dict[int, dict[str, list[Point]]] = {}
            for step in sharing:
                for place, points in groupby(block[step], itemgetter(axis[0])):
                    turns.setdefault(place, {name: [] for name in sharing})[step] = list(points)
            for place in sorted(turns):
                yield from walk(turns[place], depth + 1)

    return walk({step: points for step, (_, points) in steps.items()}, 0)
