"""Users' text, made safe to show and measured in terminal cells."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from rich.cells import cell_len, chop_cells, split_graphemes

# Styles a piece of text for its role: "header", "best", "failed", "warning" or "dim".
Paint = Callable[[str, str], str]

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def unpainted(text: str, role: str) -> str:
    return text


def printable(text: str) -> str:
    """Control codes, line breaks and direction overrides become visible escapes, such as \\x1b."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def width_of(text: str) -> int:
    """In terminal cells, as the TUI measures them."""
    return cell_len(text)


def padded(text: str, width: int, right: bool = False) -> str:
    gap = " " * (width - width_of(text))
    return gap + text if right else text + gap


def shortened(text: str, width: int) -> str:
    """Cuts out the middle, since paths and model names differ at either end."""
    if width_of(text) <= width:
        return text
    clusters = [text[start:end] for start, end, _ in split_graphemes(text)[0]]
    head = "".join(_fitting(clusters, (width - 1) // 2))
    return f"{head}…{''.join(_fitting(clusters[::-1], width - 1 - width_of(head))[::-1])}"


def _fitting(clusters: list[str], width: int) -> list[str]:
    return clusters[: bisect_right(list(accumulate(map(width_of, clusters))), width)]


def wrapped(text: str, width: int) -> list[str]:
    """Breaks at spaces, then after underscores and slashes, and only then inside a word."""
    lines = [""]
    for word in text.split():
        pieces = [word] if width_of(word) <= width else re.findall(r"[^_/]+[_/]*|[_/]+", word)
        for place, piece in enumerate(pieces):
            joint = " " if lines[-1] and not place else ""
            if width_of(lines[-1] + joint + piece) <= width:
                lines[-1] += joint + piece
            else:
                lines += chop_cells(piece, width)
    return [line for line in lines if line]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most])) + more if names else "nothing"


def paragraph(text: str, width: int, paint: Paint = unpainted, role: str = "", indent: int = 0) -> list[str]:
    """Safe lines that fit. When indented, the lines after the first hang further in."""
    lines = wrapped(printable(text), max(width - 2 * indent, 1))
    return [
        " " * indent * (2 if n else 1) + (paint(line, role) if role else line) for n, line in enumerate(lines)
    ]
