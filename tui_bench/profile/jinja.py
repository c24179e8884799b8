"""MiniJinja, set up for profiles and guarded where it would give a wrong answer without a word."""

import posixpath
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import minijinja

from tui_bench.agent.errors import suggest
from tui_bench.profile.problems import BadValueError
from tui_bench.profile.shell import SLOT
from tui_bench.profile.values import MAX_JOBS, Items, Raw, describe, flag, flatten, freeze, label, text

MAX_STEPS = 1_000_000

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TAG = re.compile(rf"(?s)\{{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}}|(\{{[{{%](?:{_STRING}|[^'\"])*?[}}%]\}}+)")
_TAG_LINE = re.compile(r"(?m)^[ \t]*(\{%(?:(?!%\}).)*%\})[ \t]*\n")
_OPERAND = rf"(?:[\w.]+|{_STRING})"
_COMPARISON = re.compile(
    rf"((?:[{{(]|\b(?:and|or|not|if|elif|else)\b)\s*)({_OPERAND})"
    rf"(?=\s*(?:[<>]=?\s*({_OPERAND})\s*(?:[)}}]|-?%\}}|\b(?:and|or|if|else)\b)|[=!]=\s*['\"]|(?<!\w)(?:not\s+)?in\s*\[\s*['\"]))"
    rf"|{_STRING}"
)
_ENV_DEFAULT = re.compile(rf"((?<![\w.])(?:host\.)?env\.\w+)(?=\s*\|\s*(?:default|d)\b)|{_STRING}")
# Python functions and list literals take a missing key for None, where `or` would refuse it.
_KEY = r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+"
_UNCHECKED_KEY = re.compile(
    rf"({_KEY})(?=\s*(?:[,\]]|\|\s*(?:name|stem|parent|bool|raw|_named|_comparable)\b))"
    rf"|(?:(?<=glob\()|(?<=which\()|(?<=load\()|(?<=abspath\()|"
    rf"(?<=_comparable\())({_KEY})(?=\s*\))|{_STRING}"
)
_COMMON_FILTERS = "abs default first float int join last length list lower map max min reject replace round"
_COMMON_FILTERS += " select sort split string sum tojson trim unique upper"


def _comparable(left: Any, right: Any) -> Any:
    if isinstance(left, str) != isinstance(right, str):
        cause = f"cannot tell which is greater, {describe(left)} or {describe(right)}: only one is text"
        raise BadValueError(cause, "Make it a number with `| int` or `| float`.")
    return left


_FILTERS: dict[str, Callable[..., Any]] = {
    "name": lambda path: posixpath.basename(text(path).rstrip("/")),
    "stem": lambda path: posixpath.splitext(posixpath.basename(text(path).rstrip("/")))[0],
    "parent": lambda path: posixpath.dirname(text(path).rstrip("/") or text(path)) or ".",
    "bool": flag,
    "raw": lambda value: Raw(value if isinstance(value, str) else text(value)),
    "_comparable": _comparable,
    "_named": lambda value: label(value) if isinstance(value, dict) else value,
}


@minijinja.pass_state
def keep_value(state: Any, value: Any) -> str:
    state.lookup("_keep")(freeze(value))
    return ""


def mark_words(value: Any) -> str:
    """Put each word between two SLOTs. It is quoted later, when the command around it is known."""
    return " ".join(str(item) if isinstance(item, Raw) else _mark(item) for item in flatten(value))


def _mark(item: Any) -> str:
    if isinstance(item, str) and item.count(SLOT) % 2 == 0:
        item = item.replace(SLOT, "")  # A macro or a `set` block has marked its own values.
    return SLOT + text(freeze(item)) + SLOT


@cache
def _environment(finalizer: Callable[..., str]) -> minijinja.Environment:
    return minijinja.Environment(
        filters=_FILTERS,
        finalizer=finalizer,
        fuel=MAX_STEPS,
        undefined_behavior="strict",
        keep_trailing_newline=True,
        auto_escape_callback=lambda name: False,
        # Jinja's comments are off, since bash's ${#list[@]} would open one.
        comment_start_string="{\0#",
        comment_end_string="#\0}",
    )


