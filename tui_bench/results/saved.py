"""Reads a JSON report back."""

import json
from pathlib import Path
from typing import Any

import orjson

from tui_bench.core.errors import UserError
from tui_bench.core.record import JobRecord
from tui_bench.core.states import STATES
from tui_bench.results.exports.json import FORMAT
from tui_bench.results.formatting.text import listed, printable

_MAKE_ONE = "Write one with `tui-bench report --format json --output FILE`."

# A shape is a tuple of types, a set of words, [the shape of each item], or {field: shape}.
# A field that ends in "!" is required, "*" is any field, and every other may be null.
_TEXT, _NUMBER = (str,), (int, float)
_READING, _SCALAR = (*_NUMBER, type(None)), (str, int, float, bool, type(None))
_KIND_NAMES = {
    _TEXT: "text",
    _NUMBER: "a number",
    _READING: "a number",
    _SCALAR: "text or a number",
    (list,): "a list",
    (dict,): "an object",
}
_METRIC = {
    "name!": _TEXT,
    "labels": {"*": _SCALAR},
    "samples": [_READING],
    "unit": _TEXT,
    "better": {"higher", "lower"},
    **dict.fromkeys(("value", "stddev", "repeats"), _NUMBER),
}
_JOB = {
    **dict.fromkeys(("id!", "step!", "host", "cause", "reason", "command", "cwd", "log"), _TEXT),
    **dict.fromkeys(("seconds", "cpu_seconds", "peak_memory_mib", "started", "ended"), _NUMBER),
    "state!": set(STATES),
    "run": _SCALAR,
    "params": {"*": _SCALAR},
    "env": {"*": _TEXT},
    "metrics": [_METRIC],
    "warnings": [_TEXT],
    "gpu": dict.fromkeys(("peak_vram_mib", "mean_util_pct", "energy_j", "max_temp_c"), _NUMBER),
    "repeats": dict.fromkeys(("done", "failed"), _NUMBER),
    "series": {"*": [_READING]},
    "provenance": {"probes": {"*": _TEXT}, "git": {"commit": _TEXT}, "gpus": [_TEXT]},
}


class _ShapeError(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""


def read_report(path: Path) -> list[JobRecord]:
    shown = printable(str(path))
    try:
        document = _decode(path.read_bytes(), shown)
    except OSError as error:
        raise UserError(f"cannot read {shown}: {error.strerror}.") from error
    if not isinstance(document, dict) or not {"format", "jobs"} <= document.keys():
        found = f"has the keys {listed(list(document))}" if isinstance(document, dict) else "is not an object"
        raise UserError(
            f"{shown} is not a report: it {found}, where a report has format and jobs. {_MAKE_ONE}"
        )
    version = document["format"]
    if type(version) is int and version > FORMAT:
        raise UserError(
            f"{shown} has format {version}, and this tui-bench reads up to {FORMAT}. Upgrade tui-bench."
        )
    if version != FORMAT:
        raise UserError(
            f"{shown} has the unknown format {version!r}, where {FORMAT} was expected. {_MAKE_ONE}"
        )
    try:
        _check(document, {"jobs!": [_JOB]})
    except _ShapeError as error:
        raise UserError(f"{shown}: {printable(error.path[1:])} {error.problem}. {_MAKE_ONE}") from None
    jobs: list[JobRecord] = document["jobs"]
    return jobs


def _decode(raw: bytes, shown: str) -> Any:
    """PowerShell's `>` writes UTF-16, Windows editors add a BOM, and Python scripts write NaN."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    try:
        text = raw.decode(json.detect_encoding(raw)).strip("\0\x1a")
        return json.loads(text, parse_constant=lambda _: None, parse_int=_integer)
    except UnicodeDecodeError as error:
        cause = "is cut off" if error.end >= len(raw) - 3 else "is neither UTF-8 nor UTF-16 text"
    except RecursionError:
        cause = "is nested too deeply to be a report"
    except json.JSONDecodeError as error:
        cause = _fault_in(text, error)
    raise UserError(f"{shown} {cause}. {_MAKE_ONE}")


def _fault_in(text: str, error: json.JSONDecodeError) -> str:
    if not text.strip():
        return "is empty"
    if not text.lstrip().startswith("{"):
        return f"is not JSON: it starts with {text.lstrip()[:30]!r}"
    if error.msg == "Extra data":
        return f"has text after its end, at line {error.lineno}"
    if error.msg.startswith("Unterminated") or "}" not in text[error.pos :]:
        return f"is cut off, at line {error.lineno}"
    return f"is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"


def _integer(digits: str) -> float:
    """As orjson reads them: past 64 bits, a float."""
    return int(digits) if len(digits) < 19 else float(digits)


def _check(value: Any, shape: Any) -> None:
    if isinstance(shape, set):
        wanted, fits = f"one of {', '.join(sorted(shape))}", isinstance(value, str) and value in shape
    else:
        kinds = shape if isinstance(shape, tuple) else (type(shape),)
        wanted, fits = _KIND_NAMES[kinds], type(value) in kinds
    if not fits:
        raise _ShapeError(f"should be {wanted}, not {json.dumps(value)[:40]}")
    if isinstance(shape, list):
        parts = [(place, item, shape[0]) for place, item in enumerate(value)]
    elif isinstance(shape, dict) and "*" in shape:
        parts = [(key, item, shape["*"]) for key, item in value.items()]
    elif isinstance(shape, dict):
        if missing := [key[:-1] for key in shape if key[-1] == "!" and value.get(key[:-1]) is None]:
            raise _ShapeError(f"lacks '{missing[0]}'")
        fields = ((key.removesuffix("!"), inner) for key, inner in shape.items())
        parts = [(key, value[key], inner) for key, inner in fields if value.get(key) is not None]
    else:
        return
    for key, item, inner in parts:
        try:
            _check(item, inner)
        except _ShapeError as error:
            error.path = (f"[{key}]" if isinstance(shape, list) else f".{key}") + error.path
            raise
