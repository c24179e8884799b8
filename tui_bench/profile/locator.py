"""Finds the lines that a key stands on, which tomllib does not tell."""

import re
import tomllib
from bisect import bisect_left
from collections import Counter

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""
      \#[^\n]*
    | "{3}(?:\\.|[^\\])*?"{3,5} | '{3}.*?'{3,5}
    | "(?:\\.|[^"\\])*"         | '[^']*'
    | [][{}=,\n]
    | [^][{}=,\s"'\#]+
    """,
    re.VERBOSE | re.DOTALL,
)


class Locator:
    """`spans` holds the first and last line of every key and list item of a valid TOML text."""

    def __init__(self, text: str) -> None:
        self.spans: dict[KeyPath, tuple[int, int]] = {}
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        self._tokens = [token for token in _TOKEN.finditer(text + "\n") if token[0][0] != "#"]
        self._next = 0
        self._lengths: Counter[KeyPath] = Counter()  # of the lists written as [[tables]]
        table: KeyPath = ()
        while self._skip("\n"):
            if self._peek() == "[":
                table = self._header()
            else:
                self._pair(table)

    def _header(self) -> KeyPath:
        line = self._line()
        is_list = self._tokens[self._next + 1][0] == "["
        self._skip("[")
        *parents, last = self._key("]")
        self._skip("]")
        path: KeyPath = ()
        for name in parents:
            path += (name,)
            if path in self._lengths:
                path += (self._lengths[path] - 1,)
        path += (last,)
        if is_list:
            self._lengths[path] += 1
            path += (self._lengths[path] - 1,)
        self._note(path, line, line)
        return path

    def _pair(self, table: KeyPath) -> None:
        path = table + self._key("=")
        self._next += 1
        self._value(path)

    def _key(self, end: str) -> tuple[str, ...]:
        written = ""
        while self._peek() != end:
            written += self._peek()
            self._next += 1
        names, level = [], tomllib.loads(f"{written} = 0")
        while level:
            [(name, level)] = level.items()
            names.append(name)
        return tuple(names)

    def _value(self, path: KeyPath) -> None:
        first, opening = self._line(), self._peek()
        self._next += 1
        if opening in ("[", "{"):
            place = 0
            while self._skip("\n", ",") and self._peek() not in ("]", "}"):
                if opening == "[":
                    self._value((*path, place))
                else:
                    self._pair(path)
                place += 1
            self._next += 1
        else:
            while self._peek() not in ("\n", ",", "]", "}"):  # A date and its time are two tokens.
                self._next += 1
        self._note(path, first, bisect_left(self._breaks, self._tokens[self._next - 1].end()) + 1)

    def _note(self, path: KeyPath, first: int, last: int) -> None:
        self.spans[path] = (first, last)
        for length in range(1, len(path)):
            self.spans.setdefault(path[:length], (first, first))

    def _skip(self, *tokens: str) -> bool:
        while self._next < len(self._tokens) and self._peek() in tokens:
            self._next += 1
        return self._next < len(self._tokens)

    def _peek(self) -> str:
        return self._tokens[self._next][0]

    def _line(self) -> int:
        return bisect_left(self._breaks, self._tokens[self._next].start()) + 1
