"""The values that templates read and give, and how each reads as text."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from tui_bench.core.errors import suggest
from tui_bench.core.plan import Scalar
from tui_bench.profile.problems import BadValueError

MAX_JOBS = 1_000_000
MAX_CHARACTERS = 10_000_000

FLAGS = {"1": True, "true": True, "yes": True, "on": True}
FLAGS |= {"0": False, "false": False, "no": False, "off": False, "": False}


def _refuse_change(*_: object) -> NoReturn:
    # Jobs share these values, so one template's change would reach the others.
    raise BadValueError(
        "a template cannot change a list or a table", "Build a new one, as in `list + [item]`."
    )


class Items(list[Any]):
    append = clear = copy = extend = insert = pop = remove = reverse = sort = _refuse_change  # type: ignore[assignment]


class FrozenTable(dict[str, Any]):
    clear = copy = pop = popitem = setdefault = update = _refuse_change  # type: ignore[assignment]

    def __str__(self) -> str:
        return text(self["name"]) if "name" in self else repr(self)


class Case(FrozenTable):
    """A table that is one value of an axis. With no `name`, its values name it."""

    def __str__(self) -> str:
        return super().__str__() if "name" in self else _join("-", map(label_text, self.values()))


class Environment(FrozenTable):
    def __missing__(self, name: str) -> str:
        return ""


class Raw:
    """Text that goes into a command unquoted."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def freeze(value: Any) -> Any:
    """The form in which templates may be handed a value."""
    if isinstance(value, str):
        if "\0" in value:
            raise BadValueError(f"{value!r} holds a NUL byte", "No command or path can hold one; remove it.")
        return str(value)
    if value is None or isinstance(value, (int, float, Items, FrozenTable, Raw)):
        return value
    if isinstance(value, Mapping):
        return FrozenTable({str(name): freeze(item) for name, item in value.items()})
    if isinstance(value, Iterable):
        return Items(map(freeze, value))
    if callable(value):
        raise BadValueError("a function is not a value", "Call it, with parentheses.")
    return str(value)  # a TOML date


def text(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return ""
    if isinstance(value, list):
        return _join(" ", map(text, flatten(value)))
    if isinstance(value, dict) and not isinstance(value, Case) and "name" not in value:
        raise BadValueError("a table with no `name` has no text", f"Print a key of it. {suggest('', value)}")
    return str(freeze(value))


def _join(separator: str, words: Iterable[str]) -> str:
    taken, size = [], 0
    for word in words:
        taken.append(word)
        size += len(word)
        check_length(size)
    return separator.join(taken)


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        cause = f"the text is over the limit of {MAX_CHARACTERS:,} characters"
        raise BadValueError(cause, "Put it in a file, and pass the file's name.")


def flatten(value: Any) -> list[Any]:
    """The items of a list at any depth, or else the value alone. An `if` with no `else` gives none."""
    leaves: list[Any] = []
    pending = [value]
    for _ in range(2 * MAX_JOBS):  # Lists that hold each other twice over would never end.
        if not pending:
            return leaves
        if isinstance(item := pending.pop(), list):
            pending += reversed(item)
        elif item is not None:
            leaves.append(item)
    raise BadValueError(f"the list is over the limit of {MAX_JOBS:,} items", "Shorten it.")


def label(value: Any) -> Scalar:
    """What stands for an axis's value in a job's id and params."""
    if isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value  # JSON has no inf or nan, so those become text.
    if isinstance(value, dict):
        return label(value["name"]) if "name" in value else str(Case(value))
    return _join(" ", map(label_text, flatten(value))) if isinstance(value, list) else text(value)


def label_text(value: Any) -> str:
    return text(label(value))


def guess(written: str) -> Scalar:
    """A number or a boolean where that prints back the same, so that `042411` and `1.10` stay text."""
    if re.fullmatch(r"-?[1-9][0-9]{0,17}|0", written):
        return int(written)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", written) and str(float(written)) == written:
        return float(written)
    return {"true": True, "false": False}.get(written, written)


def flag(value: Any) -> bool:
    word = text(value).strip().lower()
    if word not in FLAGS:
        raise BadValueError(f"{describe(value)} is neither true nor false", "Use true, false, 1 or 0.")
    return FLAGS[word]


def describe(value: Any) -> str:
    if isinstance(value, (list, dict)):
        return "a list" if isinstance(value, list) else "a table"
    if value is None:
        return "nothing"
    return repr(value if len(value) < 60 else f"{value[:60]}…") if isinstance(value, str) else text(value)
