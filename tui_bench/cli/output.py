"""Writing to the terminal or a pipe: colour where it is wanted, JSON, and aligned lines."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

import orjson

from tui_bench.core.record import JobRecord
from tui_bench.core.states import STATES
from tui_bench.results.formatting.text import padded, printable, width_of

# Roles in a table, and states of a job.
_STYLES = {
    "header": "1",
    "dim": "2",
    "best": "1;32",
    "warning": "33",
    "failed": "1;31",
    "done": "32",
    "kept": "34",
    "running": "36",
    "queued": "2",
    "skipped": "33",
    "blocked": "35",
    "cancelled": "35",
}


def is_terminal(stream: TextIO | None = None) -> bool:
    """Whether lines may be redrawn. CI systems often give a terminal that only records."""
    ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb" and not ci


def wants_colour(stream: TextIO | None = None) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


_COLOUR = wants_colour()


def paint(text: str, role: str) -> str:
    return f"\x1b[{_STYLES[role]}m{text}\x1b[0m" if _COLOUR and role in _STYLES and text else text


def columns() -> int:
    import shutil  # It loads three compressors, which a command that draws no table can do without.

    return shutil.get_terminal_size((120, 24)).columns


def say(*lines: str) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()


def complain(message: str) -> None:
    label = "\x1b[1;31merror:\x1b[0m" if wants_colour(sys.stderr) else "error:"
    print(label, "\n".join(printable(line.expandtabs()) for line in message.split("\n")), file=sys.stderr)


def say_json(value: object, *, one_line: bool = False) -> None:
    try:
        data = orjson.dumps(value, option=0 if one_line else orjson.OPT_INDENT_2)
    except TypeError:  # A file name that is not UTF-8.
        data = json.dumps(value, indent=None if one_line else 2).encode()
    sys.stdout.buffer.write(data + b"\n")


def aligned(rows: Sequence[Sequence[tuple[str, str]]], indent: str = "") -> list[str]:
    """Rows of (text, role), in columns."""
    texts = [[printable(text) for text, _ in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*texts, strict=True)]
    lines = []
    for row, cells in zip(rows, texts, strict=True):
        while cells and not cells[-1]:
            cells.pop()
        fitted = [*map(padded, cells[:-1], widths), *cells[-1:]]
        pieces = (
            paint(text, role) for text, (_, role), width in zip(fitted, row, widths, strict=False) if width
        )
        lines.append(indent + "  ".join(pieces))
    return lines


def tally(counts: Mapping[str, int]) -> str:
    """Such as "3 done, 1 failed"."""
    return (
        ", ".join(paint(f"{counts[state]:,} {state}", state) for state in STATES if counts.get(state))
        or "no jobs"
    )


def count_states(jobs: Iterable[JobRecord]) -> Counter[str]:
    return Counter(job["state"] for job in jobs)
