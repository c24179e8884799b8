"""Parsers turn a tool's output into metrics. Each is a module here with `read(text) -> list[Metric]`."""

from __future__ import annotations

import importlib
from collections.abc import Iterable

from tui_bench.agent.metric import Metric
from tui_bench.agent.text import plain

NAMES: tuple[str, ...] = (
    "llama-bench",
    "llama-perplexity",
    "google-benchmark",
    "hyperfine",
    "pytest",
    "json",
    "csv",
    "table",
)


class IncompleteError(Exception):
    """The text holds no complete, successful result. `metrics` is what could still be read."""

    def __init__(self, reason: str, metrics: Iterable[Metric] = ()) -> None:
        super().__init__(" ".join(reason.split()))
        self.metrics = list(metrics)


def parse(name: str, text: str) -> list[Metric]:
    """The metrics in `text`, at least one, or an IncompleteError that says what is missing."""
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    metrics: list[Metric] = module.read(plain(text))
    return metrics
