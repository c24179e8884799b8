"""A measured value, in the shape that JSON output gives it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypedDict

from tui_bench.core.plan import Scalar


class _Metric(TypedDict):
    name: str
    labels: dict[str, Scalar]
    value: float | None
    unit: str | None
    better: str | None  # "higher" or "lower"
    samples: list[float]  # raw, in `unit`
    stddev: float | None  # as the tool states it, or between repeats
    detail: bool  # supporting figure: in JSON and CSV, but left out of tables


class Metric(_Metric, total=False):
    """Metrics with equal labels form one row."""

    repeats: int  # only where each sample is a run of its own


def metric(
    name: str,
    value: float | None,
    unit: str | None = None,
    better: str | None = None,
    *,
    labels: Mapping[str, Scalar] | None = None,
    samples: Iterable[float] = (),
    stddev: float | None = None,
    detail: bool = False,
) -> Metric:
    return {
        "name": name,
        "labels": dict(labels or {}),
        "value": value,
        "unit": unit,
        "better": better,
        "samples": list(samples),
        "stddev": stddev,
        "detail": detail,
    }


def metric_key(of: Metric) -> str:
    """Equal for the same metric in two repeats."""
    return repr((of["name"], sorted(of["labels"].items())))
