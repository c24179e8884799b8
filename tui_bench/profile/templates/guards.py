"""Rewrites a template's tags where MiniJinja would give a wrong answer without a word."""

import re
from collections.abc import Callable
from typing import Any

from tui_bench.profile.problems import BadValueError
from tui_bench.profile.values import describe, label

_LONGEST_TAG = 10_000  # MiniJinja overflows its stack on a much longer chain of operators.
_MAKE_A_NUMBER = "Make it a number with `| int` or `| float`."

_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# Its group is a tag, and is empty for a raw block.
_TAG = re.compile(
    rf"(?s)\{{%[-+]?\s*raw\b.*?(?:endraw\s*[-+]?%\}}|\Z)|(\{{[{{%](?:{_STRING}|[^'\"])*?(?:[}}%]\}}+|\Z))"
)
_TAG_LINE = re.compile(r"(?m)^[ \t]*(\{%(?:(?!%\}).)*%\})[ \t]*\n")
_OPERAND = rf"(?:[\w.]+|{_STRING})"
_KEY = r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+"
_NAME = r"(?<![\w.])(?!(?:not|if|else|and|or|in)\b)[A-Za-z_][\w.]*+"

# Each pattern also matches strings, so as to step over them.
_COMPARISON = re.compile(
    rf"""( (?: [{{(] | \b(?:and|or|not|if|elif|else)\b ) \s* ) ({_OPERAND})
    (?= \s* (?: [<>]=? \s* ({_OPERAND}) \s* (?: [)}}] | -?%\}} | \b(?:and|or|if|else)\b )  # a < b
              | [=!]= \s* ['"]                                                          # a == 'b'
              | (?<!\w) (?:not\s+)? in \s* \[ \s* ['"] ))                               # a in ['b']
    | {_STRING}""",
    re.VERBOSE,
)
_AS_NUMBER = re.compile(
    rf"""({_NAME}) (?= \s* (?: \*(?!\*) | [=!]= \s* -?\d ))   # a * b, a == 1
    | (?<= [\w)\]\s]\* ) (\s* {_NAME}) (?! \s* [(\[|] )       # b * a
    | {_STRING}""",
    re.VERBOSE,
)
_ENV_DEFAULT = re.compile(rf"((?<![\w.])(?:host\.)?env\.\w+)(?=\s*\|\s*(?:default|d)\b)|{_STRING}")
# Python functions and list literals take a missing key for None, where `or` would refuse it.
_UNCHECKED_KEY = re.compile(
    rf"""({_KEY}) (?= \s* (?: [,\]] | \| \s* (?:name|stem|parent|bool|raw|_named|_comparable|_number)\b ))
    | (?: (?<=glob\() | (?<=which\() | (?<=load\() | (?<=abspath\() | (?<=_comparable\() ) ({_KEY}) (?=\s*\))
    | {_STRING}""",
    re.VERBOSE,
)


def _comparable(left: Any, right: Any) -> Any:
    if isinstance(left, str) != isinstance(right, str):
        cause = f"cannot tell which is greater, {describe(left)} or {describe(right)}: only one is text"
        raise BadValueError(cause, _MAKE_A_NUMBER)
    return left


def _number(value: Any) -> Any:
    """As text, '8' * 2 is '88', and '8' == 8 is false."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", value):
        raise BadValueError(f"{describe(value)} is text, but is used as a number", _MAKE_A_NUMBER)
    return value


FILTERS: dict[str, Callable[..., Any]] = {
    "_comparable": _comparable,
    "_number": _number,
    "_named": lambda value: label(value) if isinstance(value, dict) else value,
}


def guarded(source: str) -> str:
    """The template to render. A line that holds only a `{% %}` tag leaves nothing."""
    return _rewrite_tags(_TAG_LINE.sub(r"\1", source), _guard)


def unsliced(source: str) -> str:
    """MiniJinja overlooks the names in what is sliced, so they are sought in `a[0 or n]` for `a[:n]`."""
    return _rewrite_tags(source, _without_slices)


def code_of(source: str) -> str:
    """The template's tags, without the strings in them."""
    return re.sub(_STRING, "", " ".join(_TAG.findall(source)))


def _rewrite_tags(source: str, rewrite: Callable[[str], str]) -> str:
    return _TAG.sub(lambda tag: rewrite(tag[1]) if tag[1] else tag[0], source)


def _guard(tag: str) -> str:
    """Mends '2' > 3, '2' * 3, a table compared with its name, and a default for `env.X`."""

    def compare(found: re.Match[str]) -> str:
        lead, left, right = found.groups()
        if left is None or left == "not":
            return found[0]
        return f"{lead}{left}|_comparable({right})" if right else f"{lead}{left}|_named"

    if len(code_of(tag)) > _LONGEST_TAG:
        cause = f"a tag is over the limit of {_LONGEST_TAG:,} characters"
        raise BadValueError(cause, "Check that its braces close, or move parts of it to [vars].")
    tag = _ENV_DEFAULT.sub(lambda found: f"({found[1]} if {found[1]})" if found[1] else found[0], tag)
    tag = _AS_NUMBER.sub(lambda found: f"{found[0]}|_number" if found.lastindex else found[0], tag)
    tag = _COMPARISON.sub(compare, tag)
    return _UNCHECKED_KEY.sub(
        lambda found: f"({found[0]} or {found[0]})" if found.lastindex else found[0], tag
    )


def _without_slices(tag: str) -> str:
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
