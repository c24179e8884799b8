"""`tui-bench parse`."""

from collections.abc import Sequence
from typing import BinaryIO

import click

from tui_bench.agent.metrics import parsers
from tui_bench.agent.metrics.extraction import InvalidError, read_end, time_limit
from tui_bench.cli.options import host_option, json_option
from tui_bench.cli.output import aligned, complain, say, say_json
from tui_bench.core.metric import Metric


@click.command(short_help="Show the metrics that a parser finds in a file.")
@click.argument("parser", type=click.Choice(parsers.NAMES), metavar="PARSER")
@click.argument("file", type=click.File("rb"))
@host_option
@json_option
def parse(parser: str, file: BinaryIO, host_name: str | None, as_json: bool) -> int:
    """Show the metrics that PARSER finds in FILE, or in standard input for `-`. FILE is on this machine.

    `check` and `metrics` can read these names and labels. Exits 1 if there is no complete result.
    """
    try:
        text = read_end(file)
        with time_limit():
            metrics, problem = parsers.parse(parser, text), None
    except (parsers.IncompleteError, InvalidError) as error:
        metrics, problem = error.metrics, str(error)
    if as_json:
        say_json({"metrics": metrics, "error": problem})
    elif metrics:
        say(*_lines(metrics))
    if problem:
        complain(f"{file.name} holds no complete {parser} result: {problem}")
    return 1 if problem else 0


def _lines(metrics: Sequence[Metric]) -> list[str]:
    rows = [[(title, "header") for title in ("name", "value", "unit", "better", "samples", "labels")]]
    for m in metrics:
        value = "null" if m["value"] is None else f"{m['value']:.10g}"
        labels = " ".join(f"{name}={text}" for name, text in m["labels"].items())
        cells = (m["name"], value, m["unit"] or "", m["better"] or "", str(len(m["samples"]) or ""), labels)
        rows.append([(cell, "dim" if m["detail"] else "") for cell in cells])
    return aligned(rows)
