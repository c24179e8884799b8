"""Reads the files that people save: profiles, and the cases that `load()` takes."""

import re
import tomllib
from pathlib import Path
from typing import Any

from tui_bench.encoding import saved_text
from tui_bench.profile.problems import BadValueError, Problem, ProfileError, SourceFile

_MAX_DEPTH = 100
_MAX_BYTES = 64 * 2**20
# Checked before parsing, since tomllib takes quadratic time over such a key.
_DEEP_KEY = re.compile(rf"(?m)^[ \t\[]*(?:[\w-]+\.){{{_MAX_DEPTH + 1}}}")

# The first pattern that the line or tomllib's message matches gives the advice.
_SYNTAX_ADVICE = (
    (r" ```", "Remove the ``` lines, which belong to Markdown."),
    (r"[“”‘’]", "Replace the curly quotes with straight ones."),
    (r"[\u00a0\u200b\u202f\u3000\ufeff]", "The line holds an invisible character; type its spaces again."),
    (r"Unescaped '\\'|Invalid hex", "Double the backslash, or put the text in 'single quotes'."),
    (r"Cannot (overwrite|declare)|Duplicate", "A key or table may stand only once; remove or rename one."),
    (r"Invalid value", "Put text and templates in quotes; true and false are lower case."),
    (r"Illegal character|Unterminated|invalid char", "Close the quotes; text of many lines goes in '''…'''."),
    (r"inline table|initial character", "Keep a { table } on one line, with commas only between its keys."),
    (r"Unclosed array", "Put commas between the items, and close the list with ]."),
    (r"Expected newline", "Write one key a line; text that holds quotes or starts with 0 goes in '''…'''."),
    (r"", "Write key = value lines under [table] headings."),
)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise BadValueError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    if len(raw) > _MAX_BYTES:
        raise BadValueError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB", "Check the path.")
    text = saved_text(raw)
    if text is None:
        raise BadValueError(f"{path.name} is not UTF-8, UTF-16 or Windows-1252", "Save the file as UTF-8.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = f"line {line} of {path.name} holds a NUL byte, as UTF-16 with no byte order mark does"
        raise BadValueError(cause, "Save the file as UTF-8, with no NUL in it.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(source: SourceFile) -> Any:
    try:
        if _DEEP_KEY.search(source.text):
            raise too_deep(source)
        return check_depth(tomllib.loads(source.text), source)
    except RecursionError as error:
        raise too_deep(source) from error
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        number = re.search(r"\d+", place)
        line = int(number[0]) if number else source.text.rstrip().count("\n") + 1
        text = source.lines[line - 1].strip(" \t")
        advice = next(advice for sign, advice in _SYNTAX_ADVICE if re.search(sign, f"{cause} {text}"))
        problem = Problem(source.shown, line, "", text, f"not valid TOML: {cause}", advice)
        raise ProfileError([problem]) from error


def check_depth(document: Any, source: SourceFile) -> Any:
    level: list[Any] = [[document]]
    for _ in range(_MAX_DEPTH + 1):
        inside = (value.values() if isinstance(value, dict) else value for value in level)
        level = [item for items in inside for item in items if isinstance(item, (dict, list))]
        if not level:
            return document
    raise too_deep(source)


def too_deep(source: SourceFile) -> ProfileError:
    cause = f"lists and tables are nested too deeply; the limit is {_MAX_DEPTH} levels"
    return ProfileError([Problem(source.shown, 0, "", "", cause, "Flatten them.")])
