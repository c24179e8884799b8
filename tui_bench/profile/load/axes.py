"""The values of one axis, and what stands for each in a job's id."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tui_bench.core.plan import Scalar
from tui_bench.profile.problems import BadValueError
from tui_bench.profile.values import Case, describe, label, text


class Axis(NamedTuple):
    values: Sequence[Any]
    labels: Sequence[Scalar]


def read_axis(values: Any) -> Axis:
    if not isinstance(values, list):
        advice = 'Write [128, 2048], or a template that gives a list, such as "{{ range(4) }}".'
        raise BadValueError(f"an axis must be a list, not {describe(values)}", advice)
    if not values:
        raise BadValueError("the axis is empty", "Give it at least one value, here or with --sweep.")
    values = [Case(value) if isinstance(value, dict) else value for value in values]
    labels = list(map(label, values))
    [(name, times)] = Counter(map(text, labels)).most_common(1)
    if times > 1:
        advice = "Job ids must differ: remove one, or give each table a `name` of its own."
        raise BadValueError(f"the axis holds '{name}' twice", advice)
    return Axis(values, labels)
