"""Turns what a tool wrote into the text that a person would have read on the terminal."""

from __future__ import annotations

import codecs
import re

# A string sequence (OSC, DCS and their kin) ends at the line's end at the latest, so that one that was
# cut short cannot swallow the rest of a log.
_CONTROL = re.compile(
    r"""
    [\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]
    (?: (?:(?<=\x1b)\[|(?<=\x9b)) [0-?]*[ -/]*[@-~]?
      | (?:(?<=\x1b)[]PX^_]|(?<=[\x90\x98\x9d-\x9f])) [^\x07\x1b\x9c\n]*
      | (?<=\x1b) [ -/]*[0-~]
    )?
    """,
    re.VERBOSE,
)


def decode(data: bytes) -> str:
    """Reads UTF-8 or UTF-16, with or without a byte order mark, or else Windows-1252. It never fails."""
    head = data[:256]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    # Without a mark, UTF-16 shows as a zero in every second byte of mostly ASCII text.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > max(1, len(head) // 4):
        return data.decode("utf-16-be" if even > odd else "utf-16-le", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        # One whole character of UTF-8, or the start of one at the very end, shows that this is UTF-8.
        cut = error.reason == "unexpected end of data"
        legacy = not cut and data.decode("utf-8", "ignore").isascii()
        return data.decode("cp1252" if legacy else "utf-8-sig", "replace")


def plain(text: str) -> str:
    """Drops control codes but tabs and newlines. A line redrawn with CR keeps its last state."""
    # Where files were joined, each one's byte order mark stands in the middle.
    text = _CONTROL.sub("", text).replace("\ufeff", "").replace("\r\n", "\n")
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def excerpt(line: str, most: int = 200) -> str:
    """The start of a tool's line, for a message. A cut is marked, and falls between words if it can."""
    if len(line) <= most:
        return line
    whole_words = line[: most + 1].rpartition(" ")[0]
    return f"{whole_words.rstrip() if len(whole_words) > most // 2 else line[:most]}…"