class Compiled:
    """One template. `reads` holds the dotted names that it takes from outside."""

    def __init__(self, source: str, finalizer: Callable[..., str]) -> None:
        self._environment = environment = _environment(finalizer)
        self._source = _TAG.sub(
            lambda tag: _guard(tag[1]) if tag[1] else tag[0], _TAG_LINE.sub(r"\1", source)
        )
        try:
            environment.add_template(self._source, self._source)
            unsliced = _TAG.sub(lambda tag: _without_slices(tag[1]) if tag[1] else tag[0], self._source)
            reads = environment.undeclared_variables_in_str(unsliced, nested=True)
        except minijinja.TemplateError as error:
            advice = "Check the braces and quotes. For a literal {{, write {% raw %}{{{% endraw %}."
            raise BadValueError(f"bad template: {error.detail}", advice, self._spot(error)) from error
        code = re.sub(_STRING, "", " ".join(_TAG.findall(source)))
        for name in re.findall(r"\|\s*(\w+)", code):
            if not environment.eval_expr("name is filter", name=name):
                known = [name for name in _FILTERS if name[0] != "_"] + _COMMON_FILTERS.split()
                raise BadValueError(f"unknown filter '{name}'", suggest(name, known), name)
        self._counts = "range" in reads
        self.reads = sorted(read for read in reads if read not in environment.globals)
        self.assigned = set(re.findall(r"\{%[-+]?\s*(?:set|with)\s+(\w+)", code))

    def render(self, context: dict[str, Any]) -> str:
        if self._counts:
            context["range"] = _bounded_range()
        try:
            return self._environment.render_template(self._source, **context)
        except minijinja.TemplateError as error:
            raise self._explain(error, context) from error
        except (TypeError, ValueError, LookupError, AttributeError) as error:  # from a function or a method
            raise BadValueError(f"the template failed: {error}", "Check the call's arguments.") from error

    def _explain(self, error: minijinja.TemplateError, context: dict[str, Any]) -> BadValueError:
        if error.kind == "OutOfFuel":
            cause = f"the template is over the limit of {MAX_STEPS:,} steps"
            return BadValueError(cause, "Shorten its loops, or do that work in the command.")
        detail = error.detail or error.message.partition(" (in ")[0]
        advice = "Check the values' types; `| int` and `| string` convert them, and ~ joins text."
        if error.kind == "UndefinedError":
            advice = "Give a missing key or item a fallback with `| default(…)`."
            missing = re.match(r"`(\w+)\.(\w+)`", detail)
            if missing and isinstance(table := context.get(missing[1]), dict):
                return BadValueError(detail, f"{suggest(missing[2], table)} {advice}", missing[2])
        return BadValueError(f"the template failed: {detail}", advice, self._spot(error))

    def _spot(self, error: minijinja.TemplateError) -> str:
        return self._source.split("\n")[error.line - 1].strip() if error.line else ""


def _guard(tag: str) -> str:
    """Rewrite what MiniJinja lets pass: '2' > 3, a table compared with its name, a default for `env.X`."""

    def compare(found: re.Match[str]) -> str:
        lead, left, right = found.groups()
        if left is None or left == "not":
            return found[0]
        return f"{lead}{left}|_comparable({right})" if right else f"{lead}{left}|_named"

    tag = _ENV_DEFAULT.sub(lambda found: f"({found[1]} if {found[1]})" if found[1] else found[0], tag)
    return _UNCHECKED_KEY.sub(
        lambda found: f"({found[0]} or {found[0]})" if found.lastindex else found[0],
        _COMPARISON.sub(compare, tag),
    )


def _without_slices(tag: str) -> str:
    """MiniJinja overlooks the names in what is sliced, so they are sought in `a[0 or n]` for `a[:n]`."""
    opened: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        if token[0] in "([{":
            opened.append(token[0])
        elif token[0] in ")]}":
            del opened[-1:]
        elif token[0] == ":" and opened[-1:] == ["["]:
            no_start = tag[: token.start()].rstrip().endswith(("[", ":"))
            no_end = tag[token.end() :].lstrip().startswith("]")
            return "0" * no_start + " or " + "0" * no_end
        return token[0]

    return re.sub(rf"{_STRING}|[][(){{}}:]", rewrite, tag)


def _bounded_range() -> Callable[..., list[int]]:
    """MiniJinja's own `range` stops at 100,000, which is too few for an axis."""
    left = MAX_JOBS

    def bounded(*bounds: int) -> list[int]:
        nonlocal left
        numbers = range(*bounds)[: left + 1]
        left -= len(numbers)
        if left < 0:
            raise BadValueError(f"range() is over the limit of {MAX_JOBS:,} numbers", "Use a shorter range.")
        return Items(numbers)

    return bounded
