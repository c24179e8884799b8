"""Keeps text in a CSV cell from being run as a formula."""

from __future__ import annotations

import re

# Excel also takes the full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def as_text(value: str) -> str:
    """The value, behind an apostrophe if a spreadsheet would evaluate it. A signed number stays a number."""
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
